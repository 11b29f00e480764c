"""Augmenting point clouds."""

import numpy as np

from mouthed.sensors.augmentation import (
    AugmentationConfig,
    normal,
    occluded,
    random_sides,
    with_noise,
)
from mouthed.sensors.depth.features import CLOUD_UNIT_MM

_CLOUD_SPAN = 2.4  # the width of the mouth's box in a cloud's units


def augment_clouds(clouds: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    """Vary [B, T, N, 8]."""
    batch = len(clouds)
    scale, shift = np.ones((batch, 1, 1, 8), np.float32), np.zeros((batch, 1, 1, 8), np.float32)
    scale[..., :2] += config.zoom * normal(rng, batch, 1, 1, 2)
    shift[..., :3] = config.shift * _CLOUD_SPAN * normal(rng, batch, 1, 1, 3)
    scale[..., [0, 3]] *= random_sides(batch, config.mirror, rng)[..., None, None]
    clouds = clouds * scale + shift
    motion = with_noise(clouds[..., 6:], config, rng) * np.exp(config.gain * normal(rng, batch, 1, 1, 2))
    clouds[..., 6:] = occluded(motion, clouds[:, 0, :, :2], config, rng)
    if config.roll_degrees:
        angles = np.radians(config.roll_degrees * normal(rng, batch))
        turns = np.stack([np.cos(angles), np.sin(angles), -np.sin(angles), np.cos(angles)], 1).reshape(batch, 1, 2, 2)
        for pair in (slice(0, 2), slice(3, 5)):
            clouds[..., pair] = clouds[..., pair] @ turns
    if config.jitter_mm:
        clouds[..., :3] += config.jitter_mm / CLOUD_UNIT_MM * normal(rng, *clouds.shape[1:3], 3)
    return clouds
