"""Augmenting video's features, so that a network trained on one person reads others."""

import numpy as np

from mouthed.sensors.augmentation import AugmentationConfig, normal, random_spans, slow_noise
from mouthed.sensors.video.features import ABSOLUTE, APPEARANCE_DETAIL, GENERAL

_MIXED_WITH = 18  # `mixing` is the deviation of a random matrix of this size; larger ones are scaled to match
_ABSOLUTE_MIXING = 0.1  # as a share of the others'
_FAMILIAR_STRENGTH = 0.3  # how much of the change to the general features stays, where the details do
_WITHOUT_APPEARANCE = 0.15
_DRIFT_FRAMES, _MASKED_FRAMES = 20, 6


def augment_landmarks(batch: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    """Vary [B, T, values]. The share `familiar` keeps its details. The rest lose them, and pass for strangers."""
    size, frames, _ = batch.shape
    general, details = batch[..., :GENERAL], batch[..., GENERAL:]
    familiar = (rng.random((size, 1, 1)) < config.familiar).astype(np.float32)
    change = (_as_stranger(general, config, rng) - general) * (1 - (1 - _FAMILIAR_STRENGTH) * familiar)
    present = np.repeat(familiar, details.shape[2], 2)
    present[..., -APPEARANCE_DETAIL:] *= details[..., -APPEARANCE_DETAIL:].any((1, 2), keepdims=True)
    present[..., -APPEARANCE_DETAIL:] *= rng.random((size, 1, 1)) > _WITHOUT_APPEARANCE
    gains = np.exp(config.gain * normal(rng, size, 1, details.shape[2]))
    details = (details * gains + config.noise * normal(rng, frames, details.shape[2])) * present
    masked = random_spans(rng, size, frames, 0, _MASKED_FRAMES) & (rng.random((size, 1)) < config.time_mask)
    return np.concatenate([general + change, details], 2) * ~masked[..., None]


def _as_stranger(general: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    """On another face, each measure follows the others a little differently: mix them with a random matrix."""
    size, frames, values = general.shape
    strength = config.mixing * (0.15 + 0.85 * rng.random((size, 1, 1), np.float32)) * (_MIXED_WITH / values) ** 0.5
    mixing = strength * normal(rng, size, values, values)
    mixing[..., :ABSOLUTE] *= _ABSOLUTE_MIXING
    varied = general + general @ mixing + config.drift * slow_noise(rng, size, frames, values, _DRIFT_FRAMES)
    varied += config.noise * normal(rng, frames, values)
    return varied * np.exp(config.gain * normal(rng, size, 1, values)) + config.gain * normal(rng, size, 1, values)
