import numpy as np
import pytest


def budget(cli, rate, steps, delta, *flags):
    return cli("privacy", "budget", "--sampling-rate", rate, "--steps", steps, "--delta", delta, *flags, "--json")


@pytest.mark.parametrize(
    ("rate", "noise", "steps", "delta"),
    [
        (0.01, 1.4045, 20000, 1e-5),
        (1, 5, 10, 1e-5),
        (0.25, 5, 60, 1e-5),
        (0.001, 0.8, 1000, 1e-6),
        (0.05, 30, 50, 1e-7),
    ],
)
def test_epsilon_is_never_below_the_oracle_and_within_3_percent(oracle, cli, rate, noise, steps, delta):
    epsilon = budget(cli, rate, steps, delta, "--noise-multiplier", noise).json["epsilon"]
    assert 1 <= epsilon / oracle(delta, (rate, noise, steps)) <= 1.03


@pytest.mark.parametrize(("rate", "epsilon", "steps"), [(0.25, 1.5, 60), (1, 0.3, 5), (0.02, 8, 500)])
def test_the_noise_for_an_epsilon_spends_nearly_all_of_it(oracle, cli, rate, epsilon, steps):
    found = budget(cli, rate, steps, 1e-5, "--epsilon", epsilon).json
    assert epsilon / 1.03 <= oracle(1e-5, (rate, found["noise_multiplier"], steps)) <= found["epsilon"] <= epsilon


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((0.1, 10, 1e-5), "either"),
        ((0.1, 10, 1e-5, "--epsilon", 1, "--noise-multiplier", 1), "either"),
        ((1.5, 10, 1e-5, "--epsilon", 1), "sampling rate is 1.5"),
        (("nan", 10, 1e-5, "--epsilon", 1), "sampling rate is nan"),
        ((0.1, 0, 1e-5, "--epsilon", 1), "steps is 0"),
        ((0.1, 10, 0, "--epsilon", 1), "delta is 0"),
        ((0.1, 10, 1e-5, "--epsilon", -1), "epsilon is -1"),
        ((0.1, 10, 1e-5, "--noise-multiplier", 0), "noise multiplier is 0"),
    ],
)
def test_a_budget_that_means_nothing_is_refused(cli, settings, message):
    run = budget(cli, *settings)
    assert run.code == 1 and message in run.err


@pytest.mark.parametrize(("sigma", "uses"), [(0.008, 1), (0.003, 1), (0.008, 25), (0.0008, 1)])
def test_noise_on_an_utterance_has_twice_its_norm_as_sensitivity(oracle, cli, sigma, uses):
    found = cli("privacy", "noise", "--clip-norm", 0.001, "--sigma", sigma, "--uses", uses, "--json").json
    assert found["epsilon"] == pytest.approx(oracle(1e-5, (1, sigma / 0.002, uses)), rel=0.005)
    back = cli("privacy", "noise", "--clip-norm", 0.001, "--epsilon", found["epsilon"], "--json").json
    assert back["sigma"] == pytest.approx(sigma / uses**0.5)
    assert found["bits"] == pytest.approx(1e6 / 2 * np.log2(1 + 0.001**2 / (1e6 * sigma**2)), rel=0.001)
