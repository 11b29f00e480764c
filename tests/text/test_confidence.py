import numpy as np
import pytest
from scipy.special import expit

from mouthed.text.confidence import DEFAULT_CALIBRATION, fit_calibration


def validation(weights, count):
    rng = np.random.default_rng(0)
    evidence = rng.normal(0, 2, (count, 3))
    wrong = rng.random(count) > expit(evidence @ weights[:3] + weights[3])
    return np.c_[wrong, np.ones(count), evidence].tolist()


def test_much_validation_data_gives_the_true_weights_and_little_stays_near_the_default():
    true = [0.2, 1.0, 0.8, -1.0]
    assert fit_calibration(validation(true, 20_000)) == pytest.approx(true, abs=0.06)
    assert fit_calibration(validation(true, 2))[:3] == pytest.approx(DEFAULT_CALIBRATION[:3], abs=0.4)


def test_recordings_without_an_answer_calibrate_nothing():
    assert fit_calibration([[3, 3, 0, 0, 0]]) is fit_calibration([]) is None
