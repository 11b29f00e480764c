"""What the attacks share: the audited model's outputs for each recording, and cross-validation folds by speaker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from mouthed.text.alphabet import BLANK, Alphabet
from mouthed.training.examples import Example

_MAX_LOSS = 10.0
FOLDS = 5


@dataclass(frozen=True)
class ModelOutputs:
    """What someone who can query the model sees, for each recording [N]."""

    loss: np.ndarray  # the CTC loss of the true transcript, per frame
    top_logit: np.ndarray  # the mean log-probability of the likeliest unit, where that is not the blank
    embeddings: list[np.ndarray]  # each [T, width]


@torch.no_grad()
def read(network: nn.Module, alphabet: Alphabet, examples: Sequence[Example]) -> ModelOutputs:
    losses, tops, embeddings = [], [], []
    for example in examples:
        [log_probs], [embedding] = network.eval()(example.frames[None].float())
        loss = float(transcript_loss(log_probs, alphabet, example.row.text))
        losses.append(max(loss, 1e-6))
        best, units = log_probs[:, alphabet.sizes[0] :].max(1)
        tops.append(float((best[units != BLANK] if units.any() else best).mean()))
        embeddings.append(embedding.numpy())
    return ModelOutputs(np.array(losses), np.array(tops), embeddings)


def speakers_of(examples: Sequence[Example]) -> np.ndarray:
    """A recording without a speaker counts as a speaker of its own."""
    return np.array([example.row.speaker_key or example.fingerprint for example in examples])


def transcript_loss(log_probs: torch.Tensor, alphabet: Alphabet, text: str) -> torch.Tensor:
    """Return the CTC loss per frame of log-probabilities [T, units]. Words with unknown letters are not spelled."""
    words, known = alphabet.split(text), set(alphabet.characters)
    spelled = [letter for word in words if known.issuperset(word) for letter in alphabet.letters(word)]
    halves = [part for word in words for part in alphabet.parts(word)]
    letters, parts = log_probs.split(alphabet.sizes, 1)
    return _ctc_loss(letters, spelled) + _ctc_loss(parts, halves)


def _ctc_loss(log_probs: torch.Tensor, units: list[int]) -> torch.Tensor:
    lengths = torch.tensor(len(log_probs)), torch.tensor(len(units))
    targets = torch.tensor(units, dtype=torch.long)
    loss = functional.ctc_loss(log_probs, targets, *lengths, reduction="sum", zero_infinity=True) / len(log_probs)
    too_short = len(units) + sum(map(int.__eq__, units, units[1:], strict=False)) > len(log_probs)
    return (loss + too_short * _MAX_LOSS).clamp(max=_MAX_LOSS)


def by_speaker(speakers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each fold's training and test masks [N]. No speaker is in both. It takes at least two."""
    names, owners = np.unique(speakers, return_inverse=True)
    folds = min(FOLDS, max(len(names) // 2, 2))
    fold = (np.random.default_rng(0).permutation(len(names)) % folds)[owners]
    return ((fold != each, fold == each) for each in np.unique(fold))
