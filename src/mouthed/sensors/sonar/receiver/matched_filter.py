"""The matched filter (pulse compression), which turns one period of the probe into a range profile."""

import math
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from mouthed.sensors.sonar.probe import Periodic, phasor
from mouthed.sensors.sonar.receiver.baseband import OVERSAMPLING

_FRAME_HZ = 100.0
_SKIRT_HZ = 100.0  # beyond the probe's band, for the Doppler shift of its edges
_SPAN_S, _EPOCH_S = 0.2, 1.0
_UPSAMPLING = 4  # delays for each sample, in a search


class SamplingGrid:
    """A probe's sampling grid and its matched filter. A period is `frames` frames of `hop` samples, L in all.

    A span is the whole periods over which the direct path is measured, and an epoch the whole spans after which what
    follows a stream adapts. Both are counted in frames.
    """

    def __init__(self, probe: Periodic) -> None:
        self.probe, self.reach_hz = probe, (probe.high_hz - probe.low_hz) / 2 + _SKIRT_HZ
        self.frames = max(round(probe.period_s * _FRAME_HZ), 1)
        self.hop = fft.next_fast_len(math.ceil(2 * OVERSAMPLING * self.reach_hz * probe.period_s / self.frames))
        self.length = self.frames * self.hop
        self.rate_hz = self.length / probe.period_s
        self.frame_s, self.span = self.hop / self.rate_hz, self.frames * math.ceil(_SPAN_S / probe.period_s)
        self.epoch = self.span * max(round(_EPOCH_S / (self.span * self.frame_s)), 1)
        self.offsets_hz = fft.fftfreq(self.length, 1 / self.rate_hz)
        self.in_band = np.abs(self.offsets_hz) < self.reach_hz
        fine = probe.carrier(probe.shifts_s[0] + np.arange(8 * self.length) / (8 * self.rate_hz))
        self.spectrum = fft.fft(fine)[np.rint(self.offsets_hz * probe.period_s).astype(int)] * self.in_band / 8
        self.spectrum = self.spectrum.astype(np.complex64)
        taper = self.taper(self.offsets_hz)
        self.matched = (self.spectrum.conj() * taper / (np.abs(self.spectrum) ** 2 @ taper)).astype(np.complex64)
        self.shifts = phasor(-np.array(probe.shifts_s)[:, None] * self.offsets_hz)  # each beam's delay, as a spectrum

    def taper(self, offsets_hz: np.ndarray) -> np.ndarray:
        """Return a Hann window over the band, which lowers the side lobes in range."""
        return np.square(np.cos(np.pi / 2 * np.minimum(np.abs(offsets_hz / self.reach_hz), 1).astype(np.float32)))

    def delayed(self, spectrum: np.ndarray, delays_s: np.ndarray) -> np.ndarray:
        """Return the samples [delays, L] of one period, after each delay."""
        return fft.ifft(spectrum * phasor(-delays_s[:, None] * (self.probe.centre_hz + self.offsets_hz)))

    def sweep_hz(self, delays_s: np.ndarray) -> np.ndarray:
        """Return the frequency above the centre [delays, frames] that arrives at the start of each frame."""
        carriers = self.delayed(self.spectrum, delays_s)
        steps = np.roll(np.roll(carriers, -1, 1) * carriers.conj(), self.hop // 2, 1)
        return np.angle(steps.reshape(len(carriers), -1, self.hop).sum(-1)) * self.rate_hz / (2 * np.pi)

    def direct_path(self, spectrum: np.ndarray) -> np.ndarray:
        """Project one period's spectrum onto the beams' direct arrivals, to exclude a near face that is as loud."""
        arrivals = self.shifts * self.matched.conj()
        return np.vecdot(arrivals, spectrum) @ arrivals

    def upsampled_ifft(self, spectra: np.ndarray) -> np.ndarray:
        """Return the inverse transform of spectra [..., L] at `_UPSAMPLING` times the rate."""
        padded = np.zeros((*spectra.shape[:-1], _UPSAMPLING * self.length), np.complex64)
        positive = (self.length + 1) // 2
        padded[..., :positive], padded[..., positive - self.length :] = spectra[..., :positive], spectra[..., positive:]
        return fft.ifft(padded, norm="forward", overwrite_x=True)

    @cached_property
    def delays_s(self) -> np.ndarray:
        """The delays of `upsampled_ifft`."""
        return np.arange(_UPSAMPLING * self.length) / (_UPSAMPLING * self.rate_hz)

    def profiles(self, periods: np.ndarray) -> np.ndarray:
        """Return the range profile, at each of `delays_s`, of each of the periods [..., L]."""
        return self.upsampled_ifft(fft.fft(periods) * self.matched)


grid_of = lru_cache(8)(SamplingGrid)
