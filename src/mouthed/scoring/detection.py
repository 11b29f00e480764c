"""How well scores tell two classes apart, with intervals that resample whole speakers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.scoring.intervals import Estimate

_RESAMPLES = 300
LOW_FPR = 0.01


@dataclass(frozen=True)
class Detection:
    auc: Estimate
    tpr_at_1_percent_fpr: Estimate

    @classmethod
    def of(cls, positive: np.ndarray, scores: np.ndarray, *speakers: np.ndarray) -> Self:
        """Score trials [N]. `speakers` names each trial's speaker, or for pairs both of them."""
        _, ranks = np.unique(-scores, return_inverse=True)
        names, owners = np.unique(np.concatenate(speakers), return_inverse=True)
        first, last = owners.reshape(len(speakers), -1)[[0, -1]]
        draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
        resampled = [
            _rates(positive, ranks, counts[first] * np.where(first == last, 1, counts[last])) for counts in draws
        ]
        values, (lows, highs) = (
            _rates(positive, ranks, np.ones(len(ranks))),
            np.nanquantile(resampled, [0.025, 0.975], 0),
        )
        return cls(*(Estimate(*map(float, figures)) for figures in zip(values, lows, highs, strict=True)))


def _rates(positive: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    hits, alarms = (np.r_[0, np.bincount(ranks, weights * kind).cumsum()] for kind in (positive, ~positive))
    if not (hits[-1] and alarms[-1]):
        return np.nan, np.nan
    tpr, fpr = hits / hits[-1], alarms / alarms[-1]
    return float(np.trapezoid(tpr, fpr)), tpr[fpr <= LOW_FPR].max()
