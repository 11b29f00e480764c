"""White-box adversarial attacks (FGSM and PGD) on the network's input, for `evaluate --attack`."""

from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from mouthed.audit.subject import transcript_loss
from mouthed.core.errors import MouthedError
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.recognition.evaluation import Condition
from mouthed.recognition.metadata import read_info
from mouthed.sensors.base import Features, Settings
from mouthed.sensors.registry import ModelName
from mouthed.training.augment.adversarial import perturbed
from mouthed.training.plan import TrainingPlan

RADIUS = 0.05
STEPS = {"random": 0, "fgsm": 1, "pgd": 10}
"""Gradient steps of each attack. "random" is the control: a perturbation of the same size with random signs."""


def attack(model: ModelName, kind: str, radius: float) -> Condition:
    """Return an evaluation condition that changes each feature by up to `radius`, to raise the transcript's loss."""
    if kind not in STEPS:
        raise MouthedError(f"there is no attack named '{kind}'. Choose from: {', '.join(STEPS)}.")
    if not 0 < radius <= 100:
        raise MouthedError(f"--radius is {radius:g}. Give a number above 0, and at most 100.")
    info = read_info(model)
    if info.inference.taught or info.inference.head:
        cause = "does not answer from its network's letters and words, which is what the attack aims at"
        raise MouthedError(f"{model}: {cause}. Attack the model that it was made from.")
    plan = TrainingPlan.of_model(info, model)
    network = cache(lambda shape: plan.network(shape).eval().requires_grad_(False))

    def features(source: Source, row: Row, settings: Settings) -> Features:
        def loss(frames: Tensor) -> Tensor:
            return transcript_loss(network(clean.frames.shape[1:])(frames)[0][0], plan.alphabet, row.text)

        clean = cached_features(source, row, settings)
        return replace(
            clean, frames=perturbed(torch.from_numpy(clean.frames)[None], loss, radius, STEPS[kind])[0].numpy()
        )

    return features
