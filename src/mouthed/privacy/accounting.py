"""Privacy accounting for DP-SGD, by Opacus's PRV (privacy random variable) accountant."""

import math
import warnings
from collections.abc import Sequence
from functools import cache

from scipy.optimize import brentq

from mouthed.core.errors import MouthedError, require
from mouthed.core.ledger import Spend
from mouthed.privacy.mechanisms import GaussianMechanism

MAX_STEPS = 10**6
NOISE_RANGE = (0.3, 1e4)
EPSILON_RANGE = (0.01, 1000.0)
DELTA_RANGE = (1e-10, 0.5)
_MAX_PRV_EPSILON = 1e4  # above this epsilon the guarantee is empty anyway, so the faster RDP bound is enough
_ROUNDING = 1.001


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise MouthedError(f"{name} is {value:g}. Give a number from {low:g} to {high:g}.")


def epsilon_of(spends: Sequence[Spend], delta: float) -> float:
    """Return an upper bound on the epsilon of all the spends together, within about 1% of the true value."""
    check_range("delta", delta, *DELTA_RANGE)
    for spend in spends:
        check_range("the sampling rate", spend.sampling_rate, 1e-6, 1)
        check_range("the noise multiplier", spend.noise_multiplier, *NOISE_RANGE)
        check_range("the number of steps", spend.steps, 1, MAX_STEPS)
    if all(spend.sampling_rate == 1 for spend in spends):  # without sampling, Gaussian mechanisms compose into one
        separation = math.sqrt(sum(spend.steps / spend.noise_multiplier**2 for spend in spends))
        return _ROUNDING * GaussianMechanism(clip_norm=separation / 2, sigma=1).epsilon(delta)
    accountants = require("opacus.accountants", "train")
    rdp, prv = accountants.RDPAccountant(), accountants.PRVAccountant()
    rdp.history = prv.history = [(s.noise_multiplier, s.sampling_rate, s.steps) for s in spends]
    finest = 2e-6 * math.sqrt(sum(spend.steps for spend in spends))  # keeps the accountant's grid within memory
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about Renyi orders, which only size the grid
        bound = rdp.get_epsilon(delta)
        for share in (0.05, 0.007) if bound < _MAX_PRV_EPSILON else ():  # the error allowed is a share of the answer
            bound = prv.get_epsilon(delta, eps_error=max(share * bound, finest))
    return max(float(bound), 0.0)


@cache
def noise_for(epsilon: float, delta: float, sampling_rate: float, steps: int, *others: Spend) -> float:
    """Return a noise multiplier that, with the `others`, spends at most `epsilon`, and nearly all of it."""
    check_range("epsilon", epsilon, *EPSILON_RANGE)

    @cache
    def excess(log_noise: float) -> float:
        spends = *others, Spend(sampling_rate, noise(log_noise), steps)
        return math.log((epsilon_of(spends, delta) + 1e-12) / epsilon)

    def noise(log_noise: float) -> float:
        return min(max(math.exp(log_noise), NOISE_RANGE[0]), NOISE_RANGE[1])

    low = high = math.log(max(4 * sampling_rate * math.sqrt(max(steps, 1)) / epsilon, 0.8))
    while excess(high) > 0:
        if noise(high) == NOISE_RANGE[1]:
            raise MouthedError(f"no amount of noise reaches epsilon {epsilon:g} in {steps} steps. Take fewer steps.")
        low, high = high, high + 0.5
    while excess(low) < 0:
        if noise(low) == NOISE_RANGE[0]:
            return NOISE_RANGE[0]
        low, high = low - 0.5, low
    found = brentq(excess, low, high, xtol=5e-4)
    while excess(found) > 0:
        found += 5e-4
    return noise(found)
