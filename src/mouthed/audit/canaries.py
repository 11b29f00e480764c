"""Privacy auditing with canaries: a lower bound on epsilon from one run (Steinke, Nasr and Jagielski, 2023).

Each canary is a made-up speaker that is included in training with probability 1/2. The auditor guesses from the losses
which were included. Too many right guesses rule out a small epsilon.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import binom
from torch import nn

from mouthed.audit.subject import read
from mouthed.privacy import entropy
from mouthed.text.alphabet import Alphabet
from mouthed.training.examples import Example

CANARIES = 100
_GUESSED = 20  # at each end of the ranking
_FRAMES = 32
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class CanaryResult:
    canaries: int
    guesses: int
    right: int
    epsilon_lower_bound: float  # with 95% confidence


def canary_bound(
    members: Sequence[Example], alphabet: Alphabet, delta: float, retrain: Callable[[Sequence[Example]], nn.Module]
) -> CanaryResult:
    """Retrain with canaries and guess which were included.

    A canary is random motion with a random transcript, so only memorisation lowers its loss. That loss is compared with
    the loss of the same motion under other transcripts.
    """
    rng, template = np.random.default_rng(0), members[0]
    words = alphabet.words or tuple(alphabet.characters)
    spread = template.frames.float().std(0)
    canaries, controls = [], []
    for number in range(CANARIES):
        knots = torch.from_numpy(rng.normal(size=(_FRAMES // 8, *template.frame_shape)))
        frames = (template.frames.float().mean(0) + 2 * spread * knots.repeat_interleave(8, 0)).half().numpy()
        said, *unsaid = (
            Example(replace(template.row, text=str(text), columns={"speaker": f"\0{number}"}), "", frames, (0, _FRAMES))
            for text in rng.choice(words, 4)
        )
        canaries.append(said)
        controls += unsaid
    included = entropy.uniform(CANARIES) < 0.5
    network = retrain([*members, *(canary for canary, taken in zip(canaries, included, strict=True) if taken)])
    own, other = (np.log(read(network, alphabet, each).loss) for each in (canaries, controls))
    ranked = included[np.argsort(own - other.reshape(CANARIES, -1).mean(1))]
    right = int(ranked[:_GUESSED].sum() + (~ranked[-_GUESSED:]).sum())
    return CanaryResult(CANARIES, 2 * _GUESSED, right, lower_bound(right, 2 * _GUESSED, delta))


def lower_bound(right: int, guesses: int, delta: float) -> float:
    """Return the largest epsilon under which this many right guesses have a probability below 5%."""

    def p_value_excess(epsilon: float) -> float:
        return binom.sf(right - 1, guesses, expit(epsilon)) + 2 * CANARIES * delta - _SIGNIFICANCE

    return float(brentq(p_value_excess, 0, 50)) if p_value_excess(0) < 0 else 0.0
