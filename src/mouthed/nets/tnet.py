"""T-Net: a learned 6 x 6 transform of each frame's positions and normals."""

from itertools import pairwise

import torch
from torch import Tensor, nn

_SAMPLED = 32  # the first points of a farthest-point sample already cover the surface


class TNet(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        layers = (layer for pair in pairwise((6, *widths)) for layer in (nn.Linear(*pair), nn.ReLU()))
        self.per_point = nn.Sequential(*layers)
        self.hidden = nn.Sequential(nn.LayerNorm(widths[-1]), nn.Linear(widths[-1], widths[-1]), nn.ReLU())
        self.entries = nn.Linear(widths[-1], 36, bias=False)
        nn.init.zeros_(self.entries.weight)  # it starts as the identity

    def forward(self, clouds: Tensor) -> Tensor:
        """Return the transforms [B, T, 6, 6] of clouds [B, T, N, 6 or more]."""
        summary = self.per_point(clouds[:, :, :_SAMPLED, :6]).max(2).values
        change = self.entries(self.hidden(summary)).reshape(clouds.shape[0], -1, 6, 6)
        return torch.eye(6, device=clouds.device) + 0.1 * change
