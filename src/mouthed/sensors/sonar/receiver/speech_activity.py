"""Speech activity detection: telling speech from breathing, sway and a neighbour's speech."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from mouthed.sensors.sonar.receiver.echoes import Echo

SPEECH_THRESHOLD = 1.7  # the `speaking` score that an utterance must reach; breathing reaches up to 1.4
_LAG_S = 0.25  # over which breathing and sway are nearly a straight line
_SMOOTHING_S, _WINDOW_S = 0.015, 0.2
_OVER_NOISE = 40.0
_OF_SLOW_MOTION, _SLOW_WINDOW_S = 0.35, 1.5  # breathing bends by less than this share of its travel
_OF_NEIGHBOURS = 0.01  # the share of their power that separation may leave


def speaking(echoes: Sequence[Echo]) -> np.ndarray:
    """Return a score [beams, frames] that is above 1 where a person speaks.

    It is the power of the echo's second difference, over what noise, breathing, sway and the neighbours' crosstalk
    would explain.
    """
    rate_hz, period = echoes[0].rate_hz, echoes[0].valid.shape[1]
    lag, window = period * max(round(_LAG_S * rate_hz / period), 1), round(_WINDOW_S * rate_hz)
    valid, width = np.logical_and.reduce([echo.valid.ravel() for echo in echoes]), _SMOOTHING_S * rate_hz
    known = valid & np.roll(valid, lag) & np.roll(valid, -lag)
    known[:lag] = known[-lag:] = False
    if not known.any():
        return np.zeros((len(echoes), len(known)))
    tones = np.concatenate([echo.samples for echo in echoes]).reshape(-1, len(known))
    earlier, later = np.roll(tones, lag, 1), np.roll(tones, -lag, 1)
    both = np.stack([2 * tones - earlier - later, later - earlier]) * known
    bends, travel = gaussian_filter1d(both, width)
    powers = np.square(np.abs([bends, travel, both[0] - gaussian_filter1d(both[0], 0.7)]))
    quick, slow, jitter = np.add.reduceat(powers, np.cumsum([0, *(len(echo.samples) for echo in echoes[:-1])]), 1)

    quick, slow = uniform_filter1d(quick, window), uniform_filter1d(slow, round(_SLOW_WINDOW_S * rate_hz))
    noise = (
        np.maximum(0.3 * uniform_filter1d(jitter, window), np.median(jitter[:, known], 1, keepdims=True)) * 2 / width
    )
    return quick / (_OVER_NOISE * noise + _OF_SLOW_MOTION * slow + _OF_NEIGHBOURS * (quick.sum(0) - quick) + 1e-30)
