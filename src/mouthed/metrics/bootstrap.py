"""Bootstrap intervals for rates that are a ratio of sums."""

from dataclasses import dataclass

import numpy as np

_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


def ratio(errors: np.ndarray, totals: np.ndarray) -> Estimate:
    """Return sum(errors) / sum(totals) with its 95% percentile interval, from resampling the recordings [N].

    For the paired gap between two systems, pass the differences of their errors.
    """
    kinds, counts = np.unique(np.stack([errors, totals], 1), axis=0, return_counts=True)
    # Recordings with the same counts are interchangeable, so the time does not grow with their number.
    sums = np.random.default_rng(0).multinomial(len(errors), counts / len(errors), _RESAMPLES) @ kinds
    low, high = np.quantile(sums[:, 0] / np.maximum(sums[:, 1], 1), [0.025, 0.975])
    return Estimate(float(errors.sum() / max(totals.sum(), 1)), float(low), float(high))
