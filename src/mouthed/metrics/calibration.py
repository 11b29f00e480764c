"""How far confidence can be trusted: calibration, error against coverage, and false answers where nobody spoke."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.error_rates import Outcome, estimate

_BINS = 10
_THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class CoveragePoint:
    """What `--threshold` would give: one point of a risk-coverage curve."""

    threshold: float
    coverage: float  # the share of the spoken recordings that get words
    error: float | None  # the share of all answers that are not wholly right, if there are any


def calibration_error(outcomes: Sequence[Outcome]) -> float:
    """Return the expected calibration error (ECE) of the answers, over ten bins that are weighted by their size."""
    if not (answers := [(outcome.confidence, outcome.right) for outcome in outcomes if outcome.read]):
        return 0.0
    confidence, right = np.array(answers).T
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(answers))


def error_against_coverage(outcomes: Sequence[Outcome]) -> list[CoveragePoint]:
    spoken, answers = sum(bool(each.said) for each in outcomes), [each for each in outcomes if each.read]

    def at(threshold: float) -> CoveragePoint:
        kept = [answer for answer in answers if answer.confidence >= threshold]
        error = sum(not answer.right for answer in kept) / len(kept) if kept else None
        return CoveragePoint(threshold, sum(bool(answer.said) for answer in kept) / spoken, error)

    return list(map(at, _THRESHOLDS)) if spoken else []


def false_answers(outcomes: Sequence[Outcome]) -> Estimate | None:
    """Return the share of the readable recordings with empty text that got words, if there are any."""
    negatives = [outcome for outcome in outcomes if not outcome.said and outcome.failure is None]
    return estimate(negatives, [(bool(outcome.read), 1) for outcome in negatives]) if negatives else None
