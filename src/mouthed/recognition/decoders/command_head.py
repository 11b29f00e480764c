"""The depth paper's command head: a linear choice among commands, with randomised response on labels and answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mouthed.privacy.mechanisms import RandomizedResponse
from mouthed.text.transcript import Transcript, Word

_STRETCHES = 3


def summarize(embeddings: np.ndarray) -> np.ndarray:
    """Return one unit vector for embeddings [T, width]: their means over the start, the middle and the end."""
    where = np.linspace(0, _STRETCHES - 1, len(embeddings))
    weights = np.maximum(1.5 - np.abs(where - np.arange(_STRETCHES)[:, None]), 0)
    summary = (weights @ embeddings).ravel()
    return summary / (np.linalg.norm(summary) + 1e-9)


@dataclass(frozen=True)
class CommandHead:
    commands: list[str]
    weights: list[list[float]]  # [commands, summary + 1], the last being a bias
    label_epsilon: float | None
    answer_epsilon: float | None
    guesses: bool

    @cached_property
    def _matrix(self) -> np.ndarray:
        return np.array(self.weights)

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        return self._matrix @ np.r_[summarize(embeddings), 1]

    def answer(self, embeddings: np.ndarray, seconds: float) -> Transcript:
        """The words span the whole recording and a randomised answer has a fixed confidence, so neither betrays it."""
        scores = self.scores(embeddings)
        choice, confidence = scores.argmax(0, keepdims=True), float(np.clip(scores.max(), 0, 1))
        if self.answer_epsilon:
            response = RandomizedResponse(self.answer_epsilon, len(self.commands))
            choice, confidence = response.respond(choice), response.kept
        words = self.commands[choice.item()].split()
        return Transcript(tuple(Word(word, 0.0, seconds, round(confidence, 3)) for word in words), round(confidence, 3))
