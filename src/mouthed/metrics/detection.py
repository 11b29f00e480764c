"""Detection metrics, with bootstrap intervals that resample whole speakers.

`Detection` has the ROC figures of the privacy attacks: AUC, and TPR at a low FPR. `Trials` has those of speaker
verification: the DET curve, the equal error rate (EER) and the minimum detection cost (minDCF).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from mouthed.metrics.bootstrap import Estimate, rate

LOW_FPR = 0.01
_RESAMPLES = 300
_GENUINE_PRIOR = 0.01  # of the detection cost, with both errors costing 1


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
            _auc_and_tpr(positive, ranks, counts[first] * np.where(first == last, 1, counts[last])) for counts in draws
        ]
        values, (lows, highs) = (
            _auc_and_tpr(positive, ranks, np.ones(len(ranks))),
            np.nanquantile(resampled, [0.025, 0.975], 0),
        )
        return cls(*(Estimate(*map(float, figures)) for figures in zip(values, lows, highs, strict=True)))


def _auc_and_tpr(positive: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    hits, alarms = (np.r_[0, np.bincount(ranks, weights * kind).cumsum()] for kind in (positive, ~positive))
    if not (hits[-1] and alarms[-1]):
        return np.nan, np.nan
    tpr, fpr = hits / hits[-1], alarms / alarms[-1]
    return float(np.trapezoid(tpr, fpr)), tpr[fpr <= LOW_FPR].max()


@dataclass(frozen=True)
class Trials:
    """Arrays [N]. A trial is one log against one claimed person. A log that could not be scored has minus infinity."""

    scores: np.ndarray
    claimed: np.ndarray
    actual: np.ndarray

    @classmethod
    def of_table(cls, scores: np.ndarray, enrolled: Sequence[str], speakers: Sequence[str]) -> Self:
        """Take scores [logs, enrolled], and who spoke each log."""
        return cls(scores.ravel(), np.tile(enrolled, len(speakers)), np.repeat(speakers, len(enrolled)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*((p.scores, p.claimed, p.actual) for p in parts), strict=True)))

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(self.scores[chosen], self.claimed[chosen], self.actual[chosen])

    @cached_property
    def genuine(self) -> np.ndarray:
        return self.claimed == self.actual

    @property
    def pairs(self) -> int:
        """The number of distinct (victim, impostor) pairs: the effective sample size of the false accept rate."""
        return np.unique(self._people[1][:, ~self.genuine], axis=1).shape[1]

    def curve(self, weights: np.ndarray | float = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return falling thresholds, and the rates of false accepts and false rejects among scores above each."""
        values, ranks = self._ranks
        counts = [np.bincount(ranks, weights * kind, len(values)).cumsum() for kind in (~self.genuine, self.genuine)]
        false, true = (np.r_[0, count[:-1]] / (count[-1] or np.nan) for count in counts)
        return values, false, 1 - true

    def eer(self, weights: np.ndarray | float = 1) -> float:
        """Return the equal error rate, interpolated linearly between neighbouring thresholds."""
        _, accepts, rejects = self.curve(weights)
        accepts, rejects = np.r_[accepts, 1], np.r_[rejects, 0]
        return float(np.interp(0, accepts - rejects, accepts)) if np.isfinite(accepts + rejects).all() else np.nan

    def min_dcf(self, weights: np.ndarray | float = 1) -> float:
        """Return the minimum detection cost (minDCF), normalised by the cost of rejecting everyone."""
        _, accepts, rejects = self.curve(weights)
        return float(np.min(rejects + accepts * (1 - _GENUINE_PRIOR) / _GENUINE_PRIOR))

    def thresholds(self, rates: Sequence[float], confidence: float) -> np.ndarray:
        """Return thresholds that keep to each false accept rate in the share `confidence` of bootstrap samples."""
        order = np.flatnonzero(~self.genuine)
        order = order[np.argsort(-self.scores[order])]
        count, people = self._people
        sizes = np.bincount(np.ravel_multi_index(people[:, order], (count, count)), minlength=count**2)
        top = order[: int(3 * max(rates) * len(order)) + 200]  # no sample needs to look further down
        (claimed, actual), found = people[:, top], []
        for drawn in self._draws():
            allowed = np.multiply(rates, drawn @ sizes.reshape(count, count) @ drawn)
            passed = np.searchsorted(np.cumsum(drawn[claimed] * drawn[actual]), allowed, "right")
            found.append(self.scores[top[np.minimum(passed, len(top) - 1)]])
        return np.sort(found, axis=0)[math.ceil(confidence * (len(found) - 1))]

    def share(self, hits: np.ndarray, among: np.ndarray) -> Estimate:
        """Return the share of `hits` among some trials.

        A bootstrap cannot draw an error that it has not seen, so the interval also covers the binomial one, in which a
        pair of impostor and victim counts once.
        """
        count, (claimed, actual) = self._people
        units = np.where(self.genuine, -1 - np.arange(len(hits)), claimed * count + actual)[among]
        found = self.estimate(partial(weighted_share, hits, among))
        return _covering_binomial(found, len(np.unique(units)))

    def eer_estimate(self) -> Estimate:
        return _covering_binomial(self.estimate(self.eer), int(self.genuine.sum()))

    def estimate(self, figure: Callable[[np.ndarray], float]) -> Estimate:
        """Return a figure of weighted trials with its 95% interval. For a paired gap, let it return the difference."""
        low, high = np.nanquantile([figure(weights) for weights in self.resamples()], [0.025, 0.975])
        return Estimate(float(figure(np.ones(len(self.scores)))), float(low), float(high))

    def resamples(self) -> Iterator[np.ndarray]:
        """Yield the weight of each trial [N] in each bootstrap sample of the speakers."""
        claimed, actual = self._people[1]
        for drawn in self._draws():
            yield drawn[claimed] * np.where(self.genuine, 1, drawn[actual])

    def _draws(self) -> np.ndarray:
        count = self._people[0]
        return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)

    @cached_property
    def _people(self) -> tuple[int, np.ndarray]:
        names, numbers = np.unique(np.r_[self.claimed, self.actual], return_inverse=True)
        return len(names), numbers.reshape(2, -1)

    @cached_property
    def _ranks(self) -> tuple[np.ndarray, np.ndarray]:
        values, ranks = np.unique(-self.scores, return_inverse=True)
        return -values, ranks


def _covering_binomial(found: Estimate, trials: int) -> Estimate:
    if not trials or np.isnan(found.value):
        return found
    exact = rate((np.arange(trials) < round(found.value * trials)).astype(int), np.ones(trials, int))
    return found.covering(exact.low, exact.high)


def weighted_share(hits: np.ndarray, among: np.ndarray, weights: np.ndarray) -> float:
    return (weights * hits)[among].sum() / (weights[among].sum() or np.nan)
