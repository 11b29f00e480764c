"""Noise for audio, added to its mel powers, where it costs next to nothing."""

import numpy as np

from mouthed.sensors.audio.features import BANDS, FLOOR, SPREAD
from mouthed.sensors.augmentation import linear_weights, normal

_SNR_DB = (-8.0, 25.0)
_COLOUR_KNOTS = 5


def in_noise(voices: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Put about `share` of the voices [B, T, values] into a mix of hiss and of the batch's own voices, backward."""
    batch = len(voices)
    power = np.expm1(SPREAD * voices.clip(0)).reshape(batch, -1, BANDS)
    colour = np.exp(1.5 * normal(rng, batch, 2, _COLOUR_KNOTS) @ linear_weights(BANDS, _COLOUR_KNOTS).T)
    hiss = _level(np.exp(0.5 * normal(rng, *power.shape)) * colour[:, :1])
    delays = rng.integers(power.shape[1], size=3)
    others = np.sum([np.roll(power, (other, delay), (0, 1)) for other, delay in enumerate(delays, 1)], 0)
    noise = hiss + (_level(others[:, ::-1] * np.sqrt(colour[:, 1:])) - hiss) * rng.random((batch, 1, 1), np.float32)
    loudness = 10 ** (-rng.uniform(*_SNR_DB, (batch, 1, 1)) / 10) * (rng.random((batch, 1, 1)) < share)
    return (np.log1p(_level(_level(power) + loudness.astype(np.float32) * noise) / FLOOR) / SPREAD).reshape(
        voices.shape
    )


def _level(power: np.ndarray) -> np.ndarray:
    return power / (power.mean((1, 2), keepdims=True) + 1e-9)
