"""Finding utterances, in a stream or in a file alike. The receiver reads each one when it has ended."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.base import Features, Settings, Signal, Utterance
from mouthed.sensors.endpointing import MAX_JOINED, MAX_JOINED_GAP_S, MAX_UTTERANCE_S, Endpointer, Span
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.frontend import CONTEXT_S, Track, frame_rate_hz, probe_of, receiver_of, track_of, tracks
from mouthed.sensors.sonar.receiver.diagnosis import why_no_probe
from mouthed.sensors.sonar.receiver.monitor import MEMORY_S, STEP_S, Glimpse, monitor_of
from mouthed.sensors.sonar.receiver.stream import Receiver
from mouthed.sensors.sonar.receiver.voice_activity import ActivityDetector
from mouthed.sensors.sonar.utterance import doppler, utterance_features

_BEGINS, _ENDS = 0.7, 0.035  # the probabilities above which an utterance begins, and below which it may end
_LEAD_S, _PAUSE_S, _EARLY_S = 1.3, 0.08, 0.04
_LONG_GAP_S, _HELD_S = 0.2, 0.9  # no utterance ends while such a gap in the echo lies within so long
_FILE_STEP_S = 8.0
_STARTING_S = 2.0  # before which a stream may not have found the probe yet
_DIAGNOSED_S, _SHOWN_S = 3.0, 2.0  # how often a lack of the probe is looked into, and how long a fault is shown


class Cut(NamedTuple):
    """Where an utterance lies in the recording."""

    beam: int
    start_s: float
    end_s: float
    final: bool


class Fault(NamedTuple):
    """An utterance that could not be read."""

    beam: int
    start_s: float
    message: str


class Segmenter:
    """Cuts each beam of a recording at its pauses. Times count from where the receiver starts."""

    def __init__(self, receiver: Receiver, settings: Settings, beams: Sequence[int]) -> None:
        self.receiver, self.monitor, self._settings = receiver, monitor_of(receiver), settings
        self.glimpse: Glimpse | None = None
        self._detector = ActivityDetector(len(receiver.probe.shifts_s))
        self._endpointers = {beam: Endpointer(1 / STEP_S, _LEAD_S, _PAUSE_S, early_s=_EARLY_S) for beam in beams}
        self._recent: dict[int, deque[tuple[float, float]]] = {beam: deque(maxlen=MAX_JOINED) for beam in beams}
        self._active = dict.fromkeys(beams, False)
        self._times_s, self._first = list[float](), 0  # of the steps from `_first` on
        self.needed_from_s = receiver.start_s

    def advance(self, until_s: float, final: bool) -> list[Cut]:
        """Return the utterances that have ended by a time, and now and then those that go on. If `final`, all end."""
        self._forget()
        spans = [found for glimpse in self.monitor.glimpses(until_s, final) for found in self._spans(glimpse)]
        spans += [(beam, span) for beam, each in self._endpointers.items() if final and (span := each.flush())]
        times_s, first = self._times_s, self._first
        return [Cut(beam, times_s[s.first - first], times_s[s.last - 1 - first] + STEP_S, s.final) for beam, s in spans]

    def _spans(self, glimpse: Glimpse) -> Iterator[tuple[int, Span]]:
        self.glimpse = glimpse
        self._times_s += glimpse.times_s.tolist()
        for step, held in zip(self._detector.probabilities(glimpse).T.tolist(), _interrupted(glimpse), strict=True):
            for beam, endpointer in self._endpointers.items():
                self._active[beam] = (held or step[beam] > _ENDS) if self._active[beam] else step[beam] > _BEGINS
                if span := endpointer.step(self._active[beam]):
                    yield beam, span

    def read(self, cut: Cut) -> Utterance | Fault:
        """Read an utterance from what had come when it ended. Its `since` holds until the next `advance`."""
        return self._utterance(cut, partial(self._track, end_s=cut.end_s, until_s=cut.end_s))

    def read_together(self, cuts: Sequence[Cut], until_s: float) -> list[Utterance | Fault]:
        """Read utterances, and the recent ones that they may go on from, with one run of the receiver up to a time."""
        first_s, rate_hz = (
            min(self._joinable_from_s(cut.beam, cut.start_s) for cut in cuts),
            frame_rate_hz(self._settings),
        )
        try:
            whole = self._track(first_s, max(cut.end_s for cut in cuts), until_s)
        except NoSignalError as error:
            return [Fault(cut.beam, cut.start_s - self.receiver.start_s, str(error)) for cut in cuts]

        def part(start_s: float, end_s: float) -> Track:
            return whole[max(round((start_s - first_s) * rate_hz), 0) : round((end_s - first_s) * rate_hz)]

        return [self._utterance(cut, partial(part, end_s=cut.end_s)) for cut in cuts]

    def _track(self, start_s: float, end_s: float, until_s: float) -> Track:
        rate_hz = frame_rate_hz(self._settings)
        heard = self.receiver.read(max(min(start_s, until_s - CONTEXT_S), self.receiver.start_s), until_s)
        times_s = start_s + np.arange(round((end_s - start_s) * rate_hz)) / rate_hz
        return track_of(heard, self.receiver, times_s, self._settings)

    def _utterance(self, cut: Cut, track_from: Callable[[float], Track]) -> Utterance | Fault:
        began_s = self.receiver.start_s
        earliest_s = max(self._joinable_from_s(cut.beam, cut.start_s), cut.end_s - MAX_UTTERANCE_S) - STEP_S

        def since(start_s: float) -> Features | None:
            if began_s + start_s >= earliest_s:
                with suppress(NoSignalError):
                    return utterance_features(track_from(began_s + start_s), cut.beam, self._settings)
            return None

        try:
            features = utterance_features(track_from(cut.start_s), cut.beam, self._settings)
        except NoSignalError as error:
            return Fault(cut.beam, cut.start_s - began_s, str(error))
        if cut.final:
            self._recent[cut.beam].append((cut.start_s, cut.end_s))
        return Utterance(features, cut.beam, cut.start_s - began_s, cut.end_s - began_s, cut.final, since)

    def _joinable_from_s(self, beam: int, start_s: float) -> float:
        for first_s, last_s in reversed(self._recent[beam]):
            start_s = first_s if start_s - last_s <= MAX_JOINED_GAP_S else start_s
        return start_s

    def _forget(self) -> None:
        if not self._times_s:
            return
        firsts = {beam: min(each.needed_from, each.frames - 1) for beam, each in self._endpointers.items()}
        starts_s = [self._joinable_from_s(beam, self._times_s[first - self._first]) for beam, first in firsts.items()]
        # The next utterance may begin within the rest that ended the last.
        first = max(min(firsts.values()) - round(_PAUSE_S / STEP_S), self._first)
        self.needed_from_s = min(*starts_s, self._times_s[-1] - max(CONTEXT_S, MEMORY_S))
        self._times_s, self._first = self._times_s[first - self._first :], first
        self.receiver.forget(self.needed_from_s)


def _interrupted(glimpse: Glimpse) -> list[bool]:
    """Say for each new step whether the echo has just had a long gap, which may hide words and is no pause."""
    unknown, window = np.cumsum(glimpse.echoes[0] == 0), round(_HELD_S / glimpse.frame_s)
    ends = len(unknown) - 1 - round(STEP_S / glimpse.frame_s) * np.arange(len(glimpse.times_s))[::-1]
    missing = unknown[ends] - unknown[ends - window]
    return ((missing >= _LONG_GAP_S / glimpse.frame_s) & (missing < window)).tolist()


def utterances_of(clip: SonarClip, settings: Settings, beams: Sequence[int]) -> Iterator[Utterance]:
    """Yield a recording's utterances as a stream would. One that a fault has spoiled is an error."""
    every_beam = range(len(probe_of(clip, settings).shifts_s))
    if clip.seconds > MAX_UTTERANCE_S:
        results: Iterable[Utterance | Fault] = _segmented(clip, settings, beams)
    else:  # a manifest has a row for each beam
        results = clip.remembered(("utterances", repr(settings)), lambda: list(_segmented(clip, settings, every_beam)))
    nothing = True
    for found in results:
        if found.beam in beams and isinstance(found, Fault):
            raise NoSignalError(f"at {found.start_s:.0f} s, {found.message}" if found.start_s > 2 else found.message)
        if found.beam in beams and isinstance(found, Utterance):
            nothing = False
            yield found
    if nothing:  # perhaps because of a fault, which this raises
        deque(tracks(clip, settings), 0)


