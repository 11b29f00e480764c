"""The sonar front end: from a recording of any length to frames for every beam, in overlapping stretches.

By default a frame holds the differences of the range-gated complex echo. The setting `smooth` takes noise out of
them, and `sweep` adds the frequency that is returning. With the setting `bands` it is M²Silent's
differential echo profile: the change over 0.1 s, at each of several ranges.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy import fft

from mouthed.core.errors import MouthedError, NoSignalError, parsing
from mouthed.sensors.base import Settings
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.faults import NO_ECHO, NOISE_BURST, stretch_fault
from mouthed.sensors.sonar.probe import SOUND_M_S, Probe, Tones, phasor, probe_from_json
from mouthed.sensors.sonar.receiver.echoes import Echo
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid, grid_of
from mouthed.sensors.sonar.receiver.range_gating import find_delays_s
from mouthed.sensors.sonar.receiver.separation import remove_crosstalk
from mouthed.sensors.sonar.receiver.speech_activity import speaking
from mouthed.sensors.sonar.receiver.stream import Frames, ReceivedStretch, Receiver, stitched

RATE_HZ, SAMPLES = 25.0, 16  # frames in a second, and samples of the echo in a frame
CONTEXT_S = 4.0  # a shorter clip is processed with the sound around it, to estimate the clutter
BANDS_RATE_HZ = 10.0
_REACH_M = 0.5  # on each side of a person


@dataclass(frozen=True)
class Track:
    """Consecutive frames of every beam."""

    frames: np.ndarray  # [beams, T, ...]
    speaking: np.ndarray  # [beams, T] speech activity, above 1 where the person speaks
    lost: np.ndarray  # [T] 0, or why the frame tells nothing
    sweep_hz: np.ndarray  # [beams, T, SAMPLES] how far above the probe's centre the echo is

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        frames, speaking, lost, sweep_hz = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(np.hstack(frames), np.hstack(speaking), np.concatenate(lost), np.hstack(sweep_hz))

    def __getitem__(self, part: slice) -> Self:
        return type(self)(self.frames[:, part], self.speaking[:, part], self.lost[part], self.sweep_hz[:, part])


def frame_rate_hz(settings: Settings) -> float:
    return BANDS_RATE_HZ if "bands" in settings else RATE_HZ


def probe_of(clip: SonarClip, settings: Settings) -> Probe:
    if clip.probe is None and "probe" not in settings:
        raise MouthedError(
            "needs the probe that was played: give --probe. For a contact sensor, give --sensor vibration."
        )
    with parsing("probe"):
        return clip.probe or probe_from_json(settings["probe"])


def receiver_of(clip: SonarClip, settings: Settings, start_s: float) -> Receiver:
    separating, smooth = bool(settings.get("separation", 1)), bool(settings.get("smooth"))
    return Receiver(clip.audio, probe_of(clip, settings), clip.played, start_s, separating, smooth)


def tracks(clip: SonarClip, settings: Settings) -> Iterator[Track]:
    """Yield the whole clip in order. Stretches without the probe give zeros; if all lack it, that is an error."""
    probe, rate_hz = probe_of(clip, settings), frame_rate_hz(settings)
    heard_s, count = max(CONTEXT_S, clip.seconds), max(round(clip.seconds * rate_hz), 1)
    until_s = min(clip.start_s + (clip.seconds + heard_s) / 2, clip.audio.seconds)
    span_s, frames = (max(until_s - heard_s, 0), until_s), Frames(clip.start_s, rate_hz, count)
    receiver = receiver_of(clip, settings, span_s[0])

    def hear(start_s: float, end_s: float, times_s: np.ndarray) -> Track:
        what = start_s, end_s, repr(settings)
        return clip.remembered(what, lambda: track_of(receiver.hear(start_s, end_s), receiver, times_s, settings))

    return stitched(span_s, frames, hear, lambda times_s: _empty_track(probe, len(times_s), settings), _align_phase)


def track_of(heard: ReceivedStretch, receiver: Receiver, times_s: np.ndarray, settings: Settings) -> Track:
    """Return the frames at `times_s`, from one stretch of the recording. Raises NoSignalError if it has a fault."""
    probe, echo = receiver.probe, heard.echoes[0]
    levels = np.array([np.interp(times_s, echo.times_s, beam, 0, 0) for beam in speaking(heard.echoes)])
    if fault := stretch_fault(heard, receiver, levels.max(initial=0)):
        raise NoSignalError(fault)
    causes = (
        np.where(heard.aligned.valid.reshape(echo.valid.size, -1)[:, 0], NOISE_BURST, NO_ECHO) * ~echo.valid.ravel()
    )
    lost = np.r_[NO_ECHO, causes[1:], NO_ECHO][np.searchsorted(echo.times_s, times_s)]
    frames = _bands(heard, probe, times_s, settings) if "bands" in settings else _changes(heard.echoes, times_s)
    return Track(frames, levels, lost, _sweep_hz(heard.echoes, times_s))


def _changes(echoes: list[Echo], times_s: np.ndarray) -> np.ndarray:
    """Return [beams, T, SAMPLES]. A beam's several tones are combined along their first principal component."""
    moments_s, beams = (times_s[:, None] + _within_frame_s()).ravel(), []
    for echo in echoes:
        tones = echo.changes.reshape(len(echo.changes), -1)
        changes = tones[0] if len(tones) == 1 else np.linalg.eigh(tones @ tones.conj().T)[1][:, -1].conj() @ tones
        beams.append(np.interp(moments_s + 0.5 / echo.rate_hz, echo.times_s, changes, 0, 0))
    return np.reshape(beams, (len(echoes), -1, SAMPLES)).astype(np.complex64)


