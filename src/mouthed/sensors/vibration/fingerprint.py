"""A log's fingerprint for replay detection: how fast the voice's pitch and level change, 50 times a second.

Both are measured within each frequency bin, so gain, filtering and the sensor's axes cancel. They hold no samples, and
neither the pitch itself nor the timbre.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft, rfftfreq

from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.bands import VOICE_RATE_HZ
from mouthed.sensors.vibration.utterance import Utterance

OVERSAMPLING = 4  # a new log is measured at this many offsets, since a copy may start anywhere within a hop
SILENT = -128  # in a fingerprint, where there is no voice
_MAX_NOISE = 0.3
_STEP = voice.HOP // OVERSAMPLING
_LAG = 2  # steps
_POINTS = 64
_HZ = rfftfreq(_POINTS, 1 / VOICE_RATE_HZ)[6:-1].astype(np.float32)
_UNITS = np.array([0.03, 0.01])  # of a fingerprint: log-pitch per second, and log-level per lag


@dataclass(frozen=True)
class Contour:
    slopes: np.ndarray  # [T, 2] of the pitch and of the level, in `_UNITS`
    noise: np.ndarray  # [T] the noise's amplitude as a share of the voice's

    @classmethod
    def of(cls, utterance: Utterance) -> Self:
        frames = sliding_window_view(np.pad(utterance.signal, voice.REACH + _LAG * _STEP), len(voice.WINDOW))
        spectra = rfft(frames[::_STEP] * voice.WINDOW, _POINTS)[:, 6:-1]
        power = spectra.real**2 + spectra.imag**2 + 1e-9
        before, now, after = slice(-2 * _LAG), slice(_LAG, -_LAG), slice(2 * _LAG, None)
        floor = max(np.quantile(power.mean(1), 0.1), 1e-4 * power.max())
        # Against the long-term spectrum, so that a filter does not change which partial counts most.
        weights = power[now] * np.sqrt(power[before] * power[after]) / (power.mean(0) + 10 * floor) ** 1.5
        weights /= weights.sum(1, keepdims=True)
        # The second difference of a partial's phase is the slope of its frequency.
        chirp = np.angle(spectra[after] * spectra[before] * spectra[now].conj() ** 2)
        pitch = (weights * chirp).sum(1) / (weights @ _HZ * 2 * np.pi * (_LAG * _STEP / VOICE_RATE_HZ) ** 2)
        level = (weights * np.log(power[after] / power[before])).sum(1) / 4
        noise = np.sqrt(floor / (weights * power[now]).sum(1))
        first, last = OVERSAMPLING * np.flatnonzero(utterance.sounding)[[0, -1]]
        return cls((np.stack([pitch, level], 1) / _UNITS).clip(-127, 127)[first : last + 1], noise[first : last + 1])

    def fingerprint(self) -> np.ndarray:
        """Return what is kept of it: int8 [hops, 2]."""
        heard = self.noise[::OVERSAMPLING, None] < _MAX_NOISE
        return np.where(heard, self.slopes[::OVERSAMPLING].round(), SILENT).astype(np.int8)
