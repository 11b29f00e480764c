"""Knowledge distillation: a student learns from a teacher's answers to the same augmented recordings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from mouthed.recognition.metadata import RecognizerInfo
from mouthed.text.alphabet import OTHER, PARTS, SPACE, Alphabet


@dataclass(frozen=True)
class Teacher:
    name: str
    info: RecognizerInfo
    network: Callable[[tuple[int, ...]], nn.Module]  # for a shape of frames
    student: Alphabet  # has every character of the teacher's

    @torch.no_grad()
    def targets(self, features: Tensor, temperature: float) -> list[Tensor]:
        """Return the teacher's softened chances of the student's letters, and of its word parts."""
        log_probs = self.network(tuple(features.shape[2:]))(features)[0].float()
        letters, parts = log_probs.split(self.info.inference.alphabet.sizes, -1)
        heads = letters, parts[:, :: log_probs.shape[1] // features.shape[1]]
        targets = []
        for head, places, units in zip(heads, self._places, self.student.sizes, strict=True):
            chances = head.new_zeros(*head.shape[:2], units)
            targets.append(chances.index_add_(2, places.to(head.device), (head / temperature).softmax(-1)))
        return targets

    @cached_property
    def _places(self) -> tuple[Tensor, Tensor]:
        own = self.info.inference.alphabet
        letters = [*range(SPACE), *self.student.letters(own.characters)]
        parts = [*range(OTHER + PARTS), *(part for word in own.words for part in self.student.parts(word))]
        return torch.tensor(letters), torch.tensor(parts)


def divergence(scores: Tensor, target: Tensor, temperature: float) -> Tensor:
    """Return the KL divergence for each frame, scaled so that its gradient does not shrink with the temperature."""
    log_probs = (scores / temperature).log_softmax(-1)
    return temperature**2 * functional.kl_div(log_probs, target, reduction="none").sum(-1).mean()
