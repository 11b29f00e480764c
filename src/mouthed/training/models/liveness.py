"""Liveness detection (the "face check" of messages and reports): did the face move in time with the voice?"""

import torch
from torch import Tensor, nn

from mouthed.sensors.vibration.synchrony import CHANNELS


class LivenessDetector(nn.Module):
    """A 1D CNN from `vibration.synchrony` features [B, T, CHANNELS] to the log-odds [B] of a live face."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, kernel, stride in ((CHANNELS, 6, 2), (width, 4, 2), (width, 5, 1)):
            layers += [nn.Conv1d(inputs, width, kernel, stride, 2, bias=False), nn.BatchNorm1d(width), nn.ReLU()]
        self.frames = nn.Sequential(*layers)
        pooled = 2 * (width + CHANNELS)
        self.verdict = nn.Sequential(nn.BatchNorm1d(pooled), nn.Linear(pooled, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, synchrony: Tensor) -> Tensor:
        given = synchrony.transpose(1, 2)
        means = torch.cat([self.frames(given).mean(2), given.mean(2)], 1)
        seconds = torch.ones_like(given[:, :1]).sum(2) / 100  # the same mean counts for more in a longer log
        return self.verdict(torch.cat([means, means * seconds.clamp(max=6).sqrt()], 1))[:, 0]