def _segmented(clip: SonarClip, settings: Settings, beams: Sequence[int]) -> Iterator[Utterance | Fault]:
    """Work in steps, so that memory does not grow with the recording's length."""
    segmenter, end_s = (
        Segmenter(receiver_of(clip, settings, clip.start_s), settings, beams),
        clip.start_s + clip.seconds,
    )
    for until_s in *np.arange(clip.start_s + _FILE_STEP_S, end_s - CONTEXT_S, _FILE_STEP_S).tolist(), end_s:
        if cuts := [cut for cut in segmenter.advance(until_s, final=until_s == end_s) if cut.final]:
            yield from segmenter.read_together(cuts, until_s)


class SonarListener:
    """The first chunk's probe and played audio hold for the whole stream."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._samples, self._first, self._count = settings, np.empty((0, 0), np.float32), 0, 0
        self._segmenter: Segmenter | None = None
        self._problem, self._diagnosed_s, self._shown_until_s = "", 0.0, 0.0
        self.partials, self.signal = True, Signal("starting.")

    def push(self, chunk: SonarClip) -> Iterator[Utterance]:
        if not self._segmenter:
            receiver = receiver_of(chunk, self._settings, 0)
            self._segmenter = Segmenter(receiver, self._settings, range(len(receiver.probe.shifts_s)))
            self._samples = np.empty((0, chunk.audio.channels), np.float32)
        segmenter, like = self._segmenter, self._segmenter.receiver.audio
        if (chunk.audio.rate_hz, chunk.audio.channels) != (like.rate_hz, like.channels):
            raise MouthedError("the rate or the channels changed within a stream. Start a new one.")
        for block in chunk.audio.blocks(*chunk.frames):
            self._hold(block, round(segmenter.needed_from_s * like.rate_hz))
            segmenter.receiver.audio = replace(like, source=self._samples, frames=self._count, first=self._first)
            if chunk.problem:
                self._report(chunk.problem, segmenter)
            yield from self._utterances(segmenter, final=False)

    def flush(self) -> Iterator[Utterance]:
        if self._segmenter and self._count:
            yield from self._utterances(self._segmenter, final=True)

    def _utterances(self, segmenter: Segmenter, final: bool) -> Iterator[Utterance]:
        for cut in segmenter.advance(segmenter.receiver.audio.seconds, final):
            found = segmenter.read(cut) if cut.final or self.partials else None
            if isinstance(found, Utterance):
                yield found
            elif found and cut.final:
                self._report(found.message, segmenter)
        self._show(segmenter, segmenter.receiver.audio)

    def _report(self, problem: str, segmenter: Segmenter) -> None:
        self._problem, self._shown_until_s = problem, segmenter.receiver.audio.seconds + _SHOWN_S

    def _hold(self, block: np.ndarray, needed_from: int) -> None:
        """Append to the buffer. When that is full, a new one takes only what is still needed."""
        if self._count - self._first + len(block) > len(self._samples):
            kept = self._samples[max(needed_from - self._first, 0) : self._count - self._first]
            self._samples = np.empty((3 * (len(kept) + len(block)) // 2, block.shape[1]), np.float32)
            self._samples[: len(kept)], self._first = kept, self._count - len(kept)
        self._samples[self._count - self._first :][: len(block)] = block
        self._count += len(block)

    def _show(self, segmenter: Segmenter, audio: Audio) -> None:
        now_s, missing = audio.seconds, segmenter.monitor.problem
        if missing and now_s >= max(self._diagnosed_s, _STARTING_S):
            self._problem = (
                why_no_probe(audio, segmenter.receiver.probe, max(now_s - _DIAGNOSED_S, 0), now_s) or missing
            )
            self._diagnosed_s = now_s + _DIAGNOSED_S
        glimpse, segmenter.glimpse = segmenter.glimpse, None
        if missing or now_s < self._shown_until_s:
            self.signal = Signal(self._problem or "starting.")
        elif glimpse:
            self.signal = Signal(None, partial(_picture, glimpse))


def _picture(glimpse: Glimpse) -> np.ndarray:
    """Return the Doppler spectrum [steps, bins] of what has changed in the first beam since a span ago."""
    moving = glimpse.echoes[0, glimpse.span :] - glimpse.echoes[0, : -glimpse.span]
    steps = len(glimpse.times_s) + 6  # with those that the filters reach into
    frames = len(moving) - 1 - np.arange(16 * steps)[::-1] * STEP_S / glimpse.frame_s / 16
    return doppler(np.interp(frames, np.arange(1, len(moving)), np.diff(moving)).reshape(steps, 16))[4:-2]
