"""The content of the template store: templates, lockout counters, and fingerprints for replay detection.

It is encrypted as a whole, so no part can be swapped, renamed or removed alone.
"""

import base64
import json
import unicodedata
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.vibration.orientation import Orientation
from mouthed.verification.scoring import Embedded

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
    excused: int = 0  # attempts since then that motion or the device's fault kept from being scored

    def charged(self, now: float) -> Self:
        return replace(self, failures=self.failures + 1, failed_at=max(now, self.failed_at))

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
    # Of the device. A store of format 1 has neither.
    rate_hz: float | None = None
    orientation: Orientation | None = None


@dataclass(frozen=True)
class Undecided:
    """The evidence of an attempt that waits for a second command."""

    user: str
    voice: Embedded
    at: float  # Unix time


@dataclass(frozen=True)
class Presented:
    fingerprint: np.ndarray
    owner: str | None = None  # who enrolled with the log, or was accepted on it


@dataclass
class State:
    users: dict[str, Enrolment] = field(default_factory=dict)
    tallies: dict[str, Lockout] = field(default_factory=dict)  # apart from the users, so that they outlast a template
    undecided: dict[str, Undecided] = field(default_factory=dict)  # by the same names as the tallies
    presented: list[Presented] = field(default_factory=list)  # every log so far
    energy_peaks: list[np.ndarray] = field(default_factory=list)  # of the logs that a store of format 1 had seen

    def enrolment(self, user: str) -> Enrolment:
        if user not in self.users:
            raise MouthedError(f"nobody named '{user}' is enrolled. See who is with `mouthed auth list`.")
        return self.users[user]

    def tally(self, user: str) -> Lockout:
        return self.tallies.get(user, Lockout())

    def charge(self, user: str, now: float) -> None:
        self.tallies[user] = self.tally(user).charged(now)

    def excuse(self, user: str) -> None:
        self.tallies[user] = replace(self.tally(user), excused=self.tally(user).excused + 1)

    def forget_voice(self, user: str) -> None:
        self.users.pop(user, None)
        self.undecided = {name: one for name, one in self.undecided.items() if one.user != user}

    def to_bytes(self) -> bytes:
        content = {
            "users": {
                name: asdict(one) | {"template": _packed(one.template, "<f4")} for name, one in self.users.items()
            },
            "tallies": {name: asdict(tally) for name, tally in self.tallies.items()},
            "undecided": {
                name: [one.user, one.voice.vectors.tolist(), one.voice.margin, one.at]
                for name, one in self.undecided.items()
            },
            "presented": [[_packed(one.fingerprint, "i1"), one.owner] for one in self.presented],
            "history": [_packed(peaks, "<u2") for peaks in self.energy_peaks],
        }
        return json.dumps(content).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = {"undecided": {}, "presented": []} | json.loads(content)
        return cls(
            {name: _enrolment(one) for name, one in stored["users"].items()},
            {name: Lockout(**tally) for name, tally in stored["tallies"].items()},
            {
                name: Undecided(user, Embedded(np.array(vectors, np.float32), margin), at)
                for name, (user, vectors, margin, at) in stored["undecided"].items()
            },
            [Presented(_unpacked(text, "i1").reshape(-1, 2), owner) for text, owner in stored["presented"]],
            [_unpacked(peaks, "<u2") for peaks in stored["history"]],
        )


def user_name(typed: str) -> str:
    """Return the one spelling of a name, whichever way a keyboard composed its accents."""
    name = unicodedata.normalize("NFC", typed).strip()
    if not 0 < len(name) <= MAX_NAME_CHARACTERS:
        raise MouthedError(f"the user's name has {len(name)} characters. Give 1 to {MAX_NAME_CHARACTERS}.")
    return name


def _enrolment(stored: dict[str, Any]) -> Enrolment:
    orientation = Orientation(**stored["orientation"]) if stored.get("orientation") else None
    return replace(Enrolment(**stored), template=_unpacked(stored["template"], "<f4"), orientation=orientation)


def _packed(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _unpacked(text: str, kind: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), kind)
