"""From an attack's scores to a verdict: it leaks, no leak was found, or there are too few to tell."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv

from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.detection import Detection

Outcome = Literal["leaks", "no leak found", "too few to tell"]
LEAKS: Outcome = "leaks"
NOT_FOUND: Outcome = "no leak found"
TOO_FEW: Outcome = "too few to tell"

LEAST_UNITS = 5  # on each side
SMALL_AUC = 0.7  # an attack that is not known to be weaker than this has ruled nothing out
_Z = 1.96


@dataclass(frozen=True)
class Verdict:
    attack: str
    outcome: Outcome
    evidence: str  # a sentence or two, with counts and intervals

    def __str__(self) -> str:
        return f"{self.attack}: {self.outcome.upper()}. {self.evidence}"


@dataclass(frozen=True)
class AttackResult:
    auc: Estimate
    tpr_at_1_percent_fpr: Estimate
    positives: int  # trials
    negatives: int
    positive_units: int  # the independent units behind them, which are usually speakers
    negative_units: int
    outcome: Outcome

    @classmethod
    def of(cls, positive: np.ndarray, scores: np.ndarray, *units: np.ndarray) -> Self:
        """Score trials [N] of both kinds. `units` names each trial's speaker, or for pairs both of them.

        A bootstrap of a few units that happen to be separated has no width, so intervals also cover analytic ones.
        """
        found = Detection.of(positive, scores, *units)
        counts = [len(np.unique(np.concatenate([each[side] for each in units]))) for side in (positive, ~positive)]
        auc = found.auc.covering(*score_interval(found.auc.value, *counts))
        tpr = found.tpr_at_1_percent_fpr.covering(*_binomial_interval(found.tpr_at_1_percent_fpr.value, counts[0]))
        outcome = LEAKS if auc.low > 0.5 else NOT_FOUND if auc.high < SMALL_AUC else TOO_FEW
        trials = int(positive.sum()), int((~positive).sum())
        return cls(auc, tpr, *trials, counts[0], counts[1], outcome if min(counts) >= LEAST_UNITS else TOO_FEW)

    def evidence(self, positives: str, negatives: str) -> str:
        counted = f"{self.positives:,} {positives} against {self.negatives:,} {negatives}"
        if (fewest := min(self.positive_units, self.negative_units)) < LEAST_UNITS:
            return f"{counted} rest on only {fewest} independent speakers or takes, and {LEAST_UNITS} are needed."
        return f"{counted}: AUC {interval(self.auc)}, where 0.5 is chance."


def interval(figure: Estimate, digits: int = 2) -> str:
    return f"{figure.value:.{digits}f} ({figure.low:.{digits}f} to {figure.high:.{digits}f})"


def score_interval(auc: float, positives: int, negatives: int) -> tuple[float, float]:
    """Return the AUCs from which this one is at most 1.96 standard errors away (Newcombe, 2006, method 5)."""

    def excess(true: float) -> float:
        shape = 1 + ((positives + negatives) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return abs(auc - true) - _Z * math.sqrt(true * (1 - true) * shape / (positives * negatives))

    inner = min(max(auc, 1e-9), 1 - 1e-9)
    return brentq(excess, 0, inner) if auc > 0 else 0.0, brentq(excess, inner, 1) if auc < 1 else 1.0


def _binomial_interval(share: float, count: int) -> tuple[float, float]:
    hits = share * count
    low = betaincinv(hits, count - hits + 1, 0.025) if hits else 0.0
    return low, betaincinv(hits + 1, count - hits, 0.975) if hits < count else 1.0
