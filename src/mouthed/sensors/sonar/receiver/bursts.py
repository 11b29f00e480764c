"""Bursts of noise: a cough, a knock, or the click of a zeroed buffer. Unlike an echo, they fill the whole band."""

import numpy as np
from scipy import fft

from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

_OVER_NOISE, _OF_ECHOES = 4.0, 0.02  # noise below either of these, against a usual frame's, costs no weight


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
