import numpy as np
import pytest
from scipy.special import expit

from mouthed.text.confidence import Calibration, fit_calibration

TRUE = [0.2, 1.0, 0.8, -1.0]


def validation(count, margin=50):
    rng = np.random.default_rng(0)
    evidence = rng.normal(0, 2, (count, 3))
    wrong = rng.random(count) > expit(evidence @ TRUE[:3] + TRUE[3])
    return np.c_[wrong, np.ones(count), np.full(count, margin), evidence].tolist()


def test_much_validation_data_gives_the_true_weights_and_little_stays_near_the_default():
    assert fit_calibration(validation(20_000)).weights == pytest.approx(TRUE, abs=0.06)
    assert fit_calibration(validation(2)).weights[:3] == pytest.approx(Calibration().weights[:3], abs=0.4)


def test_a_surer_model_asks_for_a_wider_margin_within_bounds():
    assert [fit_calibration(validation(9, margin)).word_margin for margin in (13, 60, 900)] == [12, 21, 35]


def test_recordings_without_an_answer_calibrate_nothing():
    assert fit_calibration([[3, 3, 0, 0, 0, 0]]) is fit_calibration([]) is None
