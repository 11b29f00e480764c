"""Verifying each spoken command in an endless stream of samples."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.vibration.endpointing import Command, Endpointer
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.decision import Decision

if TYPE_CHECKING:
    from mouthed.verification.verifier import Verifier

CARRY_OVER_S = 300.0
MAX_PAUSE_S = 1.0  # between two pushes, past which nobody saw whether the headset stayed on


class VerificationStream:
    """Each command is one attempt. Knocks and other sounds without a voice are none."""

    def __init__(self, verifier: Verifier, user: str | None, rate_hz: float, score: bool, simulated: bool) -> None:
        self._verifier, self._user, self._score, self._simulated = verifier, user, score, simulated
        self._endpointer = Endpointer(rate_hz)
        self._wearer: str | None = None  # who was accepted, and has kept the headset on since
        self._worn_from_s = self._proven_at_s = 0.0  # on the stream's own clock
        self._idle_from = time.monotonic()

    def push(self, samples: np.ndarray, times_s: np.ndarray | None = None, *, worn: bool = False) -> list[Decision]:
        """Take samples [N, axes] in any units, and return a decision on each command that has ended.

        With `times_s` [N], lost packets are noticed. `worn` says that the headset's own wear sensor has felt the head
        since the last push. While it keeps saying so, the liveness of an accepted command carries over to commands
        in motion, for five minutes.
        """
        began_s, paused = self._endpointer.seconds, time.monotonic() - self._idle_from > MAX_PAUSE_S
        commands = self._endpointer.push(samples, times_s)
        if paused or not worn:
            self._wearer, self._worn_from_s = None, began_s if worn else self._endpointer.seconds
        return self._decide(commands)

    def flush(self) -> list[Decision]:
        """Decide on a command that is still being said, when the stream ends."""
        return self._decide(self._endpointer.flush())

    def _decide(self, commands: list[Command]) -> list[Decision]:
        decisions = [decision for decision in map(self._decision, commands) if decision is not None]
        self._idle_from = time.monotonic()
        return decisions

    def _decision(self, command: Command) -> Decision | None:
        try:
            log = replace(command.log(), simulated=self._simulated)
            moving = Utterance.of(log).is_moving
        except NoSignalError:
            return None
        except MouthedError as error:
            return Decision(False, self._user, "bad_input", f"the command at {command.start_s:.1f} s: {error}")
        carried = moving and self._wearer is not None and command.start_s - self._proven_at_s < CARRY_OVER_S
        claim = self._wearer if carried else self._user
        decision = self._verifier.verify(log, claim, score=self._score, still_worn=carried)
        if decision and not carried and command.start_s >= self._worn_from_s:
            self._wearer, self._proven_at_s = decision.user, command.start_s
        return decision
