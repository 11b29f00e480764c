"""The depth paper's command head: a linear choice among commands, with randomised response on labels and answers."""

import numpy as np

from mouthed.privacy.mechanisms import RandomizedResponse
from mouthed.recognition.metadata import HeadSettings
from mouthed.recognition.network import Network
from mouthed.sensors.base import Features
from mouthed.text.transcript import Transcript, Word

_STRETCHES = 3


def summarize(embeddings: np.ndarray) -> np.ndarray:
    """Return one unit vector for embeddings [T, width]: their means over the start, the middle and the end."""
    where = np.linspace(0, _STRETCHES - 1, len(embeddings))
    weights = np.maximum(1.5 - np.abs(where - np.arange(_STRETCHES)[:, None]), 0)
    summary = (weights @ embeddings).ravel()
    return summary / (np.linalg.norm(summary) + 1e-9)


def command_scores(weights: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    return weights @ np.r_[summarize(embeddings), 1]


class CommandHead:
    spelled = False

    def __init__(self, network: Network, settings: HeadSettings, rate_hz: float) -> None:
        self.phrases, self.randomized = settings.commands, network.noisy or bool(settings.answer_epsilon)
        self._network, self._settings, self._rate_hz = network, settings, rate_hz
        self._weights = np.array(settings.weights)

    def decode(self, features: Features, always_answer: bool) -> Transcript:
        """The words span the whole recording and a randomised answer has a fixed confidence, so neither betrays it."""
        scores = command_scores(self._weights, self._network.run(features.frames, "embeddings"))
        seconds = round(len(features.frames) / self._rate_hz, 3)
        choice, confidence = scores.argmax(0, keepdims=True), float(np.clip(scores.max(), 0, 1))
        if self._settings.answer_epsilon:
            response = RandomizedResponse(self._settings.answer_epsilon, len(self.phrases))
            choice, confidence = response.respond(choice), response.kept
        words = self.phrases[choice.item()].split()
        return Transcript(tuple(Word(word, 0.0, seconds, round(confidence, 3)) for word in words), round(confidence, 3))
