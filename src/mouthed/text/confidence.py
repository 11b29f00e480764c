"""Confidence estimation: the probability that a whole sentence is right, by logistic regression (Platt scaling)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mouthed.text.transcript import MAX_ALTERNATIVES, Alternative

type Calibration = Sequence[float]
"""A weight for each value of `Evidence`, and then a bias."""

# Fitted to real and simulated validation sentences, of known people and of strangers, under four models.
DEFAULT_CALIBRATION = (0.55, 0.6, 1.5, 0.5)
_PRIOR_SPREAD = np.array([0.15, 0.25, 0.5, 1.0])  # how far validation data is expected to move each
_TEMPERATURE = 5.0  # neighbouring frames repeat their evidence, so a path's score overstates it
_UNSEEN_RIVAL = 25.0  # how far behind a rival is taken to be that the search dropped
_NEWTON_STEPS = 20


class Evidence(NamedTuple):
    """Each is a logarithm."""

    margin: float  # the odds of the best sentence against its rivals in the language
    fit: float  # the odds that the product of its words' probabilities gives
    explained: float  # the share that it reaches of what an unconstrained path gains over silence

    @classmethod
    def of(cls, deficits: Sequence[float], word_probabilities: Sequence[float], explained: float = 1.0) -> Evidence:
        """`deficits` say how far each rival's score is behind the best."""
        margin = -np.logaddexp.reduce(-np.array([*deficits, _UNSEEN_RIVAL]) / _TEMPERATURE)
        product = np.prod(word_probabilities)
        return cls(
            float(margin), float(np.log((product + 1e-4) / (1.001 - product))), float(np.log(max(explained, 0.05)))
        )

    def confidence(self, calibration: Calibration) -> float:
        return round(float(_sigmoid(np.dot(calibration, [*self, 1]))), 3)


def alternatives(rivals: Sequence[tuple[str, float]], confidence: float) -> tuple[Alternative, ...]:
    """Share what the best answer leaves among its rivals (text, deficit), the nearest first. None gets more than it."""
    odds = np.exp(-np.array([deficit for _, deficit in rivals]) / _TEMPERATURE)
    shares = odds * min(confidence, (1 - confidence) / (odds.sum() + 1e-30))
    each = zip(rivals[:MAX_ALTERNATIVES], shares.round(3).tolist(), strict=False)
    return tuple(Alternative(text, share) for (text, _), share in each)


def fit_calibration(validation: Sequence[Sequence[float]]) -> list[float] | None:
    """Take (word errors, words, *evidence) of each recording. Those without evidence had no answer to judge.

    The default is the mean of a Gaussian prior, so that a few recordings can correct it without overfitting.
    """
    if not (answered := [row for row in validation if any(row[2:])]):
        return None
    errors, _, *evidence = np.array(answered).T
    inputs, weights = np.column_stack([*evidence, np.ones(len(errors))]), np.array(DEFAULT_CALIBRATION)
    for _ in range(_NEWTON_STEPS):
        chances = _sigmoid(inputs @ weights)
        gradient = inputs.T @ (chances - (errors == 0)) + (weights - DEFAULT_CALIBRATION) / _PRIOR_SPREAD**2
        curvature = inputs.T * np.maximum(chances * (1 - chances), 0.05) @ inputs + np.diag(_PRIOR_SPREAD**-2)
        weights -= np.linalg.solve(curvature, gradient)
    return weights.round(4).tolist()


def _sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
