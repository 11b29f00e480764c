"""Clutter removal: subtracting static echoes, and the echo of a breathing chest.

The direct path and every wall repeat exactly with the probe's period, so the mean period estimates them.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from mouthed.sensors.sonar.probe import phasor

_DELAYS_S = np.linspace(-0.0009, 0.0009, 24)  # against the mouth's: 15 cm to each side
_SLOW_FRAMES = 28.0
_PASSES = 3
_RIDGE = 0.1
_SLOWEST_SWEEP_FRAMES = 4  # a shorter period sweeps fast enough for the gate to keep the chest out


def mean_period(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean period [..., 1, L] of samples [..., periods, L]."""
    return (samples * weights).sum(-2, keepdims=True) / (weights.sum(-2, keepdims=True, dtype=np.float32) + 1e-20)


def remove_clutter(samples: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return (samples - mean_period(samples, valid)) * valid


def clutter_free_differences(echoes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return the differences between consecutive frames [..., periods, frames], without their periodic clutter.

    A plain mean period holds some of the speech, and subtracting it would smear that over the pauses. So the clutter is
    estimated by iterative reweighting, mostly from the pauses.
    """
    flat, known = echoes.reshape(*echoes.shape[:-2], -1), valid.ravel()
    known = (known & np.r_[False, known[:-1]]).reshape(valid.shape)
    changes = np.diff(flat, prepend=flat[..., :1]).reshape(echoes.shape) * known
    left = changes
    for _ in range(3):
        left = (changes - mean_period(changes, known * pause_weights(left))) * known
    return left


def pause_weights(changes: np.ndarray) -> np.ndarray:
    """Return weights for changes [..., periods, frames]: near 1 in the pauses, and small during speech."""
    flat = changes.reshape(*changes.shape[:-2], -1)
    power = uniform_filter1d(flat.real**2 + flat.imag**2, 15)
    floor = 0.02 * power.mean(-1, keepdims=True) + 1e-30
    return (floor / (np.maximum(power, 0) + floor)).reshape(changes.shape)


def remove_breathing(changes: np.ndarray, valid: np.ndarray, offsets_hz: np.ndarray) -> np.ndarray:
    """Subtract a breathing chest from changes [beams, periods, frames], given carrier offsets [beams, frames].

    The chest is a few centimetres from the mouth, within one range cell, so gating cannot reject it. But its phase
    follows the sweep by an amount that its range sets, and its amplitude changes slowly. The best such component is
    fitted by least squares.
    """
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
        weights, changes = known * pause_weights(changes), changes + chest
        found, sizes = (weights * changes) @ shapes.conj().mT, weights @ np.square(np.abs(shapes)).mT
        best = (np.square(np.abs(near @ found)) / (near @ sizes + 1e-20)).sum(1).argmax(1)
        found, sizes = found[each, :, best, None], sizes[each, :, best, None]
        ridge = (_RIDGE * sizes.mean(1, keepdims=True) + 1e-20) * np.eye(periods, dtype=np.float32)
        amplitudes = np.linalg.solve(near * sizes + ridge, found)[..., 0] @ smooth.T
        chest = amplitudes.reshape(changes.shape) * shapes[each, best, None] * known
        changes = (changes - chest - mean_period(changes - chest, weights)) * known
    return changes
