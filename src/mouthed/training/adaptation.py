"""Adapting a trained model on a few recordings, without catastrophic forgetting.

What the model has learned moves slowly, in proportion to the number of recordings. Only the units of added words, which
start from nothing, learn at the full rate.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from mouthed.training.models.recognizer import RecognizerNetwork

ENOUGH_TO_RELEARN = 400  # recordings


class _Amplified(nn.Module):
    """Rows from `first` on are stored divided by `gain`, so that Adam moves them `gain` times as far."""

    def __init__(self, first: int, gain: float) -> None:
        super().__init__()
        self._first, self._gain = first, gain

    def forward(self, stored: Tensor) -> Tensor:
        return torch.cat([stored[: self._first], stored[self._first :] * self._gain])

    def right_inverse(self, rows: Tensor) -> Tensor:
        return torch.cat([rows[: self._first], rows[self._first :] / self._gain])


def amplify_added(network: RecognizerNetwork, known_parts: int, gain: float) -> None:
    for name in ("weight", "bias"):
        parametrize.register_parametrization(network.parts, name, _Amplified(known_parts, gain))


def without_amplification(network: RecognizerNetwork) -> RecognizerNetwork:
    for name in ("weight", "bias"):
        parametrize.remove_parametrizations(network.parts, name)
    return network


def false_alarms(network: RecognizerNetwork, features: Tensor, known_parts: int) -> Tensor:
    """Return a loss for reading added words in speech that is played backward.

    The recordings may hold nothing but the added words, which would then be learned as "any speech".
    """
    with torch.no_grad():
        embeddings = network.embed(features.flip(1))
    return -network.parts(embeddings)[..., :known_parts].logsumexp(-1).mean()
