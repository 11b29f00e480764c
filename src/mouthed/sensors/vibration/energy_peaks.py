"""The fingerprint that stores of format 1 hold: the times of the peaks of a log's energy."""

import numpy as np
from scipy.fft import ifft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from mouthed.sensors.vibration.utterance import Utterance

_MIN_SPACING_MS = 10


def energy_peaks(utterance: Utterance) -> np.ndarray:
    """Return the milliseconds at which the voice band's short-time energy peaks, about 35 times a second.

    They follow the jitter of the vocal folds and the sensor's noise, so saying the same words again gives others.
    Gain, offset and the order of the axes do not move them, and a shift in time moves them all alike.
    """
    axes = utterance.bands.voice.T
    length = next_fast_len(axes.shape[1], real=True)
    # Of the analytic signal: the square of a real one aliases, and would change with a shift of part of a sample.
    power = (np.abs(ifft(rfft(axes, length), length)[:, : axes.shape[1]]) ** 2).sum(0)
    contrast = gaussian_filter1d(power, 2.5, truncate=3) / (gaussian_filter1d(power, 8, truncate=3) + 1e-12)
    return np.flatnonzero((contrast == maximum_filter1d(contrast, 2 * _MIN_SPACING_MS + 1)) & (contrast > 1.01))
