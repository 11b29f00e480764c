"""The stage that needs a whole utterance: finding its speech, and normalising its level and its phase."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mouthed.core.errors import NoSignalError
from mouthed.sensors.base import Features, Settings
from mouthed.sensors.sonar.faults import utterance_fault
from mouthed.sensors.sonar.frontend import RATE_HZ, SAMPLES, Track, frame_rate_hz
from mouthed.sensors.sonar.receiver.speech_activity import SPEECH_THRESHOLD

_SWEEP_HZ = 1000  # half of the usual band
_DOPPLER_HZ = 10 * np.sinh(np.linspace(-3.1, 3.1, 25))


def utterance_features(track: Track, beam: int, settings: Settings) -> Features:
    """Raises NoSignalError if some of the speech was not heard."""
    frames = track.frames[beam]  # complex changes [T, samples], or the paper's powers [T, 1, 1, bands]
    if not len(frames):
        raise NoSignalError("is too short to hold a word. Record for longer.")
    if np.iscomplexobj(frames):
        power = np.square(np.abs(frames)).mean(1)
        motion = np.square(np.abs(np.diff(frames.ravel()[::4], prepend=0))).reshape(len(frames), -1).mean(1)
        scale = np.complex64(_canonical_phase(frames) / (np.sqrt(power.mean()) + 1e-30))
        features = (frames * scale).view(np.float32).reshape(len(frames), -1, 2)
        if settings.get("sweep"):
            features = np.dstack([features, (track.sweep_hz[beam] / _SWEEP_HZ).clip(-2, 2)])
    else:
        power = motion = frames.mean((1, 2, 3))
        features = np.log1p(frames / (0.3 * frames.mean() + 1e-30)).astype(np.float32)
    moving, speech = bool(track.speaking[beam].max() > SPEECH_THRESHOLD), _speech_span(power)
    if moving and track.lost.any() and (fault := utterance_fault(track.lost, motion, speech, frame_rate_hz(settings))):
        raise NoSignalError(fault)
    return Features(features, moving, speech)


def _canonical_phase(changes: np.ndarray) -> complex:
    """Return the rotation that removes the arbitrary phase: it turns the skew of the IQ path to the real axis."""
    path = changes.sum(1).cumsum().astype(complex)
    path -= gaussian_filter1d(path, 10)
    return np.exp(-1j * np.angle(np.vdot(np.abs(path) ** 2, path)))


def _speech_span(power: np.ndarray) -> tuple[float, float]:
    """Return the first and last frames of the bursts of motion that are not small beside the largest."""
    smooth = gaussian_filter1d(power.astype(float), 1.5)
    rest, speech = np.sort(smooth)[[len(smooth) // 5, len(smooth) * 9 // 10]]
    excess = smooth - rest - 0.1 * (speech - rest)
    frames = np.flatnonzero(excess >= 0)
    bursts = np.split(frames, np.flatnonzero(np.diff(frames) > 12) + 1)
    largest = max(excess[burst].sum() for burst in bursts)
    spoken = np.concatenate([burst for burst in bursts if excess[burst].sum() >= 0.15 * largest])
    return spoken[0] + 1.5, max(spoken[-1] - 0.5, spoken[0] + 2.5)


def doppler(changes: np.ndarray) -> np.ndarray:
    """Return the power [T, bins] of changes [T, samples] at each Doppler shift, from receding to approaching."""
    bank = _doppler_bank()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(changes.ravel(), len(bank) // 2), len(bank))
    return np.square(np.abs(windows[::SAMPLES] @ bank))


@cache
def _doppler_bank() -> np.ndarray:
    times_s = np.arange(-40, 41)[:, None] / (SAMPLES * RATE_HZ)
    windows = np.exp(-0.5 * times_s**2 * (0.04**-2 + (0.8 * _DOPPLER_HZ) ** 2))
    windows /= windows.sum(0) * np.hypot(1, _DOPPLER_HZ / 15)  # undoes the high-pass of differencing
    return (windows * np.exp(-2j * np.pi * _DOPPLER_HZ * times_s)).astype(np.complex64)
