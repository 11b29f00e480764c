"""The sonar front end: a recording of any length in, frames for every beam out, a stretch at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mouthed.core.errors import MouthedError, NoSignalError, parsing
from mouthed.core.sensor import Settings
from mouthed.sonar import bands
from mouthed.sonar.activity import speaking
from mouthed.sonar.clips import SonarClip
from mouthed.sonar.probe import Probe, Tones, probe_from_json
from mouthed.sonar.receiver.echoes import Echo, follow, moving_part
from mouthed.sonar.receiver.grid import grid_of
from mouthed.sonar.receiver.stream import Receiver, stretches

RATE_HZ, SAMPLES = 25.0, 16  # frames in a second, and samples of the echo in a frame
CONTEXT_S = 4.0  # a shorter part is heard with what surrounds it, which shows what stands still


@dataclass(frozen=True)
class Track:
    """Consecutive frames of every beam."""

    frames: np.ndarray  # [beams, T, ...]
    speaking: np.ndarray  # [beams, T] above 1 where the person speaks

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        frames, speaking = zip(*((part.frames, part.speaking) for part in parts), strict=True)
        return cls(np.concatenate(frames, 1), np.concatenate(speaking, 1))

    @property
    def power(self) -> np.ndarray:
        """How strongly each beam's echo changes [beams, T]."""
        sizes = np.square(np.abs(self.frames)) if np.iscomplexobj(self.frames) else self.frames
        return gaussian_filter1d(sizes.reshape(*self.speaking.shape, -1).mean(2), 1.0)

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.frames[:, part], self.speaking[:, part])


def frame_rate_hz(settings: Settings) -> float:
    return bands.RATE_HZ if "bands" in settings else RATE_HZ


def probe_of(clip: SonarClip, settings: Settings) -> Probe:
    if clip.probe is None and "probe" not in settings:
        raise MouthedError(
            "needs the probe that was played: give --probe. For a contact sensor, give --sensor vibration."
        )
    with parsing("probe"):
        return clip.probe or probe_from_json(settings["probe"])


def tracks(clip: SonarClip, settings: Settings) -> Iterator[Track]:
    """Yield the whole clip in order. Stretches without the probe are still; if all are, that is an error."""
    probe, rate_hz = probe_of(clip, settings), frame_rate_hz(settings)
    receiver = Receiver(clip.audio, probe, clip.played, bool(settings.get("separation", 1)))
    heard_s, count = max(CONTEXT_S, clip.seconds), max(round(clip.seconds * rate_hz), 1)
    until_s = min(clip.start_s + (clip.seconds + heard_s) / 2, clip.audio.seconds)
    spans = list(stretches(max(until_s - heard_s, 0), until_s))
    done, failures = 0, []
    overlap: Track | None = None
    for index, (start_s, end_s) in enumerate(spans):
        last = count if index == len(spans) - 1 else min(math.floor((end_s - clip.start_s) * rate_hz), count)
        times_s = clip.start_s + np.arange(done, last) / rate_hz
        key = start_s, end_s, clip.start_s, last, probe, repr(settings)
        try:
            track = clip.heard.get(key) or listen(receiver, start_s, end_s, times_s, settings)
        except NoSignalError as error:
            failures.append(error)
            track = _still(probe, len(times_s), settings)
        clip.heard.clear()
        clip.heard.update({} if failures else {key: track})
        if len(failures) == len(spans):
            raise failures[0]
        track = _in_phase(track, overlap) if overlap else track
        # Each stretch is trusted up to the middle of its overlap with the next.
        kept = (
            last - done if index == len(spans) - 1 else last - done - round((end_s - spans[index + 1][0]) * rate_hz / 2)
        )
        done, overlap = done + kept, track[kept:]
        yield track[:kept]


def listen(receiver: Receiver, start_s: float, end_s: float, times_s: np.ndarray, settings: Settings) -> Track:
    if "bands" in settings:
        frames, echoes = _bands(receiver, start_s, end_s, times_s, settings)
    else:
        echoes = receiver.echoes(start_s, end_s)
        frames = _changes(echoes, times_s)
    return Track(frames, np.array([np.interp(times_s, echoes[0].times_s, beam, 0, 0) for beam in speaking(echoes)]))


def _changes(echoes: list[Echo], times_s: np.ndarray) -> np.ndarray:
    """Return [beams, T, SAMPLES]. A beam's several tones are added up in the phases that make most of their motion."""
    moments_s, beams = (times_s[:, None] + _within_frame_s()).ravel(), []
    for echo in echoes:
        tones = echo.changes.reshape(len(echo.changes), -1)
        changes = tones[0] if len(tones) == 1 else np.linalg.eigh(tones @ tones.conj().T)[1][:, -1].conj() @ tones
        beams.append(np.interp(moments_s + 0.5 / echo.rate_hz, echo.times_s, changes, 0, 0))
    return np.reshape(beams, (len(echoes), -1, SAMPLES)).astype(np.complex64)


@cache
def _within_frame_s() -> np.ndarray:
    return np.arange(SAMPLES) / (SAMPLES * RATE_HZ)


def _bands(
    receiver: Receiver, start_s: float, end_s: float, times_s: np.ndarray, settings: Settings
) -> tuple[np.ndarray, list[Echo]]:
    if isinstance(receiver.probe, Tones):
        raise MouthedError("a tone has no echo profile, which the paper's features are. Use the default preset.")
    if not 2 <= settings["bands"] <= 1024:
        raise MouthedError(f"an echo profile cannot have {settings['bands']} bands. Choose 2 to 1024.")
    grid, separating = grid_of(receiver.probe), bool(settings.get("separation", 1))
    aligned, canceller = receiver.align(start_s, end_s)
    moving, places = moving_part(aligned, grid, canceller)[1], np.searchsorted(aligned.times_s, times_s)
    frames = bands.differential_bands(moving, places, grid, settings["bands"], separating)
    return frames, follow(aligned, grid, canceller, separating)


def _still(probe: Probe, count: int, settings: Settings) -> Track:
    shape = len(probe.shifts_s), count
    frames = (
        np.zeros((*shape, 1, 1, settings["bands"]))
        if "bands" in settings
        else np.zeros((*shape, SAMPLES), np.complex64)
    )
    return Track(frames, np.zeros(shape))


def _in_phase(track: Track, overlap: Track) -> Track:
    """Each stretch has a phase of its own. Turn it to agree with the last one where they overlap."""
    if not np.iscomplexobj(track.frames):
        return track
    shared = (overlap.frames * track[: overlap.frames.shape[1]].frames.conj()).sum((1, 2), keepdims=True)
    return Track(track.frames * np.exp(1j * np.angle(shared)), track.speaking)
