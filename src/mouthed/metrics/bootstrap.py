"""95% intervals for figures that are a ratio of sums: the bootstrap, widened where there is too little to resample."""

from dataclasses import dataclass

import numpy as np

_RESAMPLES = 2000
_TAIL, _Z = 0.025, 1.96


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"

    def covering(self, low: float, high: float) -> Estimate:
        """Return the estimate with an interval that reaches at least this far."""
        return Estimate(self.value, min(self.low, float(low)), max(self.high, float(high)))


def ratio(amounts: np.ndarray, totals: np.ndarray) -> Estimate:
    """Return sum(amounts) / sum(totals), from resampling the units [N]. For counts of errors, use `rate` or `gap`.

    The percentile interval is too narrow for few units, so it is stretched to the width of Student's t.
    """
    from scipy.special import stdtrit

    kinds, counts = np.unique(np.stack([amounts, totals], 1), axis=0, return_counts=True)
    units, value = len(amounts), float(amounts.sum() / max(totals.sum(), 1))
    # Units with the same counts are interchangeable, so the time does not grow with their number.
    sums = np.random.default_rng(0).multinomial(units, counts / units, _RESAMPLES) @ kinds
    reach = np.quantile(sums[:, 0] / np.maximum(sums[:, 1], 1), [_TAIL, 1 - _TAIL]) - value
    stretch = stdtrit(units - 1, 1 - _TAIL) / _Z * np.sqrt(units / (units - 1)) if units > 1 else 1
    return Estimate(value, *(value + stretch * reach).tolist())


def rate(errors: np.ndarray, totals: np.ndarray, speakers: np.ndarray | None = None) -> Estimate:
    """Return the rate of errors in recordings [N]. If `speakers` [N] numbers them from 0, those are resampled too.

    A bootstrap cannot draw what it has not seen, so the interval also covers the exact binomial (Clopper-Pearson) one,
    and the rate at which N recordings could all be right, or all wrong, by chance.
    """
    from scipy.special import betaincinv

    found = _over_both(errors, totals, speakers)
    trials = max(totals.sum(), 1)
    wrong, all_alike = min(errors.sum(), trials), _TAIL ** (1 / len(errors))
    low = betaincinv(wrong, trials - wrong + 1, _TAIL) if wrong else 0
    high = betaincinv(wrong + 1, trials - wrong, 1 - _TAIL) if wrong < trials else 1
    found = found.covering(min(low, all_alike), max(high, 1 - all_alike))
    most = found.high if (errors > totals).any() else 1.0  # only insertions take a rate past 1
    return Estimate(found.value, max(found.low, 0.0), min(found.high, most))


def gap(differences: np.ndarray, totals: np.ndarray, speakers: np.ndarray | None = None) -> Estimate:
    """Like `rate`, for one system's errors less another's on the same recordings.

    The interval also covers Agresti and Min's for matched pairs, which has a width even where the two never differ.
    """
    trials, net = totals.sum() + 2, differences.sum()
    reach = _Z * np.sqrt(max(np.abs(differences).sum() + 1 - net**2 / trials, 1))
    return _over_both(differences, totals, speakers).covering((net - reach) / trials, (net + reach) / trials)


def _over_both(amounts: np.ndarray, totals: np.ndarray, speakers: np.ndarray | None) -> Estimate:
    """A few speakers may agree by chance, so their interval alone can be narrower than that of the recordings."""
    found = ratio(amounts, totals)
    if speakers is None:
        return found
    people = ratio(np.bincount(speakers, amounts), np.bincount(speakers, totals))
    return found.covering(people.low, people.high)
