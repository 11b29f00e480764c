"""Randomised response over a list of commands. Neighbours are any two of the commands."""

import math
from dataclasses import dataclass

import numpy as np

from mouthed.privacy.entropy import uniform


@dataclass(frozen=True)
class RandomizedResponse:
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
