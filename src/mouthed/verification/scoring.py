"""Scoring back ends: cosine similarity with adaptive score normalisation, and SAFARI's vote."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

_NEAREST_SHARE, _MIN_NEAREST = 0.1, 10  # of the cohort
_HIDDEN = 32
_STEPS = 100


@dataclass(frozen=True)
class Embedded:
    """One log's speaker embeddings."""

    vectors: np.ndarray  # [K, D] of unit length
    margin: float = 0.0  # subtracted from its scores: speakers are more alike at a low sampling rate

    def __add__(self, other: Self) -> Self:
        """Combine the evidence of two logs."""
        return type(self)(np.r_[self.vectors, other.vectors], max(self.margin, other.margin))

    @property
    def direction(self) -> np.ndarray:
        total = self.vectors.sum(0)
        return total / np.linalg.norm(total)


class Scorer(ABC):
    @abstractmethod
    def enroll(self, logs: Sequence[Embedded]) -> np.ndarray:
        """Return a template."""

    @abstractmethod
    def table(self, templates: Sequence[np.ndarray], logs: Sequence[Embedded]) -> np.ndarray:
        """Return the scores [logs, templates]."""

    def score(self, template: np.ndarray, log: Embedded) -> float:
        return float(self.table([template], [log])[0, 0])


@dataclass
class CosineScorer(Scorer):
    """The template is the mean direction of a person's embeddings.

    With a cohort of other people's embeddings, a cosine is standardised by the template's highest cosines with the
    cohort, and by the log's, and the two results are averaged (AS-norm). A common voice then has to come closer than
    a rare one.
    """

    cohort: np.ndarray | None = None  # [N, D]

    def enroll(self, logs: Sequence[Embedded]) -> np.ndarray:
        return Embedded(_vectors(logs)).direction

    def table(self, templates: Sequence[np.ndarray], logs: Sequence[Embedded]) -> np.ndarray:
        both = np.array([*(log.direction for log in logs), *templates])
        tried, enrolled = slice(len(logs)), slice(len(logs), None)
        scores = both[tried] @ both[enrolled].T
        if self.cohort is not None:
            count = min(max(round(_NEAREST_SHARE * len(self.cohort)), _MIN_NEAREST), len(self.cohort))
            nearest = np.partition([self.cohort @ one for one in both], -count)[:, -count:]
            mean, spread = nearest.mean(1), nearest.std(1) + 1e-6
            scores = ((scores - mean[enrolled]) / spread[enrolled] + ((scores.T - mean[tried]) / spread[tried]).T) / 2
        return scores - _margins(logs)


@dataclass
class VoteScorer(Scorer):
    """SAFARI's scorer. The template is a two-layer MLP that tells a person's visemes from those of anchor users."""

    anchors: np.ndarray  # [A, D]

    def enroll(self, logs: Sequence[Embedded]) -> np.ndarray:
        own = _vectors(logs)
        inputs, wanted = _with_bias(np.r_[own, self.anchors]), np.arange(len(own) + len(self.anchors)) < len(own)
        balance = np.where(wanted, 1 / len(own), 1 / len(self.anchors))
        # One array holds both layers: the first one's weights, and the second one's as a last row.
        layers = np.random.default_rng(0).normal(0, 0.1, (inputs.shape[1] + 1, _HIDDEN))
        speed = np.zeros_like(layers)
        for _ in range(_STEPS):
            hidden = np.maximum(inputs @ layers[:-1], 0)
            error = balance * (expit(hidden @ layers[-1]) - wanted)
            gradient = np.r_[inputs.T @ (np.outer(error, layers[-1]) * (hidden > 0)), [error @ hidden]]
            speed = 0.9 * speed + gradient + 0.001 * layers
            layers -= 0.3 * speed
        return layers.ravel().astype(np.float32)

    def table(self, templates: Sequence[np.ndarray], logs: Sequence[Embedded]) -> np.ndarray:
        return np.array([[_votes(template, log) for template in templates] for log in logs]) - _margins(logs)


def scorer_for(anchors: Sequence[Sequence[float]] | np.ndarray, cohort: np.ndarray | None = None) -> Scorer:
    return VoteScorer(np.asarray(anchors, np.float32)) if len(anchors) else CosineScorer(cohort)


def _votes(template: np.ndarray, log: Embedded) -> float:
    """The share of the visemes that vote for the person. Their confidence only breaks ties."""
    layers = template.reshape(-1, _HIDDEN)
    odds = np.maximum(_with_bias(log.vectors) @ layers[:-1], 0) @ layers[-1]
    return float(np.mean(odds > 0) + 0.01 * expit(odds).mean())


def _margins(logs: Sequence[Embedded]) -> np.ndarray:
    return np.array([[log.margin] for log in logs])


def _vectors(logs: Sequence[Embedded]) -> np.ndarray:
    return np.concatenate([log.vectors for log in logs])


def _with_bias(embeddings: np.ndarray) -> np.ndarray:
    return np.c_[embeddings, np.ones(len(embeddings))]