def _sweep_hz(echoes: list[Echo], times_s: np.ndarray) -> np.ndarray:
    moments_s = times_s[:, None] + _within_frame_s()
    periods = (echo.carrier_hz[0] - echo.carrier_hz[0].mean() for echo in echoes)
    each = (np.interp(moments_s, echoes[0].times_s, np.resize(period, len(echoes[0].times_s))) for period in periods)
    return np.array(list(each), np.float32)


@cache
def _within_frame_s() -> np.ndarray:
    return np.arange(SAMPLES) / (SAMPLES * RATE_HZ)


def _bands(heard: ReceivedStretch, probe: Probe, times_s: np.ndarray, settings: Settings) -> np.ndarray:
    if isinstance(probe, Tones) or not heard.residual:
        raise MouthedError("a tone has no echo profile, which the paper's features are. Use the default preset.")
    if not 2 <= settings["bands"] <= 1024:
        raise MouthedError(f"an echo profile cannot have {settings['bands']} bands. Choose 2 to 1024.")
    grid, moving = grid_of(probe), heard.residual.moving
    places = np.searchsorted(heard.aligned.times_s, times_s) * grid.hop
    return differential_bands(moving, places, grid, settings["bands"], bool(settings.get("separation", 1)))


def _empty_track(probe: Probe, count: int, settings: Settings) -> Track:
    shape = len(probe.shifts_s), count
    frames = (
        np.zeros((*shape, 1, 1, settings["bands"]))
        if "bands" in settings
        else np.zeros((*shape, SAMPLES), np.complex64)
    )
    return Track(frames, np.zeros(shape), np.full(count, NO_ECHO), np.zeros((*shape, SAMPLES), np.float32))


def _align_phase(track: Track, overlap: Track) -> Track:
    """Rotate a stretch's arbitrary phase to agree with the previous stretch where they overlap."""
    if not np.iscomplexobj(track.frames):
        return track
    shared = (overlap.frames * track[: len(overlap.lost)].frames.conj()).sum((1, 2), keepdims=True)
    return replace(track, frames=track.frames * np.exp(1j * np.angle(shared)))


def differential_bands(
    moving: np.ndarray, places: np.ndarray, grid: SamplingGrid, bands: int, separating: bool
) -> np.ndarray:
    """Return the power [beams, frames, 1, 1, bands] of samples [periods, L], in the period around each of `places`."""
    samples, length, step = moving.ravel(), grid.length, round(grid.rate_hz / BANDS_RATE_HZ)
    firsts = np.stack([places - step, places]).clip(length // 2, len(samples) - length + length // 2) - length // 2
    # Taken in the order of the probe's period, every window has its echoes at the same delays.
    earlier, later = samples[firsts[..., None] + (np.arange(length) - firsts[..., None]) % length]
    delays_s = (grid.probe.shifts_s + find_delays_s(moving, grid))[:, None] + np.linspace(
        -2, 2, bands
    ) * _REACH_M / SOUND_M_S
    correlator = grid.matched[:, None] * phasor(grid.offsets_hz[:, None] * delays_s.ravel())
    profiles = (fft.fft(later - earlier) @ correlator).reshape(len(places), -1, bands).swapaxes(0, 1)
    if separating and len(profiles) > 1:
        flat = profiles.reshape(len(profiles), -1)
        profiles = remove_crosstalk(flat, flat[None]).reshape(profiles.shape)
    return np.square(np.abs(profiles))[:, :, None, None]
