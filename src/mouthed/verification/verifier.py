"""Enrolling and verifying people."""

import time
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import ModelName, sensor_for
from mouthed.sensors.vibration.fingerprint import Contour
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.orientation import Orientation, agreeing
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.attempt import Attempt, as_enrolled
from mouthed.verification.decision import Decision, Reason
from mouthed.verification.model import VerificationModel
from mouthed.verification.replay_detection import replayed
from mouthed.verification.state import Enrolment, Presented, State, user_name
from mouthed.verification.store import Store

if TYPE_CHECKING:
    from mouthed.verification.stream import VerificationStream

MIN_ENROLMENT_S = 1.0  # of voiced speech
Log = VibrationLog | PathLike[str] | str


class Verifier:
    """A second factor for spoken commands. Threads and processes may share one store."""

    def __init__(self, model: VerificationModel, store: Store) -> None:
        self.model, self.store = model, store

    @classmethod
    def load(
        cls,
        model: ModelName,
        store: PathLike[str] | str | None = None,
        *,
        secret: str | bytes | None = None,
        threads: int = 1,
    ) -> Self:
        """`secret` is a passphrase or a key of 32 bytes. The default is MOUTHED_PASSPHRASE, or else the keyring."""
        return cls(VerificationModel(model, threads), Store(store, secret))

    @property
    def threshold(self) -> float:
        """A `score` above this matches."""
        return self.model.calibration.threshold()

    def embed(self, log: Log, *, hints: Hints | None = None) -> np.ndarray:
        """Return a log's speaker embedding [D], of unit length. It is biometric data."""
        return self.model.embed(read_utterance(self.model, log, hints)).direction

    def score(self, log: Log, enrolment: Log | Sequence[Log], *, hints: Hints | None = None) -> float:
        """Compare a log's voice with that of other logs. This uses no store, and checks no liveness or replay."""
        enrolled = self._enrolment([read_utterance(self.model, one, hints) for one in listed_logs(enrolment)])
        tried = as_enrolled(read_utterance(self.model, log, hints), enrolled)
        return self.model.scorer.score(enrolled.template, self.model.embed(tried))

    def enroll(self, user: str, logs: Sequence[Log], *, replace: bool = False, hints: Hints | None = None) -> int:
        """Make a user's template from a few sentences of any words. Return how many pass liveness detection."""
        logs = listed_logs(logs)
        user, utterances = user_name(user), [self._verifiable(log, hints) for log in logs]
        if (voiced_s := sum(utterance.voiced_s for utterance in utterances)) < MIN_ENROLMENT_S:
            raise MouthedError(f"enrolling needs {MIN_ENROLMENT_S:g} s of voice, and has {voiced_s:.1f} s. Add logs.")
        enrolment, live = self._enrolment(utterances), sum(map(self.model.is_live, utterances))
        with self.store.opened(create=True) as (state, save):
            if user in state.users and not replace:
                raise MouthedError(f"'{user}' is already enrolled. To enrol them afresh, pass --replace.")
            _remember_enrolment(state, user, logs, utterances)
            state.forget_voice(user)
            state.users[user] = enrolment
            save()
        return live

    def verify(
        self,
        log: Log,
        user: str | None = None,
        *,
        score: bool = False,
        still_worn: bool = False,
        hints: Hints | None = None,
    ) -> Decision:
        """Say whether `user` spoke, or without one, who did. Whatever goes wrong, this rejects: it never raises.

        With `still_worn` you vouch that the headset has not left this user's head since they were last accepted. A log
        in which motion hides the face is then scored as live. `stream` keeps track of that.
        """
        reason: Reason = "bad_input"
        try:
            user, utterance = None if user is None else user_name(user), self._verifiable(log, hints)
            reason = "error"
            live = (still_worn and user is not None and utterance.is_moving) or self.model.is_live(utterance)
            with self.store.opened() as (state, save):
                decision = Attempt(self.model, utterance, user, live, state, save).decide()
        except Exception as error:
            return Decision(False, user, reason, str(error) if isinstance(error, MouthedError) else repr(error))
        if decision.reason == "bad_input":
            return replace(decision, message=f"{_name(log)}: {decision.message}")
        return decision if score else replace(decision, score=None)

    def stream(
        self, user: str | None = None, *, rate_hz: float, score: bool = False, simulated: bool = False
    ) -> VerificationStream:
        """Verify each command in an endless stream of samples."""
        from mouthed.verification.stream import VerificationStream

        return VerificationStream(self, user, rate_hz, score, simulated)

    def _enrolment(self, utterances: Sequence[Utterance]) -> Enrolment:
        if not utterances:
            raise MouthedError("there is no log to compare with. Give one or more.")
        rate_hz = min(one.rate_hz for one in utterances)
        alike = [one.at_most(rate_hz) for one in agreeing(utterances)]
        template = self.model.scorer.enroll([self.model.embed(one) for one in alike])
        return Enrolment(template, self.model.digest, len(alike), time.time(), rate_hz, Orientation.of(alike))

    def _verifiable(self, log: Log, hints: Hints | None) -> Utterance:
        utterance = read_utterance(self.model, log, hints)
        with about(_name(log)):
            self.model.refuse_uncalibrated(utterance)
        return utterance


def read_log(log: Log, hints: Hints | None) -> VibrationLog:
    if isinstance(log, VibrationLog):
        return log
    hints = replace(hints or Hints(), sensor=SENSOR.name)
    sensor_for(Path(log), hints)  # says what else the file is, if it is no log
    return SENSOR.read(Path(log), hints)


def read_utterance(model: VerificationModel, log: Log, hints: Hints | None) -> Utterance:
    with about(_name(log)):
        return model.align(Utterance.of(read_log(log, hints)))


def _remember_enrolment(state: State, user: str, logs: Sequence[Log], utterances: Sequence[Utterance]) -> None:
    """A user may enrol again with their own logs, as for a new model. Nobody may with another's, or with one twice."""
    given: list[np.ndarray] = []
    for number, (log, contour) in enumerate(zip(logs, map(Contour.of, utterances), strict=True), 1):
        name = f"log {number}" if isinstance(log, VibrationLog) else log
        if twice := replayed(contour, given):
            raise MouthedError(f"{name}: this log has been presented already, as log {twice[0] + 1}. Give each once.")
        seen = [state.presented[at] for at in replayed(contour, [one.fingerprint for one in state.presented])]
        if any(one.owner != user for one in seen):
            raise MouthedError(f"{name}: this log has been presented before, and not as this user's. Record a new one.")
        given.append(contour.fingerprint())
        state.presented += [] if seen else [Presented(given[-1], user)]


def listed_logs(logs: Log | Sequence[Log]) -> Sequence[Log]:
    return [logs] if isinstance(logs, VibrationLog | PathLike | str) else logs


def _name(log: Log) -> object:
    return "the log" if isinstance(log, VibrationLog) else Path(log)
