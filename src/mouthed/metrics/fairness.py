"""Fairness between groups of speakers: Welch's t-test, and equal opportunity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mouthed.metrics.error_rates import Outcome, sum_by_speaker

MAX_GROUPS = 30  # in a column whose pairs are tested
SIGNIFICANCE = 0.05
Groups = Mapping[str, Mapping[str, Sequence[Outcome]]]
"""By column, and then by value."""


@dataclass(frozen=True)
class Comparison:
    """Welch's test of two groups, on each speaker's WER."""

    column: str
    groups: tuple[str, str]
    speakers: tuple[int, int]
    gap: float  # between their means, the first less the second
    p: float
    p_adjusted: float = 1.0  # by Benjamini and Hochberg, over the tests of all columns
    significant: bool = False


def compare(groups: Groups) -> list[Comparison]:
    """Test each pair of groups that have two speakers or more."""
    found = []
    for column, values in groups.items():
        wers = {value: each for value, outcomes in values.items() if len(each := _speakers_wers(outcomes)) > 1}
        for one, other in combinations(wers if len(wers) <= MAX_GROUPS else (), 2):
            ours, theirs = wers[one], wers[other]
            if np.ptp(ours) or np.ptp(theirs):  # without any spread there is nothing to judge a gap by
                gap = float(ours.mean() - theirs.mean())
                found.append(Comparison(column, (one, other), (len(ours), len(theirs)), gap, _welch(ours, theirs)))
    if not found:
        return []
    from scipy.stats import false_discovery_control

    adjusted = false_discovery_control([each.p for each in found]).tolist()
    return [replace(each, p_adjusted=p, significant=p < SIGNIFICANCE) for each, p in zip(found, adjusted, strict=True)]


def _speakers_wers(outcomes: Sequence[Outcome]) -> np.ndarray:
    spoken = [outcome for outcome in outcomes if outcome.said]
    errors, words = sum_by_speaker(spoken, np.array([o.counts[0] for o in spoken], int).reshape(-1, 2)).T
    return errors / words


def _welch(ours: np.ndarray, theirs: np.ndarray) -> float:
    from scipy.stats import ttest_ind_from_stats

    moments = (moment for each in (ours, theirs) for moment in (each.mean(), each.std(ddof=1), len(each)))
    return float(ttest_ind_from_stats(*moments, equal_var=False).pvalue)


def true_positive_rate(outcomes: Sequence[Outcome], commands: Sequence[str] = ()) -> float | None:
    """Return the share of positives read exactly right: listed commands, or without a list, all spoken utterances."""
    listed = set(commands)
    positives = [o.right for o in outcomes if (" ".join(o.said) in listed if listed else o.said)]
    return sum(positives) / len(positives) if positives else None
