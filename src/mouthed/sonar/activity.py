"""Telling speech from a person who only breathes and sways, and from a neighbour's speech."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from mouthed.sonar.receiver.echoes import Echo

_LAG_S = 0.25  # over which breathing and sway are nearly a straight line
_SMOOTHING_S, _WINDOW_S = 0.015, 0.2
_OVER_NOISE = 40.0
_OF_SLOW_MOTION, _SLOW_WINDOW_S = 0.35, 1.5  # breathing bends by less than this share of its travel
_OF_NEIGHBOURS = 0.01  # the share of their power that separation may leave


def speaking(echoes: Sequence[Echo]) -> np.ndarray:
    """Return for each beam and frame [beams, frames] how far quick motion exceeds what else explains it; 1 is even."""
    quick, explained = np.array([_powers(echo) for echo in echoes]).swapaxes(0, 1)
    return quick / (explained + _OF_NEIGHBOURS * (quick.sum(0) - quick) + 1e-30)


def _powers(echo: Echo) -> tuple[np.ndarray, np.ndarray]:
    """Return the power of quick motion, and what noise and slow motion would explain."""
    period, valid = echo.valid.shape[1], echo.valid.ravel()
    lag = period * max(round(_LAG_S * echo.rate_hz / period), 1)
    samples, window = echo.samples.reshape(len(echo.samples), -1), round(_WINDOW_S * echo.rate_hz)
    known = valid & np.roll(valid, lag) & np.roll(valid, -lag)
    known[:lag] = known[-lag:] = False
    bends = (2 * samples - np.roll(samples, lag, 1) - np.roll(samples, -lag, 1)) * known
    width = _SMOOTHING_S * echo.rate_hz
    quick = gaussian_filter1d(bends, width)
    jitter = np.square(np.abs(bends - gaussian_filter1d(bends, 0.7))).sum(0)
    floor = np.maximum(0.3 * uniform_filter1d(jitter, window), np.median(jitter[known]) if known.any() else np.inf)
    travel = gaussian_filter1d((np.roll(samples, lag, 1) - np.roll(samples, -lag, 1)) * known, width)
    slow = uniform_filter1d(np.square(np.abs(travel)).sum(0), round(_SLOW_WINDOW_S * echo.rate_hz))
    explained = _OVER_NOISE * floor * 2 / width + _OF_SLOW_MOTION * slow
    return uniform_filter1d(np.square(np.abs(quick)).sum(0), window), explained
