"""Local differential privacy: the analytic Gaussian mechanism for an utterance, randomised response for a command."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from mouthed.privacy.entropy import uniform


@dataclass(frozen=True)
class GaussianMechanism:
    """The analytic Gaussian mechanism (Balle and Wang, 2018), on one utterance that is clipped to an L2 norm.

    Neighbours are any two utterances of one length. Both may lie on the clipping sphere, so the sensitivity is twice
    the norm.
    """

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
        """The Gaussian channel's capacity: an upper bound on the bits that a release of any length reveals."""
        return (self.clip_norm / self.sigma) ** 2 / (2 * math.log(2))


def separation_for(epsilon: float, delta: float) -> float:
    """Return the ratio of sensitivity to sigma at which the Gaussian mechanism gives exactly this guarantee."""
    return float(brentq(lambda separation: _delta(epsilon, separation) - delta, 1e-12, 20 + 2 * math.sqrt(epsilon)))


def _delta(epsilon: float, separation: float) -> float:
    shift = epsilon / separation
    return float(ndtr(separation / 2 - shift) - math.exp(min(epsilon + log_ndtr(-separation / 2 - shift), 0)))


@dataclass(frozen=True)
class RandomizedResponse:
    """k-ary randomised response over a list of commands. Neighbours are any two of the commands."""

    epsilon: float
    choices: int

    @property
    def kept(self) -> float:
        """The chance of giving the true choice."""
        return 1 / (1 + (self.choices - 1) * math.exp(-self.epsilon))

    @property
    def swapped(self) -> float:
        """The chance of giving each of the others."""
        return self.kept * math.exp(-self.epsilon)

    def respond(self, truth: np.ndarray) -> np.ndarray:
        other = (truth + 1 + (uniform(len(truth)) * (self.choices - 1)).astype(int)) % self.choices
        return np.where(uniform(len(truth)) < self.kept, truth, other)

    def unbiased(self, responses: np.ndarray) -> np.ndarray:
        """Return rows [N, choices] whose expected values are the one-hot true choices."""
        return (np.eye(self.choices)[responses] - self.swapped) / (self.kept - self.swapped)
