"""The default speaker embedding, in the style of x-vectors: 1D convolutions, statistics pooling and whitening."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_MIN_SHRINKAGE = 0.02


class Voiceprint(nn.Module):
    def __init__(self, channels: int, width: int, layers: int, features: int, embedding: int | None) -> None:
        super().__init__()
        stack: list[nn.Module] = []
        for inputs, kernel in [(channels, 3)] + [(width, 1)] * (layers - 1):
            stack += [nn.Conv1d(inputs, width, kernel, padding=kernel // 2), nn.ReLU(), nn.BatchNorm1d(width)]
        self.frames = nn.Sequential(*stack, nn.Conv1d(width, features, 1), nn.ReLU())
        self.whiten = nn.Linear(2 * features, min(embedding or 2 * features, 2 * features)).requires_grad_(False)

    def pooled(self, harmonics: Tensor) -> Tensor:
        """From [B, T, channels] to the mean and the deviation of each feature."""
        frames = self.frames(harmonics.transpose(1, 2))
        mean = frames.mean(2)
        return torch.cat([mean, ((frames * frames).mean(2) - mean * mean).clamp(min=0).add(1e-4).sqrt()], 1)

    def forward(self, harmonics: Tensor) -> Tensor:
        return functional.normalize(self.whiten(self.pooled(harmonics)))

    def fit_whitening(self, pooled: Tensor, speakers: Tensor) -> None:
        """Fit within-class covariance normalisation (WCCN): scale down the directions in which one speaker varies.

        With few speakers, this generalises to new ones better than the layer that the loss trains. The
        principal components of the result are kept.
        """
        mean, scale = pooled.mean(0), pooled.std(0) + 0.05 * pooled.std(0).mean()
        scaled = ((pooled - mean) / scale).double()
        sums = torch.zeros(int(speakers.max()) + 1, scaled.shape[1], dtype=scaled.dtype).index_add(0, speakers, scaled)
        within = scaled - sums[speakers] / speakers.bincount()[speakers, None]
        spread, axes = torch.linalg.eigh(within.T @ within / len(within))
        shrinkage = max(_MIN_SHRINKAGE, 0.1 * len(spread) / len(within))  # more where the logs are few
        whitening = axes / (spread + shrinkage * spread.mean()).sqrt()
        principal = torch.linalg.eigh(torch.cov((scaled @ whitening).T))[1][:, -self.whiten.out_features :]
        weight = (whitening @ principal).T.float() / scale
        self.whiten.load_state_dict({"weight": weight, "bias": -weight @ mean})


class AdditiveMarginSoftmax(nn.Module):
    """Additive-margin softmax (AM-Softmax) over cosines. It is used in training only."""

    def __init__(self, inputs: int, classes: int, margin: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.BatchNorm1d(inputs), nn.Linear(inputs, 96), nn.BatchNorm1d(96, affine=False))
        self.centres, self.margin = nn.Parameter(0.1 * torch.randn(classes, 96)), margin

    def forward(self, pooled: Tensor, labels: Tensor) -> Tensor:
        cosines = functional.normalize(self.project(pooled)) @ functional.normalize(self.centres).T
        margins = torch.zeros_like(cosines).scatter_(1, labels[:, None], self.margin)
        return functional.cross_entropy(20 * (cosines - margins), labels)


class Ensemble(nn.Module):
    """Joins unit embeddings, so that the cosine of two is the mean of the members' cosines."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([member(features) for member in self.members], 1) / len(self.members) ** 0.5
