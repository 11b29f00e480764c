"""The matched filter (pulse compression), which turns one period of the probe into a range profile."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from mouthed.sensors.sonar.probe import Periodic, phasor
from mouthed.sensors.sonar.receiver.baseband import OVERSAMPLING

_FRAME_HZ = 100.0
_SKIRT_HZ = 100.0  # beyond the probe's band, for the Doppler shift of its edges
_UPSAMPLING = 4  # delays for each sample, in a search


class SamplingGrid:
    """A probe's sampling grid and its matched filter. A period is `frames` frames of `hop` samples, L in all."""

    def __init__(self, probe: Periodic) -> None:
        self.probe, self.reach_hz = probe, (probe.high_hz - probe.low_hz) / 2 + _SKIRT_HZ
        self.frames = max(round(probe.period_s * _FRAME_HZ), 1)
        self.hop = fft.next_fast_len(math.ceil(2 * OVERSAMPLING * self.reach_hz * probe.period_s / self.frames))
        self.length = self.frames * self.hop
        self.rate_hz = self.length / probe.period_s
        self.offsets_hz = fft.fftfreq(self.length, 1 / self.rate_hz)
        self.in_band = np.abs(self.offsets_hz) < self.reach_hz
        fine = probe.carrier(probe.shifts_s[0] + np.arange(8 * self.length) / (8 * self.rate_hz))
        self.spectrum = fft.fft(fine)[np.rint(self.offsets_hz * probe.period_s).astype(int)] * self.in_band / 8
        taper = np.cos(np.pi / 2 * self.offsets_hz / self.reach_hz) ** 2
        self.matched = (self.spectrum.conj() * taper / (np.abs(self.spectrum) ** 2 @ taper)).astype(np.complex64)

    def delayed(self, spectrum: np.ndarray, delays_s: np.ndarray) -> np.ndarray:
        """Return the samples [delays, L] of one period, after each delay."""
        return fft.ifft(spectrum * phasor(-delays_s[:, None] * (self.probe.centre_hz + self.offsets_hz)))

    def direct_path(self, spectrum: np.ndarray, delay_s: float) -> np.ndarray:
        """Project one period's spectrum onto the beams' direct arrivals, to exclude a near face that is as loud."""
        arrivals = phasor(-np.add(self.probe.shifts_s, delay_s)[:, None] * self.offsets_hz) * self.matched.conj()
        return (arrivals.conj() @ spectrum) @ arrivals

    def upsampled_ifft(self, spectra: np.ndarray) -> np.ndarray:
        """Return the inverse transform of spectra [..., L] at `_UPSAMPLING` times the rate."""
        padded = np.zeros((*spectra.shape[:-1], _UPSAMPLING * self.length), np.complex64)
        padded[..., np.rint(self.offsets_hz * self.probe.period_s).astype(int)] = spectra
        return fft.ifft(padded, norm="forward")

    @property
    def delays_s(self) -> np.ndarray:
        """The delays of `upsampled_ifft`."""
        return np.arange(_UPSAMPLING * self.length) / (_UPSAMPLING * self.rate_hz)

    def profiles(self, periods: np.ndarray) -> np.ndarray:
        """Return the range profile, at each of `delays_s`, of each of the periods [..., L]."""
        return self.upsampled_ifft(fft.fft(periods) * self.matched)


grid_of = lru_cache(8)(SamplingGrid)
