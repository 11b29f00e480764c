"""Scoring back ends: cosine similarity, and SAFARI's vote. Each makes a template, and scores logs against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

_HIDDEN = 32
_STEPS = 100


@dataclass(frozen=True)
class Embedded:
    """One log's speaker embeddings."""

    vectors: np.ndarray  # [K, D] of unit length
    margin: float = 0.0  # subtracted from its scores: speakers are more alike at a low sampling rate


class Scorer(Protocol):
    def enroll(self, logs: Sequence[Embedded]) -> np.ndarray:
        """Return a template."""

    def score(self, template: np.ndarray, log: Embedded) -> float: ...


class CosineScorer:
    """The template is the mean direction of a person's embeddings."""

    def enroll(self, logs: Sequence[Embedded]) -> np.ndarray:
        total = _vectors(logs).sum(0)
        return total / np.linalg.norm(total)

    def score(self, template: np.ndarray, log: Embedded) -> float:
        return float(log.vectors[0] @ template) - log.margin


@dataclass(frozen=True)
class VoteScorer:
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

    def score(self, template: np.ndarray, log: Embedded) -> float:
        """The share of the visemes that vote for the person. Their confidence only breaks ties."""
        layers = template.reshape(-1, _HIDDEN)
        odds = np.maximum(_with_bias(log.vectors) @ layers[:-1], 0) @ layers[-1]
        return float(np.mean(odds > 0) + 0.01 * expit(odds).mean()) - log.margin


def scorer_for(anchors: Sequence[Sequence[float]] | np.ndarray) -> Scorer:
    return VoteScorer(np.asarray(anchors, np.float32)) if len(anchors) else CosineScorer()


def _vectors(logs: Sequence[Embedded]) -> np.ndarray:
    return np.concatenate([log.vectors for log in logs])


def _with_bias(embeddings: np.ndarray) -> np.ndarray:
    return np.c_[embeddings, np.ones(len(embeddings))]
