"""Displacement by IQ circle fitting and phase unwrapping.

A moving reflector traces a circle in the IQ plane, whose centre is the static clutter. The angle about that centre
gives the change in range.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from mouthed.sensors.sonar.probe import SOUND_M_S, phasor
from mouthed.sensors.sonar.receiver.clutter_removal import mean_period
from mouthed.sensors.sonar.receiver.echoes import Echo

_ITERATIONS = 12
_SMOOTHING_S = 0.006
_LEAK, _CORRELATED_FRAMES = 0.05, 5


def displacement_m(echo: Echo, neighbours: Sequence[Echo] = ()) -> np.ndarray:
    """Return how far the strongest moving reflector is from its mean place in each frame; away is positive."""
    known, each = echo.valid.ravel(), []
    for samples, changes, carrier_hz in zip(echo.samples, echo.changes, echo.carrier_hz, strict=True):
        centred = samples - _centres(samples, changes, echo.valid)
        if neighbours and echo.range_m is not None:
            centred = _remove_crosstalk(centred, echo, neighbours)
        frames = np.flatnonzero(known)
        hz = np.resize(carrier_hz, len(known))[frames]
        turns = np.unwrap(np.angle(centred.ravel()[frames])) / (2 * np.pi)
        seconds = _remove_sweep_ripple(-turns / hz, 1 / hz, frames)
        each.append(np.interp(np.arange(len(known)), frames, seconds - seconds.mean()) * SOUND_M_S / 2)
    return gaussian_filter1d(np.median(each, 0), _SMOOTHING_S * echo.rate_hz, mode="nearest")


def _remove_crosstalk(centred: np.ndarray, echo: Echo, neighbours: Sequence[Echo]) -> np.ndarray:
    """Subtract the neighbours' residual crosstalk, estimated from how far it pushes the echo off its circle."""
    valid, offsets_hz = echo.valid, echo.carrier_hz[0] - echo.carrier_hz.mean()
    leaks = []
    for other in neighbours:
        leak = other.samples[0] * phasor(-offsets_hz * 2 * ((other.range_m or 0) - (echo.range_m or 0)) / SOUND_M_S)
        leaks += [
            leak * factor for part in (1, 0.3 * offsets_hz / (offsets_hz.std() + 1)) for factor in (part, 1j * part)
        ]
    for _ in range(3):
        distances = np.abs(centred)
        radius, outward = distances[valid].mean(), centred / (distances + 1e-30) * valid
        pushes = (np.array([*leaks, radius * outward]) * outward.conj()).real
        # Project out whatever a shift of the centres would explain.
        axes = np.linalg.qr(np.stack([outward.real, outward.imag]).T)[0]  # [frames, periods, 2]
        pushes = (pushes.T - axes @ (axes.mT @ pushes.T)).reshape(-1, len(pushes))
        misses = ((distances - radius) * valid).T.ravel()
        ridge = _CORRELATED_FRAMES * misses.var() / _LEAK**2 * np.eye(pushes.shape[1])
        centred = centred - np.tensordot(np.linalg.solve(pushes.T @ pushes + ridge, pushes.T @ misses)[:-1], leaks, 1)
        centred = centred - _gauss_newton_fit(centred, valid, np.zeros(1))[1]
    return centred


def _centres(samples: np.ndarray, changes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return the clutter [1, frames] at each moment of the period: the centres of circles that share a radius."""
    steps = np.diff(samples.ravel(), prepend=0).reshape(samples.shape) - changes
    usable = valid & (changes != 0)
    guess = np.cumsum(mean_period(steps, usable) - mean_period(steps, usable).mean())[None]
    starts = [guess + _kasa_fit((samples - guess)[valid]), _kasa_fit(samples, valid)]
    return min((_gauss_newton_fit(samples, valid, start) for start in starts), key=lambda fit: fit[0])[1]


def _kasa_fit(points: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Return the centres by Kasa's algebraic circle fit, along the first axis."""
    weights = np.ones(points.shape) if valid is None else valid
    weights = weights / (weights.sum(0) + 1e-9)
    mean = (weights * points).sum(0)
    z = points - mean
    spread, lean, skew = ((weights * moment).sum(0) for moment in (np.abs(z) ** 2, z**2, z * np.abs(z) ** 2))
    return np.atleast_2d(
        mean + (spread * skew - lean * skew.conj()) / (1.000001 * spread**2 - np.abs(lean) ** 2 + 1e-60)
    )


def _gauss_newton_fit(samples: np.ndarray, valid: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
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


def _remove_sweep_ripple(seconds: np.ndarray, cycle_s: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Remove the ripple that an error in range causes: it makes the phase follow the sweep's frequency.

    Its size is fitted as the one that leaves the smoothest path. Pauses reveal it in the first derivative, and steady
    motion only at the sweep's corners. So derivatives of four orders are combined by iteratively reweighted least
    squares.
    """
    if np.ptp(cycle_s) == 0 or len(frames) < 50:
        return seconds
    pair, even = (
        np.stack([seconds, cycle_s]),
        maximum_filter1d(np.diff(frames, prepend=-9, append=-9)[1:] != 1, 15) == 0,
    )
    even[:8] = False
    ours, sweep = np.stack([gaussian_filter1d(pair, 1.5, order=order, truncate=5) for order in (1, 2, 3, 4)], 1)[
        ..., even
    ]
    share = 0.0
    for _ in range(6):
        weights = 1 / (uniform_filter1d((ours - share * sweep) ** 2, 21) + 1e-40)
        share = (weights * sweep * ours).sum() / ((weights * sweep * sweep).sum() + 1e-30)
    return seconds - share * cycle_s
