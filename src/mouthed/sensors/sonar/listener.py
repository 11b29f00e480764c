"""Streaming sonar with endpointing. A few times a second, the receiver processes a sliding window of the stream."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.base import Settings, Signal, Utterance
from mouthed.sensors.endpointing import Endpointer, Span
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.frontend import CONTEXT_S, RATE_HZ, Track, probe_of, process_stretch, tracks
from mouthed.sensors.sonar.receiver.stream import Receiver
from mouthed.sensors.sonar.receiver.synchronization import NO_PROBE
from mouthed.sensors.sonar.utterance import doppler, new_endpointer, utterance_features

_TICK_FRAMES, _WINDOW_S = 5, 2.4
_EDGE_FRAMES = 1  # the newest, which the filters have not finished
_DECISION_DELAY_FRAMES = 8  # the look-ahead that tells speech from breathing


class SonarListener:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._chunks, self._first, self._count = settings, list[np.ndarray](), 0, 0
        self._endpointers: list[Endpointer] = []
        self.signal = Signal(NO_PROBE)

    def push(self, chunk: SonarClip) -> Iterator[Utterance]:
        """The first chunk's probe and played audio hold for the whole stream."""
        if not self._endpointers:
            self._start(chunk)
        audio, like = chunk.audio, self._clip.audio
        if (audio.rate_hz, audio.channels) != (like.rate_hz, like.channels):
            raise MouthedError("the rate or the channels changed within a stream. Start a new one.")
        for block in audio.blocks(*chunk.frames):
            self._chunks.append(block.copy())  # the caller may fill its buffer again
            self._count += len(block)
            while self._samples(self._endpointers[0].frames + _TICK_FRAMES + _EDGE_FRAMES) <= self._count:
                yield from self._tick()

    def flush(self) -> Iterator[Utterance]:
        for beam, endpointer in enumerate(self._endpointers):
            if span := endpointer.flush():
                last = int(self._count / self._clip.audio.rate_hz * RATE_HZ)
                yield from self._utterance(self._buffered(self._count), replace(span, last=last), beam)

    def _start(self, chunk: SonarClip) -> None:
        probe = probe_of(chunk, self._settings)
        self._clip, self._receiver = (
            SonarClip(chunk.audio, probe, chunk.played),
            Receiver(chunk.audio, probe, chunk.played),
        )
        self._endpointers = [new_endpointer(RATE_HZ) for _ in probe.shifts_s]

    def _samples(self, frames: int) -> int:
        return round(frames * self._clip.audio.rate_hz / RATE_HZ)

    def _buffered(self, count: int) -> Audio:
        """Return the stream up to exactly `count` samples, without what is no longer needed."""
        needed = min(endpointer.needed_from for endpointer in self._endpointers) - round(CONTEXT_S * RATE_HZ)
        first = max(self._samples(needed), self._first)
        self._chunks = [
            (np.concatenate(self._chunks) if len(self._chunks) > 1 else self._chunks[0])[first - self._first :]
        ]
        self._first, like = first, self._clip.audio
        return Audio(self._chunks[0][: count - first], like.rate_hz, count, like.channels, first)

    def _tick(self) -> Iterator[Utterance]:
        last = self._endpointers[0].frames + _TICK_FRAMES
        self._receiver.audio = audio = self._buffered(self._samples(last + _EDGE_FRAMES))
        frames = np.arange(last - _TICK_FRAMES - _DECISION_DELAY_FRAMES, last)
        moving, power = np.zeros((2, len(self._endpointers), _TICK_FRAMES))
        try:
            track = process_stretch(
                self._receiver, max(audio.seconds - _WINDOW_S, 0), audio.seconds, frames / RATE_HZ, {}
            )
        except NoSignalError as error:
            self.signal = Signal(str(error) if audio.seconds > _WINDOW_S / 2 else "starting.")
        else:
            moving = track.speaking[:, :_TICK_FRAMES]
            power = track.power[:, -_TICK_FRAMES:]
            self.signal = Signal(None, lambda: doppler(track.frames[0])[-_TICK_FRAMES - 2 : -2])
        for beam, endpointer in enumerate(self._endpointers):
            spans = [
                span for step in zip(moving[beam] > 1, power[beam], strict=True) if (span := endpointer.step(*step))
            ]
            for span in spans:
                yield from self._utterance(audio, span, beam)

    def _utterance(self, audio: Audio, span: Span, beam: int) -> Iterator[Utterance]:
        start_s, end_s = span.first / RATE_HZ, span.last / RATE_HZ
        with suppress(NoSignalError):
            clip = SonarClip(audio, self._clip.probe, self._clip.played).cut(start_s, end_s)
            track = Track.joined(tracks(clip, self._settings))
            features = utterance_features(track.frames[beam], track.speaking[beam])
            yield Utterance(features, beam, start_s, end_s, span.final)
