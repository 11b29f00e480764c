"""The content of the template store: templates, lockout counters, and fingerprints for replay detection.

It is encrypted as a whole, so no part can be swapped, renamed or removed alone.
"""

import base64
import json
import unicodedata
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.verification.replay_detection import is_replay

FREE_FAILURES = 3
FIRST_DELAY_S = 60.0
MAX_DELAY_S = 24 * 3600.0
MAX_NAME_CHARACTERS = 200
SHARED = ""
"""The lockout counter of attempts that claim no user. No user has this name."""


@dataclass(frozen=True)
class Lockout:
    """Exponential back-off: three failures in a row lock a user out, and each further one doubles the delay."""

    failures: int = 0  # since the last acceptance
    failed_at: float = 0.0  # Unix time; it never falls, so a clock that is moved back only lengthens the wait

    def charged(self, now: float) -> Self:
        return type(self)(self.failures + 1, max(now, self.failed_at))

    def wait_s(self, now: float) -> float:
        if self.failures < FREE_FAILURES:
            return 0.0
        delay_s = min(FIRST_DELAY_S * 2 ** min(self.failures - FREE_FAILURES, 20), MAX_DELAY_S)
        return max(self.failed_at + delay_s - now, 0.0)


@dataclass(frozen=True)
class Enrolment:
    template: np.ndarray
    model: str  # the digest of the weights that made it
    logs: int
    enrolled_at: float


@dataclass
class State:
    users: dict[str, Enrolment] = field(default_factory=dict)
    tallies: dict[str, Lockout] = field(default_factory=dict)  # apart from the users, so that they outlast a template
    history: list[np.ndarray] = field(default_factory=list)  # the fingerprint of every log presented

    def enrolment(self, user: str) -> Enrolment:
        if user not in self.users:
            raise MouthedError(f"nobody named '{user}' is enrolled. See who is with `mouthed auth list`.")
        return self.users[user]

    def tally(self, user: str) -> Lockout:
        return self.tallies.get(user, Lockout())

    def charge(self, user: str, now: float) -> None:
        self.tallies[user] = self.tally(user).charged(now)

    def remember(self, fingerprint: np.ndarray) -> bool:
        """Say whether a log is new, and keep its fingerprint if so."""
        if fresh := not is_replay(fingerprint, self.history):
            self.history.append(fingerprint)
        return fresh

    def to_bytes(self) -> bytes:
        users = {name: vars(one) | {"template": _packed(one.template, "<f4")} for name, one in self.users.items()}
        tallies = {name: asdict(tally) for name, tally in self.tallies.items()}
        history = [_packed(marks, "<u2") for marks in self.history]
        return json.dumps({"users": users, "tallies": tallies, "history": history}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = json.loads(content)
        users = stored["users"].items()
        return cls(
            {name: Enrolment(**one | {"template": _unpacked(one["template"], "<f4")}) for name, one in users},
            {name: Lockout(**tally) for name, tally in stored["tallies"].items()},
            [_unpacked(marks, "<u2") for marks in stored["history"]],
        )


def user_name(typed: str) -> str:
    """Return the one spelling of a name, whichever way a keyboard composed its accents."""
    name = unicodedata.normalize("NFC", typed).strip()
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise MouthedError(f"the user's name has {len(name)} characters. Give 1 to {MAX_NAME_CHARACTERS}.")
    return name


def _packed(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _unpacked(text: str, kind: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), kind)
