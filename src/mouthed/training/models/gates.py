"""Differentiable architecture decomposition (DAD): Gumbel-softmax gates that learn which modules to prune.

DepthSense+DP's three gates share one softmax, under which only one module can stay. Here each module has a binary gate
of its own, and a penalty for its parameters.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

_SCALE = 8.0  # so that a gate can shut within a short run, at the learning rate of the other weights
_START, _SETTLED = 0.25, 20.0  # logits


class Gate(nn.Module):
    """Always open, and without a weight, until `learn` is called."""

    weight: nn.Parameter | None

    def __init__(self, *guarded: nn.Module) -> None:
        super().__init__()
        self.size = sum(parameter.numel() for module in guarded for parameter in module.parameters())
        self.register_parameter("weight", None)

    def learn(self) -> None:
        self.weight = nn.Parameter(torch.tensor([_START / _SCALE]))

    @property
    def logit(self) -> Tensor:
        return torch.tensor([_SETTLED]) if self.weight is None else _SCALE * self.weight

    @property
    def is_open(self) -> bool:
        return self.weight is None or bool(self.weight > 0)

    @torch.no_grad()
    def settle(self) -> None:
        if self.weight is not None:
            self.weight.fill_((2 if self.is_open else -2) * _SETTLED / _SCALE)

    def forward(self, taken: Callable[[], Tensor], skipped: Callable[[], Tensor]) -> Tensor:
        """While it learns, mix the two [B, ...] by a Gumbel-softmax draw for each recording. Otherwise run just one."""
        if self.weight is None or not self.training or self.logit.abs() > _SETTLED:
            return taken() if self.is_open else skipped()
        without = skipped()
        share = functional.gumbel_softmax(functional.pad(self.logit, (0, 1)).expand(len(without), 2))[:, 0]
        return without + share.reshape(-1, *[1] * (without.ndim - 1)) * (taken() - without)


def gates_of(network: nn.Module) -> dict[str, Gate]:
    return {name: module for name, module in network.named_modules() if isinstance(module, Gate) and module.size}
