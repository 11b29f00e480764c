"""Confidence estimation: the probability that a whole sentence is right, by logistic regression (Platt scaling)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mouthed.text.transcript import MAX_ALTERNATIVES, Alternative

_PRIOR_SPREAD = np.array([0.15, 0.25, 0.5, 1.0])  # how far validation data is expected to move each weight
_SHARE_OF_WEAKEST, _HIGHEST_WORD_MARGIN = 0.35, 35.0
_TEMPERATURE = 5.0  # neighbouring frames repeat their evidence, so a path's score overstates it
_UNSEEN_RIVAL = 25.0  # how far behind a rival is taken to be that the search dropped
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Calibration:
    """The defaults were fitted to real and simulated sentences, of known people and of strangers, under four models."""

    weights: tuple[float, ...] = (0.55, 0.6, 1.5, 0.5)  # for each value of `Evidence`, and then a bias
    word_margin: float = 12.0  # by which each word of a sentence must beat silence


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
        return round(float(_sigmoid(np.dot(calibration.weights, [*self, 1]))), 3)


def alternatives(rivals: Sequence[tuple[str, float]], confidence: float) -> tuple[Alternative, ...]:
    """Share what the best answer leaves among its rivals (text, deficit), the nearest first. None gets more than it."""
    odds = np.exp(-np.array([deficit for _, deficit in rivals]) / _TEMPERATURE)
    shares = odds * min(confidence, (1 - confidence) / (odds.sum() + 1e-30))
    each = zip(rivals[:MAX_ALTERNATIVES], shares.round(3).tolist(), strict=False)
    return tuple(Alternative(text, share) for (text, _), share in each)


def fit_calibration(validation: Sequence[Sequence[float]]) -> Calibration | None:
    """Take (word errors, words, word margin, *evidence) of each recording. One without an answer has zeros for those.

    Movement that passes for speech does so narrowly, so a model that is sure of its own speakers may ask for more.
    """
    if not (answered := [row for row in validation if any(row[2:])]):
        return None
    (errors, words, margins, *evidence), default = np.array(answered).T, Calibration()
    weakest = np.quantile(margins[words > 0], 0.05) if words.any() else 0
    margin = np.clip(_SHARE_OF_WEAKEST * weakest, default.word_margin, _HIGHEST_WORD_MARGIN)
    weights = _logistic_regression(np.column_stack([*evidence, np.ones(len(errors))]), errors == 0, default.weights)
    return Calibration(tuple(weights.round(4).tolist()), round(float(margin), 1))


def _logistic_regression(inputs: np.ndarray, right: np.ndarray, prior: Sequence[float]) -> np.ndarray:
    """`prior` is the mean of a Gaussian, so that a few recordings can correct it without overfitting."""
    weights = np.array(prior)
    for _ in range(_NEWTON_STEPS):
        chances = _sigmoid(inputs @ weights)
        gradient = inputs.T @ (chances - right) + (weights - prior) / _PRIOR_SPREAD**2
        curvature = inputs.T * np.maximum(chances * (1 - chances), 0.05) @ inputs + np.diag(_PRIOR_SPREAD**-2)
        weights -= np.linalg.solve(curvature, gradient)
    return weights


def _sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
