"""Bursts of noise: a cough, a knock, or the click of a zeroed buffer. Unlike an echo, they fill the whole band."""

import numpy as np
from scipy import fft

from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

_OVER_NOISE, _OF_ECHOES = 4.0, 0.02  # noise below either of these, against a usual frame's, costs no weight
_LOUDER, _FLATNESS = 8.0, 0.3  # of a burst in a stream: its power against the usual, and its spectral flatness
_USUAL_FRAMES, _USUAL_EVERY = 150, 10


def burst_weights(moving: np.ndarray, valid: np.ndarray, grid: SamplingGrid) -> tuple[np.ndarray, float]:
    """Return a weight for each frame of samples [periods, L] without clutter: 1, or less the noisier it is.

    Return the usual power of the noise too. It is the geometric mean of a short spectrum, which the few bins that
    hold echoes hardly raise.
    """
    size, known = 2 * grid.hop, valid.ravel()[:: grid.hop]
    padded = np.r_[np.zeros(grid.hop // 2, np.complex64), moving.ravel(), np.zeros(size, np.complex64)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, size)[:: grid.hop][: len(known)]
    spectra = fft.fft(windows * np.hanning(size).astype(np.float32))
    spectra = spectra[:, np.abs(fft.fftfreq(size, 1 / grid.rate_hz)) < grid.reach_hz]
    power = spectra.real**2 + spectra.imag**2 + 1e-30
    noise = np.exp(np.log(power).mean(1))
    usual_noise, usual_power = np.median([noise[known], power[known].mean(1)], 1)
    weights = np.minimum(max(_OVER_NOISE * usual_noise, _OF_ECHOES * usual_power) / noise, 1) * known
    # Far below the echoes, what seems noise is their own leakage through the window, whose gain is 0.375.
    return weights, float(usual_noise / (0.375 * size)) if usual_noise > 2 * _OF_ECHOES * usual_power else 0.0


class BurstMask:
    """Zeroes a stream's frames in a burst, which would make the speech after it seem faint."""

    def __init__(self, grid: SamplingGrid) -> None:
        self._heard, self._powers = np.zeros((2 * grid.span, grid.hop), np.complex64), np.full(_USUAL_FRAMES, np.inf)
        self._span, self._taper = grid.span, np.hanning(grid.hop + 2)[1:-1].astype(np.float32)
        self._band = np.abs(fft.fftfreq(grid.hop, 1 / grid.rate_hz)) < grid.reach_hz

    def masked(self, frames: np.ndarray) -> np.ndarray:
        """Each frame [hop] is compared with the two spans before, of which a burst spoils at most one."""
        count, heard = len(frames), np.concatenate([self._heard, frames])
        changes = frames - np.stack([heard[:count], heard[self._span :][:count]])
        sizes = np.vecdot(changes, changes).real
        powers = np.r_[self._powers, sizes.min(0)]
        self._heard, self._powers = heard[count:], powers[count:]
        earlier = np.lib.stride_tricks.sliding_window_view(powers[:-1], _USUAL_FRAMES)[:, ::_USUAL_EVERY]
        loud = np.flatnonzero(powers[-count:] > _LOUDER * np.sort(earlier)[:, earlier.shape[1] // 2])
        if len(loud):
            spectra = np.abs(fft.fft(changes[sizes[:, loud].argmin(0), loud] * self._taper)[:, self._band]) ** 2 + 1e-30
            frames[loud[np.exp(np.log(spectra).mean(1)) > _FLATNESS * spectra.mean(1)]] = 0
        return frames
