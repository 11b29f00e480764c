import numpy as np
import pytest
from scipy.stats import binomtest

from mouthed.metrics.bootstrap import gap, rate
from mouthed.metrics.error_rates import Outcome, Rates


@pytest.mark.parametrize(("wrong", "count"), [(0, 1), (0, 20), (20, 20), (1, 50), (12, 40)])
def test_a_share_covers_the_exact_binomial_interval_and_little_more(wrong, count):
    ours, exact = rate((np.arange(count) < wrong) * 1, np.ones(count, int)), binomtest(wrong, count).proportion_ci()
    assert ours.low <= exact.low + 1e-9 and ours.high >= exact.high - 1e-9
    assert (ours.low, ours.high) == pytest.approx(tuple(exact), abs=0.03)


@pytest.mark.parametrize("speakers", [1, 2, 3, 5, 30])
@pytest.mark.parametrize("read", ["a b c", "a b", "", "w x y z"])
def test_recordings_that_all_score_alike_still_leave_doubt(speakers, read):
    rates = Rates.of([Outcome("", "a b c", read, columns={"speaker": str(i % speakers)}) for i in range(30)])
    for each in (rates.wer, rates.cer, rates.ser):
        assert 0 <= each.low <= each.value <= each.high and each.high - each.low > 0.1


@pytest.mark.parametrize(("people", "shape"), [(3, (4, 12)), (5, (4, 12)), (5, (1, 150))])
def test_intervals_hold_the_true_rate_of_few_and_unlike_speakers(people, shape):
    rng, speakers, held = np.random.default_rng(0), np.repeat(np.arange(people), 12), []
    for _ in range(100):
        errors = rng.binomial(6, rng.beta(*shape, people)[speakers])
        found = rate(errors, np.full(len(errors), 6), speakers)
        held.append(found.low <= shape[0] / sum(shape) <= found.high)
    assert np.mean(held) >= 0.9


def test_a_gap_needs_evidence():
    words = np.full(40, 6)
    same, better = gap(np.zeros(40, int), words), gap(np.arange(40) % 2, words)
    assert same.low < 0 < same.high and better.low > 0
    assert gap(np.ones(2, int), words[:2]).low < 0
