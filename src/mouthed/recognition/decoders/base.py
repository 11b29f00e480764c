"""The protocol that every decoder follows."""

from typing import Protocol

from mouthed.sensors.base import Features
from mouthed.text.transcript import Transcript


class Decoder(Protocol):
    spelled: bool  # whether an answer spells what was said, as against naming it
    randomized: bool  # whether answers go through a privacy mechanism

    @property
    def phrases(self) -> list[str]:
        """All that it can answer, if that is a short list."""

    def decode(self, features: Features, always_answer: bool) -> Transcript:
        """A refusal has no words. If it looked like speech, its alternatives are the answers that were refused."""
