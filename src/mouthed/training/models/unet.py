"""SAFARI's diffusion U-Net, which predicts the body's motion in a headset's movement."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS = (24, 32, 40, 48, 48, 48)  # the input's, and one for each of five halvings


class _Block(nn.Module):
    """A residual block, scaled by an embedding of the diffusion step (the share of motion left)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv1d(width, width, 3, padding=1), nn.Conv1d(width, width, 3, padding=1)
        self.share = nn.Conv1d(32, width, 1)

    def forward(self, signal: Tensor, share: Tensor) -> Tensor:
        return signal + self.second(functional.silu(self.first(signal) * (1 + self.share(share))))


class MotionUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        levels = list(pairwise(_WIDTHS))
        self.share = nn.Sequential(nn.Conv1d(1, 32, 1), nn.SiLU(), nn.Conv1d(32, 32, 1))
        self.encode, self.decode = nn.Conv1d(3, _WIDTHS[0], 9, padding=4), nn.Conv1d(_WIDTHS[0], 3, 9, padding=4)
        self.down = nn.ModuleList(nn.Conv1d(upper, lower, 4, 2, 1) for upper, lower in levels)
        self.up = nn.ModuleList(nn.ConvTranspose1d(lower, upper, 2, 2) for upper, lower in levels)
        self.falling = nn.ModuleList(_Block(lower) for _, lower in levels)
        self.rising = nn.ModuleList(_Block(upper) for upper, _ in levels)

    def forward(self, movement: Tensor, share: Tensor) -> Tensor:
        """Take [B, 3, T], with T a multiple of 32, and the share of motion left in it [B, 1, 1]. Return [B, 3, T]."""
        # Pre-emphasis evens out the body's motion, which is slower than the face's and up to thirty times stronger.
        slopes = movement - 0.9 * torch.cat([movement[..., :1], movement[..., :-1]], 2)
        share, signal, skips = self.share(share), self.encode(slopes), []
        for down, block in zip(self.down, self.falling, strict=True):
            skips.append(signal)
            signal = block(down(signal), share)
        for up, block in zip(reversed(self.up), reversed(self.rising), strict=True):
            signal = block(up(signal) + skips.pop(), share)
        return movement - self.decode(signal)
