"""Body motion as a headset feels it: [samples, 3] in m/s², with x to the side, y up and z forward."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mouthed.sensors.vibration.log import GRAVITY_MS2
from mouthed.sensors.vibration.simulator.signals import RATE_HZ, acceleration, band_noise, direction

_NECK_M = 0.1  # from the axis of a turn to the headset


def still(length: int, rng: np.random.Generator) -> np.ndarray:
    return band_noise(length, 3, 0.8, 0.7, rng) * rng.uniform(0.005, 0.02)


def walking(length: int, rng: np.random.Generator) -> np.ndarray:
    """Harmonics of an uneven stride, and a jolt that rings after each heel strike."""
    strides = _cycles(length, rng.uniform(0.75, 1.05), rng)
    orders = np.arange(1, 15)[:, None]
    sizes = np.where(orders % 2, [0.4, 0.05, 0.05], [0.05, 1, 0.35]) * np.minimum(2 / orders, 1) ** rng.uniform(
        1.5, 2.5
    )
    gait = np.exp(2j * np.pi * strides[:, None] * orders.T) @ (sizes * np.exp(2j * np.pi * rng.random(sizes.shape)))
    since_s = (2 * strides % 1) / (2 * np.gradient(strides) * RATE_HZ)
    force = rng.lognormal(0, 0.3, int(2 * strides[-1]) + 1)[(2 * strides).astype(int)]
    jolts = force * np.sin(2 * np.pi * rng.uniform(10, 25) * since_s) * np.exp(-since_s / 0.04)
    steps = gait.real * rng.uniform(0.8, 2.0) + np.outer(jolts, [0.2, 1, 0.5]) * rng.uniform(0.1, 0.4)
    return steps + band_noise(length, 3, 1.5, 0.7, rng) * rng.uniform(0.05, 0.2)


def turning(length: int, rng: np.random.Generator) -> np.ndarray:
    """Glances to new directions, about one a second. Nodding also turns gravity."""
    glance = np.cumsum(rng.random(length) < 1 / RATE_HZ)
    targets = rng.normal(0, [0.4, 0.12], (glance[-1] + 1, 2))
    coarse = gaussian_filter1d(targets[glance], rng.uniform(0.1, 0.2) * RATE_HZ, axis=0, mode="nearest", truncate=6)
    yaw, pitch = coarse.T
    outward = (np.gradient(coarse, axis=0) ** 2).sum(1) * RATE_HZ**2
    swing = _NECK_M * np.stack([acceleration(yaw), acceleration(pitch), -outward], 1)
    return swing + GRAVITY_MS2 * np.stack([0 * yaw, np.cos(pitch) - 1, np.sin(pitch)], 1) + still(length, rng)


def squatting(length: int, rng: np.random.Generator) -> np.ndarray:
    phase = 2 * np.pi * _cycles(length, rng.uniform(0.3, 0.5), rng)
    bob = np.sin(phase) + 0.3 * np.sin(2 * phase + rng.uniform(0, 6))
    return np.outer(bob, [0.05, 1, 0.5]) * rng.uniform(0.8, 2) + band_noise(length, 3, 2, 0.7, rng) * 0.08


def swinging(length: int, rng: np.random.Generator) -> np.ndarray:
    """The head's recoil from arms that swing controllers."""
    phase = 2 * np.pi * _cycles(length, rng.uniform(0.8, 1.5), rng)
    recoil = np.outer(np.sin(phase) ** 3, direction(rng)) * rng.uniform(0.3, 1)
    return recoil + band_noise(length, 3, 2, 0.7, rng) * 0.05


def _cycles(length: int, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """Count the cycles [length] of a rhythm whose pace wanders by 3%."""
    return rng.random() + np.cumsum(rate_hz * (1 + 0.03 * band_noise(length, 1, 0.5, 1, rng)[:, 0])) / RATE_HZ


MOTIONS: dict[str, Callable[[int, np.random.Generator], np.ndarray]] = {
    motion.__name__: motion for motion in (still, walking, turning, squatting, swinging)
}
MOVING = tuple(MOTIONS)[1:]
