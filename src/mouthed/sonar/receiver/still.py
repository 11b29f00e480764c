"""Cancelling what stands still. The direct path and every wall repeat exactly with the probe's period."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from mouthed.sonar.receiver.grid import Grid

_STEADY_GAIN = 0.08  # a period whose level is further than this from its neighbours' holds a fade or a step


def repeating(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean period [..., 1, L] of samples [..., periods, L]."""
    return (samples * weights).sum(-2, keepdims=True) / (weights.sum(-2, keepdims=True, dtype=np.float32) + 1e-20)


def without_still(samples: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return (samples - repeating(samples, valid)) * valid


def period_gains(samples: np.ndarray, valid: np.ndarray, grid: Grid) -> np.ndarray:
    """Return each period's complex gain on the direct path: what is left of the drift, and any gain control."""
    usual = repeating(samples, valid)
    direct = fft.ifft(grid.direct_path(fft.fft(usual[0]), 0)) * valid
    expected = np.vecdot(direct, usual)
    known = expected.real > 0.6 * expected.real.max()
    gains = np.vecdot(direct[known], samples[known]) / expected[known]
    return np.interp(np.arange(len(samples)), np.flatnonzero(known), gains)


def steady(gains: np.ndarray) -> np.ndarray:
    """Say which periods are not part of a sudden change of level."""
    levels = np.log(np.abs(gains) + 1e-9)
    steps = np.abs(np.diff(levels)) > _STEADY_GAIN
    unsteady = np.r_[steps, True] & np.r_[True, steps]
    return ~unsteady if 2 * unsteady.sum() < len(gains) else np.ones(len(gains), bool)


def levelled(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Divide by gains that pass smoothly from each period's middle to the next."""
    slopes = np.gradient(gains)[:, None] * ((np.arange(samples.shape[1]) + 0.5) / samples.shape[1] - 0.5)
    return samples / (gains[:, None] + slopes + 1e-9).astype(np.complex64)


def from_rest(echoes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return the change from each frame to the next [..., periods, frames], less the part that repeats.

    The mean period holds a share of the speech, which taking it away would smear over the pauses. So what repeats
    is judged mostly where little moves.
    """
    flat, known = echoes.reshape(*echoes.shape[:-2], -1), valid.ravel()
    known = (known & np.r_[False, known[:-1]]).reshape(valid.shape)
    changes = np.diff(flat, prepend=flat[..., :1]).reshape(echoes.shape) * known
    left = changes
    for _ in range(3):
        left = (changes - repeating(changes, known * quietness(left))) * known
    return left


def quietness(changes: np.ndarray) -> np.ndarray:
    """Return weights for changes [..., periods, frames]: near 1 in the pauses, and small during speech."""
    flat = changes.reshape(*changes.shape[:-2], -1)
    power = uniform_filter1d(flat.real**2 + flat.imag**2, 15)
    floor = 0.02 * power.mean(-1, keepdims=True) + 1e-30
    return (floor / (np.maximum(power, 0) + floor)).reshape(changes.shape)
