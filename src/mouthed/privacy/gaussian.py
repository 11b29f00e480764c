"""The analytic Gaussian mechanism (Balle and Wang, 2018), on one utterance that is clipped to a norm.

Neighbours are any two utterances of one length. Both may lie on the clipping sphere, so the sensitivity is twice
the norm.
"""

import math
from dataclasses import dataclass
from typing import Self

from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr


@dataclass(frozen=True)
class GaussianMechanism:
    clip_norm: float
    sigma: float

    @classmethod
    def calibrated(cls, clip_norm: float, epsilon: float, delta: float) -> Self:
        return cls(clip_norm, 2 * clip_norm / separation_for(epsilon, delta))

    def epsilon(self, delta: float, uses: int = 1) -> float:
        """Return the exact epsilon of releasing one utterance `uses` times."""
        separation = 2 * self.clip_norm / self.sigma * math.sqrt(uses)
        if _delta(0, separation) <= delta:
            return 0.0
        return float(brentq(lambda epsilon: _delta(epsilon, separation) - delta, 0, separation * (separation + 40)))

    @property
    def bits(self) -> float:
        """The most that a release can say about its utterance, however many numbers it has (Shannon)."""
        return (self.clip_norm / self.sigma) ** 2 / (2 * math.log(2))


def separation_for(epsilon: float, delta: float) -> float:
    """Return how many standard deviations apart two Gaussians are that give exactly this guarantee."""
    return float(brentq(lambda separation: _delta(epsilon, separation) - delta, 1e-12, 20 + 2 * math.sqrt(epsilon)))


def _delta(epsilon: float, separation: float) -> float:
    shift = epsilon / separation
    return float(ndtr(separation / 2 - shift) - math.exp(min(epsilon + log_ndtr(-separation / 2 - shift), 0)))
