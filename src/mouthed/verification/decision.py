"""What a verifier answers."""

from dataclasses import dataclass
from typing import Literal

Reason = Literal[
    "match", "no_match", "undecided", "no_face_movement", "too_much_motion", "replayed", "locked_out", "bad_input",
    "error",
]  # fmt: skip

MESSAGES = {
    "match": "the voice matches, and the face moved with it.",
    "no_match": "the voice does not match.",
    "undecided": "one command was not enough to tell. Say one more.",
    "no_face_movement": "the face was not felt to move with the voice. Say a longer command, with the headset snug.",
    "too_much_motion": "the body's motion hid the movement of the face. Stand still, and say it again.",
    "replayed": "this log has been presented before. Record a new one.",
}


@dataclass(frozen=True)
class Decision:
    """True only if accepted."""

    accepted: bool
    user: str | None  # who was claimed; without a claim, who was accepted
    reason: Reason
    message: str
    retry_after_s: int = 0
    score: float | None = None  # only if asked for: it would let an impostor practise

    def __bool__(self) -> bool:
        return self.accepted
