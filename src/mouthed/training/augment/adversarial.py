"""FGSM and PGD: the small change to a network's input that most raises its loss."""

from collections.abc import Callable

import torch
from torch import Tensor


def perturbed(features: Tensor, loss: Callable[[Tensor], Tensor], radius: float, steps: int) -> Tensor:
    """Move no value by more than `radius`. One step is FGSM; more are PGD from a random start; none is that start."""
    change = torch.zeros_like(features) if steps == 1 else radius * torch.randn_like(features).sign()
    stride = radius * min(2.5 / max(steps, 1), 1)
    for _ in range(steps):
        with torch.enable_grad():
            [slope] = torch.autograd.grad(loss(features + change.requires_grad_()), [change])
        change = (change.detach() + stride * slope.sign()).clamp(-radius, radius)
    return features + change
