"""From an echo to a displacement. A reflector that moves turns its echo around a circle."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from mouthed.sonar.probe import SOUND_M_S
from mouthed.sonar.receiver.echoes import Echo
from mouthed.sonar.receiver.still import repeating

_ITERATIONS = 12


def displacement_m(echo: Echo) -> np.ndarray:
    """Return how far the strongest moving reflector is from its mean place in each frame; away is positive."""
    known, each = echo.valid.ravel(), []
    for samples, changes, carrier_hz in zip(echo.samples, echo.changes, echo.carrier_hz, strict=True):
        centred = samples - _centres(samples, changes, echo.valid)
        frames = np.flatnonzero(known)
        hz = np.resize(carrier_hz, len(known))[frames]
        turns = np.unwrap(np.angle(centred.ravel()[frames])) / (2 * np.pi)
        seconds = _unwobbled(-turns / hz, 1 / hz, frames)
        each.append(np.interp(np.arange(len(known)), frames, seconds - seconds.mean()) * SOUND_M_S / 2)
    return np.median(each, 0)


def _centres(samples: np.ndarray, changes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return the still echo [1, frames] at each moment of the period: the centres of circles that share a radius."""
    steps = np.diff(samples.ravel(), prepend=0).reshape(samples.shape) - changes
    usable = valid & (changes != 0)
    guess = np.cumsum(repeating(steps, usable) - repeating(steps, usable).mean())[None]
    starts = [guess + _circle_centre((samples - guess)[valid]), _circle_centre(samples, valid)]
    return min((_refined(samples, valid, start) for start in starts), key=lambda fit: fit[0])[1]


def _circle_centre(points: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Kasa's algebraic fit, along the first axis."""
    weights = np.ones(points.shape) if valid is None else valid
    weights = weights / (weights.sum(0) + 1e-9)
    mean = (weights * points).sum(0)
    z = points - mean
    spread, lean, skew = ((weights * moment).sum(0) for moment in (np.abs(z) ** 2, z**2, z * np.abs(z) ** 2))
    return np.atleast_2d(
        mean + (spread * skew - lean * skew.conj()) / (1.000001 * spread**2 - np.abs(lean) ** 2 + 1e-60)
    )


def _refined(samples: np.ndarray, valid: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """Gauss-Newton steps on the distances from the circle. Return their rms, and the centres."""
    centres = np.broadcast_to(centres, (1, samples.shape[1])).astype(complex)
    radius = np.median(np.abs(samples - centres)[valid])
    for _ in range(_ITERATIONS):
        distances = np.abs(samples - centres) + 1e-30
        outward, misses = (samples - centres) / distances * valid, (distances - radius) * valid
        axes = np.stack([outward.real, outward.imag]).transpose(2, 0, 1)  # [frames, 2, periods]
        inverse = np.linalg.inv(axes @ axes.mT + 1e-3 * len(samples) * np.eye(2))
        pull = axes.sum(2, keepdims=True)
        alone, per_radius = inverse @ axes @ misses.T[..., None], inverse @ pull
        growth = (misses.sum() - (pull * alone).sum()) / (1.001 * valid.sum() - (pull * per_radius).sum())
        centres = centres + (alone - growth * per_radius)[..., 0] @ [1, 1j]
        radius += growth
    return float(np.sqrt(np.square(misses).sum() / valid.sum())), centres


def _unwobbled(seconds: np.ndarray, cycle_s: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """An error in the range makes the phase follow the sweep. Take out the share of it that leaves the least jolts."""
    even = frames[2:] - frames[:-2] == 2
    ours, sweep = (np.diff(series, 2)[even] for series in (seconds, cycle_s))
    if np.ptp(cycle_s) == 0 or len(ours) < 10:
        return seconds
    share = 0.0
    for _ in range(4):
        weights = 1 / (uniform_filter1d((ours - share * sweep) ** 2, 15) + 1e-30)
        share = (weights * sweep) @ ours / ((weights * sweep) @ sweep)
    return seconds - share * cycle_s
