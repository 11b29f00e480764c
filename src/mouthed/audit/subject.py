"""The model under audit, and what it makes of recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from mouthed.text.alphabet import BLANK, Alphabet
from mouthed.training.examples import Example

_WORST_LOSS = 10.0


@dataclass(frozen=True)
class Readings:
    """What someone who can query the model sees, for each recording [N]."""

    loss: np.ndarray  # of the true transcript, for each frame
    top_logit: np.ndarray  # the mean log-probability of the likeliest unit, where that is not the blank
    embeddings: list[np.ndarray]  # each [T, width]


@torch.no_grad()
def read(network: nn.Module, alphabet: Alphabet, examples: Sequence[Example]) -> Readings:
    losses, tops, embeddings = [], [], []
    for example in examples:
        [log_probs], [embedding] = network.eval()(example.frames[None].float())
        letters, parts = log_probs.split(alphabet.sizes, 1)
        words, known = example.row.text.split(), set(alphabet.characters)
        spelled = [letter for word in words if known.issuperset(word) for letter in alphabet.letters(word)]
        halves = [part for word in words for part in alphabet.parts(word)]
        losses.append(_loss(letters, spelled) + _loss(parts, halves))
        best, units = parts.max(1)
        tops.append(float((best[units != BLANK] if units.any() else best).mean()))
        embeddings.append(embedding.numpy())
    return Readings(np.array(losses), np.array(tops), embeddings)


def speakers_of(examples: Sequence[Example]) -> np.ndarray:
    """A recording without a speaker counts as a speaker of its own."""
    return np.array([example.row.speaker or example.fingerprint for example in examples])


def _loss(log_probs: torch.Tensor, units: list[int]) -> float:
    lengths = torch.tensor(len(log_probs)), torch.tensor(len(units))
    loss = functional.ctc_loss(log_probs, torch.tensor(units, dtype=torch.long), *lengths, reduction="sum")
    return min(max(float(loss) / len(log_probs), 1e-6), _WORST_LOSS)
