"""Groups, lists of commands, cross-validation, and files for sclite."""

import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve

from mouthed.metrics.error_rates import Outcome
from mouthed.metrics.evaluation import Evaluation


@pytest.fixture(scope="module")
def people():
    """Thirty people say one word twenty times. Each has an error rate of their own, and group c's are higher."""
    rng = np.random.default_rng(0)
    wrong = np.arange(20) < (np.arange(30) % 8 + 8 * (np.arange(30) % 3 == 2))[:, None]
    outcomes = [
        Outcome("", "yes", "no" if wrong[who, take] else "yes", rng.random(), None, cells)
        for who in range(30)
        for cells in [{"speaker": str(who), "group": "abc"[who % 3], "half": str(who // 15)}]
        for take in range(20)
    ]
    return wrong.mean(1), Evaluation(outcomes, ["group", "half"])


def test_intervals_resample_speakers(people):
    wers, evaluation = people
    theirs = stats.ttest_1samp(wers, 0).confidence_interval()
    assert evaluation.to_json()["intervals"]["wer"] == pytest.approx(list(theirs), abs=0.01)
    assert [each.rates.resampled for each in (evaluation, Evaluation(evaluation.outcomes[:40]))] == [
        "speakers",
        "recordings",
    ]


def test_welch_tests_are_corrected_together(people):
    wers, evaluation = people
    pairs = (wers[::3], wers[1::3]), (wers[::3], wers[2::3]), (wers[1::3], wers[2::3]), (wers[:15], wers[15:])
    p = np.array([stats.ttest_ind(*pair, equal_var=False).pvalue for pair in pairs])
    adjusted = [min(4 * other / (p <= other).sum() for other in p[p >= own]) for own in p]
    np.testing.assert_allclose([(c.p, c.p_adjusted) for c in evaluation.comparisons], np.c_[p, adjusted])
    assert [c.groups for c in evaluation.comparisons if c.significant] == [("a", "c"), ("b", "c")]


def test_opportunity_and_calibration_of_a_group(people):
    wers, evaluation = people
    found = evaluation.to_json()["by"]["group"]["c"]
    assert found["equal_opportunity_gap"] == pytest.approx(wers.mean() - wers[2::3].mean())
    right, confidence = np.array([(o.right, o.confidence) for o in evaluation.outcomes if o.columns["group"] == "c"]).T
    gaps = np.abs(np.subtract(*calibration_curve(right, confidence, n_bins=10)))
    assert found["calibration_error"] == pytest.approx(gaps @ np.histogram(confidence, 10, (0, 1))[0] / 200)


def test_a_list_of_commands_is_scored():
    pairs = ("pat", "pat"), ("pat", "mad"), ("who is she", "who is she"), ("other", "pat"), ("other", ""), ("", "")
    scores = Evaluation([Outcome("", *pair) for pair in pairs], commands=["pat", "mad", "who is she", "你 好"])
    found = scores.to_json()["commands"]
    assert (found["accuracy"]["value"], found["false_accepts"]["value"]) == pytest.approx((2 / 3, 1 / 3))
    assert {length: rate["value"] for length, rate in found["by_visemes"].items()} == {3: 0.5, 6: 1}
    assert found["lookalikes"] == [{"commands": ("pat", "mad"), "likeness": 1, "confused": 1}]
