"""The sonar paper's features: differences between echo frames 0.1 s apart, pooled into bands of range."""

import numpy as np
from scipy import fft

from mouthed.sonar.probe import SOUND_M_S, phasor
from mouthed.sonar.receiver.gates import find_delays_s
from mouthed.sonar.receiver.grid import Grid
from mouthed.sonar.receiver.separation import own_parts

RATE_HZ = 10.0
_REACH_M = 0.5  # on each side of a person


def differential_bands(moving: np.ndarray, places: np.ndarray, grid: Grid, bands: int, separating: bool) -> np.ndarray:
    """Return the power [beams, frames, 1, 1, bands] of samples [periods, L], in the period around each of `places`."""
    samples, length, step = moving.ravel(), grid.length, round(grid.rate_hz / RATE_HZ)
    firsts = np.stack([places - step, places]).clip(length // 2, len(samples) - length + length // 2) - length // 2
    # Taken in the order of the probe's period, every window has its echoes at the same delays.
    earlier, later = samples[firsts[..., None] + (np.arange(length) - firsts[..., None]) % length]
    delays_s = (grid.probe.shifts_s + find_delays_s(moving, grid))[:, None] + np.linspace(
        -2, 2, bands
    ) * _REACH_M / SOUND_M_S
    correlator = grid.matched[:, None] * phasor(grid.offsets_hz[:, None] * delays_s.ravel())
    profiles = (fft.fft(later - earlier) @ correlator).reshape(len(places), -1, bands).swapaxes(0, 1)
    if separating and len(profiles) > 1:
        flat = profiles.reshape(len(profiles), -1)
        profiles = own_parts(flat, flat[None]).reshape(profiles.shape)
    return np.square(np.abs(profiles))[:, :, None, None]
