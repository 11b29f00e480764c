"""The Muon optimiser: momentum, with each matrix's update made orthogonal by Newton-Schulz iteration.

`torch.optim.Muon` iterates in bfloat16, which takes 13 times as long on a CPU that lacks it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.05
_QUINTIC = 3.4445, -4.775, 2.0315  # Jordan's coefficients, which bring all singular values near 1 in five steps
_ADAM_RMS = 0.2  # so that one learning rate suits both optimisers
_NARROWEST = 16


class Muon:
    """Vectors and narrow matrices are left to AdamW."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        every = list(parameters)
        self._momenta = {p: torch.zeros_like(p) for p in every if min(len(p), p[0].numel()) >= _NARROWEST}
        others = [each for each in every if each not in self._momenta]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        for weight, momentum in self._momenta.items():
            nesterov = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            update = _orthogonal(nesterov) * _ADAM_RMS * max(nesterov.shape) ** 0.5
            weight.sub_(update.reshape(weight.shape) + _WEIGHT_DECAY * weight, alpha=learning_rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    (a, b, c), matrix = _QUINTIC, matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
