"""One attempt at verification, under the store's lock. The order of its steps is what keeps the limit on attempts."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mouthed.core.errors import MouthedError
from mouthed.sensors.vibration.energy_peaks import energy_peaks
from mouthed.sensors.vibration.fingerprint import Contour
from mouthed.sensors.vibration.utterance import FULL_RATE_HZ, RATE_TOLERANCE, Utterance
from mouthed.verification import peak_matching
from mouthed.verification.decision import MESSAGES, Decision, Reason
from mouthed.verification.model import VerificationModel
from mouthed.verification.replay_detection import replayed
from mouthed.verification.scoring import Embedded
from mouthed.verification.state import FREE_FAILURES, SHARED, Enrolment, Presented, State, Undecided

UNDECIDED_S = 30.0  # how long a first command waits for a second
MAX_EXCUSED = 10  # after so many, only a still wearer is scored: each is a free try at the liveness check


@dataclass
class Attempt:
    model: VerificationModel
    utterance: Utterance
    claim: str | None
    live: bool
    state: State
    save: Callable[[], None]
    now: float = field(default_factory=lambda: time.time())

    def decide(self) -> Decision:
        state, account = self.state, self.claim or SHARED
        waits_s = {name: state.tally(name).wait_s(self.now) for name in self._candidates()}
        if wait_s := math.ceil(max(state.tally(account).wait_s(self.now), min(waits_s.values()))):
            self._remember()
            self.save()
            return Decision(False, self.claim, "locked_out", f"too many failures. Try again in {wait_s} s.", wait_s)
        names = [name for name, wait_s in waits_s.items() if not wait_s]
        if (excuse := self._excuse(names)) is not None:
            self.save()
            return excuse
        fresh = self._remember()
        state.undecided = {name: one for name, one in state.undecided.items() if 0 <= self.now - one.at < UNDECIDED_S}
        earlier = state.undecided.pop(account, None)
        state.charge(account, self.now)  # saved as a failure before scoring, so that a kill gains nothing
        self.save()
        if not fresh:
            return self._answer("replayed")
        reason, nearest, score = self._scored([name for name in names if self._fast_enough(name)], earlier)
        if reason == "match":
            self._accept(nearest)
        elif self.claim is None:  # or a user could attack another without limit, clearing the shared counter between
            state.charge(nearest, self.now)
        self.save()
        return replace(self._answer(reason), user=nearest if reason == "match" else self.claim, score=score)

    def _candidates(self) -> list[str]:
        users = {self.claim: self.state.enrolment(self.claim)} if self.claim else self.state.users
        if names := [name for name, user in users.items() if user.model == self.model.digest]:
            return names
        who = f"'{self.claim}' was enrolled with another model" if self.claim else "nobody is enrolled with this model"
        raise MouthedError(f"{who}. Use the model of the enrolment, or enrol again with --replace.")

    def _excuse(self, names: list[str]) -> Decision | None:
        """Answer a log that the device or the body's motion keeps from being scored. That is no failure."""
        utterance, account = self.utterance, self.claim or SHARED
        if not any(map(self._fast_enough, names)):
            enrolled_hz = min(self.state.users[name].rate_hz or 0 for name in names)
            cause = f"it is sampled at {utterance.rate_hz:.0f} Hz, and the enrolment was at {enrolled_hz:.0f} Hz"
            return Decision(False, self.claim, "bad_input", f"{cause}. Log at that rate, or enrol on this device.")
        trusted = self.live and self.state.tally(account).excused < MAX_EXCUSED
        if trusted or not (utterance.damage or utterance.is_moving):
            return None
        self.state.excuse(account)
        if utterance.damage:
            return Decision(False, self.claim, "bad_input", utterance.damage)
        self._remember()
        return self._answer("too_much_motion")

    def _fast_enough(self, name: str) -> bool:
        return self.utterance.rate_hz >= min(RATE_TOLERANCE * (self.state.users[name].rate_hz or 0), FULL_RATE_HZ)

    def _remember(self) -> bool:
        """Say whether the log is new, and keep its fingerprint if so."""
        state, contour = self.state, Contour.of(self.utterance)
        if replayed(contour, [one.fingerprint for one in state.presented]):
            return False
        if state.energy_peaks and peak_matching.is_replay(energy_peaks(self.utterance), state.energy_peaks):
            return False
        state.presented.append(Presented(contour.fingerprint()))
        return True

    def _scored(self, names: list[str], earlier: Undecided | None) -> tuple[Reason, str, float]:
        users, scorer, usual = self.state.users, self.model.scorer, self.model.embed(self.utterance)
        matched = {name: as_enrolled(self.utterance, users[name]) for name in names}
        voices = {name: usual if one is self.utterance else self.model.embed(one) for name, one in matched.items()}
        scores = {name: scorer.score(users[name].template, voices[name]) for name in names}
        nearest = max(scores, key=scores.__getitem__)
        if not self.live:  # first, so that a loudspeaker learns nothing about the voice
            return "no_face_movement", nearest, scores[nearest]
        limits = self.model.calibration.limits(len(names))
        if not scores[nearest] > limits.undecided:
            return "no_match", nearest, scores[nearest]
        if earlier and earlier.user == nearest:
            combined = scorer.score(users[nearest].template, earlier.voice + voices[nearest])
            return "match" if combined > limits.combined else "no_match", nearest, combined
        if scores[nearest] > limits.accept:
            return "match", nearest, scores[nearest]
        return self._wait_for_more(nearest, voices[nearest]), nearest, scores[nearest]

    def _wait_for_more(self, user: str, voice: Embedded) -> Reason:
        account = self.claim or SHARED
        if self.state.tally(account).failures >= FREE_FAILURES:  # no attempt is left for it
            return "no_match"
        self.state.undecided[account] = Undecided(user, voice, self.now)
        return "undecided"

    def _accept(self, user: str) -> None:
        state, cleared = self.state, (self.claim or SHARED, user)
        state.tallies = {name: tally for name, tally in state.tallies.items() if name not in cleared}
        state.presented[-1] = replace(state.presented[-1], owner=user)

    def _answer(self, reason: Reason) -> Decision:
        return Decision(reason == "match", self.claim, reason, MESSAGES[reason])


def as_enrolled(utterance: Utterance, enrolment: Enrolment) -> Utterance:
    """Return a log as the device of the enrolment would have given it: with its signs, and with no more bandwidth."""
    aligned = enrolment.orientation.align(utterance) if enrolment.orientation else utterance
    return aligned.at_most(enrolment.rate_hz) if enrolment.rate_hz else aligned
