"""Enrolling and verifying people."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from mouthed.core.errors import MouthedError, about
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import sensor_for
from mouthed.sensors.vibration.fingerprint import energy_peaks
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.model import VerificationModel
from mouthed.verification.state import SHARED, Enrolment, State, user_name
from mouthed.verification.store import Store

MIN_ENROLMENT_S = 1.0  # of voiced speech
Log = VibrationLog | Path | str
Reason = Literal["match", "no_match", "no_face_movement", "replayed", "locked_out", "bad_input", "error"]

_MESSAGES = {
    "match": "the voice matches, and the face moved with it.",
    "no_match": "the voice does not match.",
    "no_face_movement": "the face was not felt to move with the voice. Stand still, and say a longer command.",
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


class Verifier:
    """A second factor for spoken commands. Threads and processes may share one store."""

    def __init__(self, model: VerificationModel, store: Store) -> None:
        self.model, self.store = model, store

    @classmethod
    def load(
        cls, model: Path | str, store: Path | str | None = None, *, secret: str | bytes | None = None, threads: int = 1
    ) -> Self:
        """`secret` is a passphrase or a key of 32 bytes. The default is MOUTHED_PASSPHRASE, or else the keyring."""
        return cls(VerificationModel(model, threads), Store(store, secret))

    def enroll(self, user: str, logs: Sequence[Log], *, replace: bool = False, hints: Hints | None = None) -> int:
        """Make a user's template from a few sentences of any words. Return how many pass liveness detection."""
        logs = [logs] if isinstance(logs, Log) else logs
        user, utterances = user_name(user), [self._read_utterance(log, hints) for log in logs]
        if (voiced_s := sum(utterance.voiced_s for utterance in utterances)) < MIN_ENROLMENT_S:
            raise MouthedError(f"enrolling needs {MIN_ENROLMENT_S:g} s of voice, and has {voiced_s:.1f} s. Add logs.")
        template = self.model.scorer.enroll([self.model.embed(utterance) for utterance in utterances])
        live = sum(map(self.model.is_live, utterances))
        with self.store.opened(create=True) as (state, save):
            if user in state.users and not replace:
                raise MouthedError(f"'{user}' is already enrolled. To enrol them afresh, pass --replace.")
            for number, (log, utterance) in enumerate(zip(logs, utterances, strict=True), 1):
                if not state.remember(energy_peaks(utterance)):
                    name = f"log {number}" if isinstance(log, VibrationLog) else log
                    raise MouthedError(f"{name}: {_MESSAGES['replayed']}")
            state.users[user] = Enrolment(template, self.model.digest, len(logs), time.time())
            save()
        return live

    def verify(self, log: Log, user: str | None = None, *, score: bool = False, hints: Hints | None = None) -> Decision:
        """Say whether `user` spoke, or without one, who did. Whatever goes wrong, this rejects: it never raises."""
        reason: Reason = "bad_input"
        try:
            user, utterance = None if user is None else user_name(user), self._read_utterance(log, hints)
            reason = "error"
            with self.store.opened() as (state, save):
                decision = self._attempt(utterance, user, state, save)
        except Exception as error:
            return Decision(False, user, reason, str(error) if isinstance(error, MouthedError) else repr(error))
        return decision if score else replace(decision, score=None)

    def _attempt(self, utterance: Utterance, claim: str | None, state: State, save: Callable[[], None]) -> Decision:
        now, account = time.time(), claim or SHARED
        waits_s = {name: state.tally(name).wait_s(now) for name in self._candidates(state, claim)}
        wait_s = max(state.tally(account).wait_s(now), min(waits_s.values()))
        fresh = state.remember(energy_peaks(utterance))
        if not wait_s:
            state.charge(account, now)  # saved as a failure before scoring, so that a kill gains nothing
        save()
        if wait_s:
            message = f"too many failures. Try again in {math.ceil(wait_s)} s."
            return Decision(False, claim, "locked_out", message, math.ceil(wait_s))
        if not fresh:
            return Decision(False, claim, "replayed", _MESSAGES["replayed"])
        reason, nearest, score = self._score_and_decide(
            utterance, {n: state.users[n] for n in waits_s if not waits_s[n]}
        )
        if accepted := reason == "match":
            state.tallies = {name: tally for name, tally in state.tallies.items() if name not in (account, nearest)}
        elif claim is None:  # or a user could attack another without limit, clearing the shared counter in between
            state.charge(nearest, now)
        save()
        return Decision(accepted, nearest if accepted else claim, reason, _MESSAGES[reason], score=score)

    def _score_and_decide(self, utterance: Utterance, users: dict[str, Enrolment]) -> tuple[Reason, str, float]:
        embeddings = self.model.embed(utterance)
        scores = {name: self.model.scorer.score(user.template, embeddings) for name, user in users.items()}
        nearest = max(scores, key=scores.__getitem__)
        if not self.model.is_live(utterance):  # first, so that a loudspeaker learns nothing about the voice
            return "no_face_movement", nearest, scores[nearest]
        matches = scores[nearest] > self.model.calibration.threshold(len(users))
        return "match" if matches else "no_match", nearest, scores[nearest]

    def _candidates(self, state: State, claim: str | None) -> list[str]:
        users = {claim: state.enrolment(claim)} if claim else state.users
        if names := [name for name, user in users.items() if user.model == self.model.digest]:
            return names
        who = f"'{claim}' was enrolled with another model" if claim else "nobody is enrolled with this model"
        raise MouthedError(f"{who}. Use the model of the enrolment, or enrol again with --replace.")

    def _read_utterance(self, log: Log, hints: Hints | None) -> Utterance:
        with about("the log" if isinstance(log, VibrationLog) else Path(log)):
            if not isinstance(log, VibrationLog):
                hints = replace(hints or Hints(), sensor=SENSOR.name)
                sensor_for(Path(log), hints)  # says what else the file is, if it is no log
                log = SENSOR.read(Path(log), hints)
            utterance = Utterance.of(log)
            self.model.refuse_uncalibrated(utterance)
            return utterance
