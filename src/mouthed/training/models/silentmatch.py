"""SilentMatch, M²Silent's word classifier: depthwise separable convolutions over a sliding window."""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from mouthed.text.alphabet import PARTS
from mouthed.training.models.config import NetworkConfig, Windows


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Module:
    depthwise = nn.Conv1d(inputs, inputs, kernel | 1, padding=kernel // 2, groups=inputs, bias=False)
    return nn.Sequential(depthwise, nn.Conv1d(inputs, outputs, 1, bias=False), nn.BatchNorm1d(outputs))


class _Block(nn.Module):
    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.main = nn.Sequential(_separable(width, width, kernel), nn.ReLU(), _separable(width, width, kernel))
        self.skip = nn.Sequential(nn.Conv1d(width, width, 1, bias=False), nn.BatchNorm1d(width))
        self.out = nn.Sequential(nn.ReLU(), nn.Dropout(dropout))

    def forward(self, windows: Tensor) -> Tensor:
        return self.out(self.main(windows) + self.skip(windows))


class SilentMatch(nn.Module):
    """Its classes are a blank, any other word, and each word of the alphabet."""

    def __init__(self, config: NetworkConfig, frame_shape: tuple[int, ...], units: tuple[int, int]) -> None:
        super().__init__()
        windows = cast(Windows, config.windows)
        self.windows, self.letters, self.upsample = windows, units[0], config.upsample
        blocks = (_Block(config.width, config.kernel, config.dropout) for _ in range(windows.blocks))
        self.layers = nn.Sequential(_separable(math.prod(frame_shape), config.width, config.kernel), nn.ReLU(), *blocks)
        self.words = nn.Linear(config.width, 1 + (units[1] - 1) // PARTS)

    def centres(self, features: Tensor) -> Tensor:
        """Return the frame at the middle of each window."""
        frames = torch.arange(features.shape[1], device=features.device)
        count = (frames[-1] / self.windows.hop_frames).long() + 1
        return (frames[:count] * self.windows.hop_frames).long()

    def embed(self, features: Tensor) -> Tensor:
        """Return [B, windows, width] of features [B, T, ...]."""
        size = self.windows.frames
        padded = functional.pad(features.flatten(2), (0, 0, size // 2, size // 2))
        windows = padded[:, self.centres(features)[:, None] + torch.arange(size, device=features.device)]
        pooled = self.layers(windows.flatten(0, 1).transpose(1, 2)).mean(2)
        return pooled.reshape(features.shape[0], -1, self.words.in_features)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return log-probabilities and embeddings per frame: each frame repeats its window, and letters are uniform."""
        frames = torch.arange(features.shape[1], device=features.device)
        embeddings = self.embed(features)[:, (frames / self.windows.hop_frames).long()]
        words = self.words(embeddings).log_softmax(-1)
        parts = torch.stack([words[..., 1:] - math.log(PARTS)] * PARTS, -1).flatten(2)
        letters = torch.zeros_like(words[..., :1]).repeat(1, 1, self.letters) - math.log(self.letters)
        log_probs = torch.cat([letters, words[..., :1], parts], -1)
        return torch.stack([log_probs] * self.upsample, 2).flatten(1, 2), embeddings
