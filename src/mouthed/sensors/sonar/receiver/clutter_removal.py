"""Cancelling what stands still. The direct path and every wall repeat exactly with the probe's period.

Cancelling a chest that breathes a few centimetres from the mouth.

Range is resolved too coarsely to gate it out. But in the mouth's gate, its phase follows the sweep by an amount that
its distance sets, and its amplitude changes only slowly. One such component is found and taken away.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from mouthed.sensors.sonar.probe import phasor
from mouthed.sensors.sonar.receiver.matched_filter import Grid

_STEADY_GAIN = 0.08  # a period whose level is further than this from its neighbours' holds a fade or a step
_DELAYS_S = np.linspace(-0.0009, 0.0009, 24)  # against the mouth's: 15 cm to each side
_SLOW_FRAMES = 28.0
_PASSES = 3
_RIDGE = 0.1
_SLOWEST_SWEEP_FRAMES = 4  # a shorter period sweeps fast enough for the gate to keep the chest out


def repeating(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean period [..., 1, L] of samples [..., periods, L]."""
    return (samples * weights).sum(-2, keepdims=True) / (weights.sum(-2, keepdims=True, dtype=np.float32) + 1e-20)


def remove_clutter(samples: np.ndarray, valid: np.ndarray) -> np.ndarray:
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


def remove_breathing(changes: np.ndarray, valid: np.ndarray, offsets_hz: np.ndarray) -> np.ndarray:
    """Take changes [beams, periods, frames], and each beam's carrier frequency [beams, frames] above the centre."""
    beams, periods, frames = changes.shape
    if frames < _SLOWEST_SWEEP_FRAMES:
        return changes
    shapes = phasor(-_DELAYS_S[:, None] * offsets_hz[:, None])
    shapes = shapes - np.roll(shapes, 1, -1)  # [beams, delays, frames]
    moments = np.arange(periods * frames, dtype=np.float32) + 0.5
    apart = (moments[:, None] - (np.arange(periods, dtype=np.float32) + 0.5) * frames) / np.float32(_SLOW_FRAMES)
    smooth = np.exp(-0.5 * np.minimum(apart**2, 50))
    near, each, chest = smooth[frames // 2 :: frames], np.arange(beams), np.zeros_like(changes)
    known = valid & (changes != 0)
    for _ in range(_PASSES):
        weights, changes = known * quietness(changes), changes + chest
        found, sizes = (weights * changes) @ shapes.conj().mT, weights @ np.square(np.abs(shapes)).mT
        best = (np.square(np.abs(near @ found)) / (near @ sizes + 1e-20)).sum(1).argmax(1)
        found, sizes = found[each, :, best, None], sizes[each, :, best, None]
        ridge = (_RIDGE * sizes.mean(1, keepdims=True) + 1e-20) * np.eye(periods, dtype=np.float32)
        amplitudes = np.linalg.solve(near * sizes + ridge, found)[..., 0] @ smooth.T
        chest = amplitudes.reshape(changes.shape) * shapes[each, best, None] * known
        changes = (changes - chest - repeating(changes - chest, weights)) * known
    return changes
