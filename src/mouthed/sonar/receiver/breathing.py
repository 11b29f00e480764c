"""Cancelling a chest that breathes a few centimetres from the mouth.

Range is resolved too coarsely to gate it out. But in the mouth's gate, its phase follows the sweep by an amount that
its distance sets, and its amplitude changes only slowly. One such component is found and taken away.
"""

import numpy as np

from mouthed.sonar.probe import phasor
from mouthed.sonar.receiver.still import quietness, repeating

_DELAYS_S = np.linspace(-0.0009, 0.0009, 24)  # against the mouth's: 15 cm to each side
_SLOW_FRAMES = 28.0
_PASSES = 3
_RIDGE = 0.1
_SLOWEST_SWEEP_FRAMES = 4  # a shorter period sweeps fast enough for the gate to keep the chest out


def without_breathing(changes: np.ndarray, valid: np.ndarray, offsets_hz: np.ndarray) -> np.ndarray:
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
