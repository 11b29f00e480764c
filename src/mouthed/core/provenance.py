"""The provenance record: which data a model or a derived corpus has seen, of what kind, and under which guarantee.

It only grows, and every privacy claim is derived from it. A private run's entry is made of its settings alone, so it
says nothing about who was in the run.
"""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from mouthed.core.ledger import Ledger, Spend

Action = Literal["train", "distill", "teach", "head", "anonymize", "simulate"]
DataKind = Literal["simulated", "public", "personal"]
Accountant = Callable[[Sequence[Spend], float], float]
"""Gives the epsilon of spends at a delta."""

GIVEN, UNKNOWN = "given", "unknown"
_BESIDE_THE_WEIGHTS = ("teach", "head")


@dataclass(frozen=True, kw_only=True)
class DataUse:
    """One use of recordings of one kind. With `spends` it is a private run; without, it has no guarantee."""

    action: Action
    kind: DataKind = "personal"
    # Whose names the speakers go by: the user's, an anonymisation's (its id), or `UNKNOWN` if some are not listed.
    naming: str = GIVEN
    speakers: tuple[str, ...] = ()  # fingerprints of their names
    recordings: dict[str, str] = field(default_factory=dict)  # each one's fingerprint, and its speaker's if known
    spends: tuple[Spend, ...] = ()
    checked: tuple[str, ...] = ()  # the ids of the exposures that are known to share nobody with this private run
    counts_speakers: bool = False  # a private run in model format 1, whose sampling rate tells how many there were
    dropped: bool = False  # what was made from it is no longer in the model
    id: str | None = None  # given when another model inherits it, so that two parents' common past counts once

    @property
    def exposes(self) -> bool:
        """Whether the model holds something of real people, who did not publish it, without any guarantee."""
        return self.kind == "personal" and not self.spends and not self.dropped

    @property
    def in_weights(self) -> bool:
        return self.action not in _BESIDE_THE_WEIGHTS


@dataclass(frozen=True)
class Seen:
    """Fingerprints of what a model was trained on or taught without privacy."""

    speakers: list[str] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Provenance:
    uses: tuple[DataUse, ...] = ()  # the oldest first
    epsilon: float | None = None  # of all private runs together; it is a guarantee only if there is a `ledger`
    delta: float | None = None

    @property
    def private_runs(self) -> list[DataUse]:
        return [use for use in self.uses if use.spends]

    @property
    def spends(self) -> tuple[Spend, ...]:
        return tuple(spend for use in self.uses for spend in use.spends)

    @property
    def exposures(self) -> list[DataUse]:
        return [use for use in self.uses if use.exposes]

    @property
    def has_exposed_weights(self) -> bool:
        return any(use.in_weights for use in self.exposures)

    @property
    def simulated(self) -> bool:
        return bool(self.uses) and all(use.kind == "simulated" for use in self.uses if not use.dropped)

    @property
    def ledger(self) -> Ledger | None:
        """The guarantee for everyone in the private runs. There is none unless each is known not to be exposed.

        Of what can be done to a model without privacy, only distillation is meant to keep the guarantee.
        """
        if self.epsilon is None or self.delta is None:
            return None
        kept = bool(self.uses[-1].spends) or self.uses[-1].action == "distill"
        unexposed = all(use.id in run.checked for run in self.private_runs for use in self.exposures)
        return Ledger(self.epsilon, self.delta, self.spends) if kept and unexposed else None

    @cached_property
    def seen(self) -> Seen:
        speakers = {speaker for use in self.uses for speaker in use.speakers}
        return Seen(sorted(speakers), sorted({recording for use in self.uses for recording in use.recordings}))

    def grown(self, uses: Iterable[DataUse]) -> Self:
        """Return the record after further uses without privacy."""
        return replace(self, uses=(*self.uses, *uses))

    def grown_privately(self, run: DataUse, delta: float, accountant: Accountant) -> Self:
        """Return the record after a private run. Any two runs may have the same speakers, so all spends add up."""
        return type(self)((*self.uses, run), accountant((*self.spends, *run.spends), delta), delta)

    def of_weights(self, digest: str) -> Self:
        """Return what passes to a model that starts from, or is distilled from, the weights with this digest.

        Taught examples and a command head stay behind, and so do the fingerprints of whom they came from.
        """
        uses = (
            use if use.in_weights else DataUse(action=use.action, kind=use.kind, dropped=True, id=use.id)
            for use in self.uses
        )
        named = (replace(use, id=use.id or f"{digest[:16]}-{index}") for index, use in enumerate(uses))
        return replace(self, uses=tuple(named))

    def joined(self, other: Self, accountant: Accountant) -> Self:
        """Return the record of a model with two parents, each as `of_weights` gives it."""
        known = {use.id for use in self.uses}
        both = self.grown(use for use in other.uses if use.id not in known)
        if alone := next((parent for parent in (self, other) if parent.spends == both.spends), None):
            return replace(alone, uses=both.uses)
        delta = min(parent.delta for parent in (self, other) if parent.delta)
        return replace(both, epsilon=accountant(both.spends, delta), delta=delta)

    def untaught(self, speakers: Set[str], recordings: Set[str]) -> Self:
        """Return the record once taught examples are erased. The entries stay, without those fingerprints."""

        def without(use: DataUse) -> DataUse:
            kept = {mark: speaker for mark, speaker in use.recordings.items() if mark not in recordings}
            names = tuple(name for name in use.speakers if kept and name not in speakers)
            return replace(use, speakers=names, recordings=kept, dropped=not kept)

        return replace(self, uses=tuple(without(use) if use.action == "teach" else use for use in self.uses))
