"""SAFARI's extractor: two reliability-scoring networks, and a spectrogram transformer with 7 heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mouthed.sensors.vibration.spectrogram import BINS, FRAMES, MOVEMENT_BINS

HEADS = 7
EMBEDDING = 64
_PATCH, _STRIDE = 16, 12


class Reliability(nn.Module):
    """Scores each cell of a spectrogram [B, 3, T, F] from 0 to 1, and multiplies it by 1 + that score."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, 3, 1),
            nn.Sigmoid(),
        )

    def forward(self, sizes: Tensor) -> Tensor:
        return sizes + self.score(sizes) * sizes


class SpectrogramTransformer(nn.Module):
    def __init__(self, width: int, layers: int, reliability_width: int) -> None:
        super().__init__()
        self.movement, self.vibration = Reliability(reliability_width), Reliability(reliability_width)
        self.patches = nn.Conv2d(3, width, _PATCH, _STRIDE)
        rows, columns = ((size - _PATCH) // _STRIDE + 1 for size in (FRAMES, BINS))
        self.times, self.bands = (nn.Parameter(0.2 * torch.randn(width, *size)) for size in ((rows, 1), (1, columns)))
        self.layers = nn.Sequential(*(_Layer(width) for _ in range(layers)), nn.LayerNorm(width))
        self.out = nn.Sequential(nn.Linear(width, EMBEDDING), nn.BatchNorm1d(EMBEDDING))

    def pooled(self, visemes: Tensor) -> Tensor:
        """From [B, 3, FRAMES, BINS] to [B, EMBEDDING]."""
        visemes = visemes.contiguous(memory_format=torch.channels_last)
        bands = self.movement(visemes[..., :MOVEMENT_BINS]), self.vibration(visemes[..., MOVEMENT_BINS:])
        tokens = self.patches(torch.cat(bands, 3)) + self.times + self.bands
        return self.out(self.layers(tokens.flatten(2).transpose(1, 2)).mean(1))

    def forward(self, visemes: Tensor) -> Tensor:
        return functional.normalize(self.pooled(visemes))


class Identifier(nn.Module):
    """Two layers that name the speaker. It is used in training only."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.guess = nn.Sequential(nn.Linear(EMBEDDING, 128), nn.ReLU(), nn.Linear(128, classes))

    def forward(self, pooled: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.guess(pooled), labels)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.head_width = width // HEADS

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.project(tokens).reshape(tokens.shape[0], -1, 3, HEADS, self.head_width).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.mix(functional.scaled_dot_product_attention(*heads.unbind()).transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)
