import numpy as np
from scipy import stats

from mouthed.privacy import entropy
from mouthed.privacy.mechanisms import RandomizedResponse


def test_system_noise_is_normal_and_ignores_seeds():
    draws = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(entropy.normal(100_001))
    assert stats.kstest(draws[0], "norm").pvalue > 1e-8
    assert abs(np.corrcoef(*draws)[0, 1]) < 0.02 and abs(np.corrcoef(*draws[0][1:].reshape(2, -1))[0, 1]) < 0.03


def test_randomised_response_favours_the_truth_by_exactly_its_epsilon():
    response = RandomizedResponse(0.5, 32)
    answers = response.respond(np.full(400_000, 7))
    expected = np.where(np.arange(32) == 7, np.exp(0.5), 1) / (np.exp(0.5) + 31)
    assert stats.chisquare(np.bincount(answers), expected * len(answers)).pvalue > 1e-8
    np.testing.assert_allclose(response.unbiased(answers).mean(0), np.eye(32)[7], atol=0.11)
