"""A stem that uses the details of a face only if it is like those that it was trained on.

Details, such as every landmark's motion, tell words apart on a known face and mislead on a stranger's. A Gaussian is
fitted to each group of them, and a group is passed on only while its Mahalanobis distance is as small as in training.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

_RIDGE = 0.002  # features have a variance of about 1
_MARGIN, _QUANTILE = 1.25, 0.95
_FOLDS = 4


class NoveltyGate(nn.Module):
    """Until it is fitted, it passes nothing. In training it passes everything, as augmentation decides then."""

    whitening: Tensor
    threshold: Tensor

    def __init__(self, values: int) -> None:
        super().__init__()
        self.register_buffer("whitening", torch.zeros(values, values))
        self.register_buffer("threshold", torch.zeros(1))

    def forward(self, details: Tensor) -> Tensor:
        if self.training:
            return details
        distance = (details @ self.whitening).square().mean((1, 2), keepdim=True)
        return details * (distance < self.threshold * details.square().mean((1, 2), keepdim=True))

    def fit(self, recordings: Sequence[np.ndarray]) -> None:
        """The threshold comes from cross-validation, since a Gaussian flatters the recordings that it was fitted to."""
        moments = [each.T @ each / np.square(each).mean() / len(each) for each in recordings if each.any()]
        self.threshold.zero_()
        if len(moments) < 2 * _FOLDS:
            return
        distances = []
        for fold in range(_FOLDS):
            whitening = _whitening([each for at, each in enumerate(moments) if at % _FOLDS != fold])
            precision = whitening @ whitening.T
            distances += [(each * precision).sum() / len(each) for each in moments[fold::_FOLDS]]
        self.whitening.copy_(torch.from_numpy(_whitening(moments)))
        self.threshold.fill_(_MARGIN * float(np.quantile(distances, _QUANTILE)))


def _whitening(moments: Sequence[np.ndarray]) -> np.ndarray:
    variances, axes = np.linalg.eigh(sum(moments) / len(moments))
    return axes / np.sqrt(variances.clip(0) + _RIDGE)


class FamiliarityStem(nn.Module):
    """Frames [B, T, values] to [B, T, width]. The last values are the groups of details, of the given sizes."""

    def __init__(self, values: int, details: Sequence[int], width: int) -> None:
        super().__init__()
        self.sizes = [values - sum(details), *details]
        self.gates = nn.ModuleList(map(NoveltyGate, details))
        self.general, self.details = nn.Linear(self.sizes[0], width), nn.Linear(sum(details), width, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        general, *groups = frames.split(self.sizes, -1)
        passed = [gate(group) for gate, group in zip(self.gates, groups, strict=True)]
        return self.general(general) + self.details(torch.cat(passed, -1))

    def fit(self, recordings: Sequence[np.ndarray]) -> None:
        """This keeps statistics of the recordings, so private training must not call it."""
        edges = np.cumsum(self.sizes)
        for gate, first, last in zip(self.gates, edges, edges[1:], strict=False):
            cast(NoveltyGate, gate).fit([each[:, first:last].astype(np.float32) for each in recordings])
