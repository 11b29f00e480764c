"""What recognises a log when it is presented again, and holds none of its samples."""

import numpy as np
from scipy.fft import ifft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from mouthed.sensors.vibration.utterance import Utterance

_APART_MS = 10


def landmarks(utterance: Utterance) -> np.ndarray:
    """Return the milliseconds at which the voice band's power flickers highest, about 35 times a second.

    They follow the jitter of the vocal folds and the sensor's noise, so saying the same words again gives others.
    Gain, offset and the order of the axes do not move them, and a shift in time moves them all alike.
    """
    axes = utterance.bands.voice.T
    length = next_fast_len(axes.shape[1], real=True)
    # Of the analytic signal: the square of a real one aliases, and would change with a shift of part of a sample.
    power = (np.abs(ifft(rfft(axes, length), length)[:, : axes.shape[1]]) ** 2).sum(0)
    flicker = gaussian_filter1d(power, 2.5, truncate=3) / (gaussian_filter1d(power, 8, truncate=3) + 1e-12)
    return np.flatnonzero((flicker == maximum_filter1d(flicker, 2 * _APART_MS + 1)) & (flicker > 1.01))
