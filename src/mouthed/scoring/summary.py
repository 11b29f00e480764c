"""Error rates over many recordings, in all and by group."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mouthed.scoring.errors import Outcome
from mouthed.scoring.intervals import Estimate, ratio


@dataclass(frozen=True)
class Rates:
    wer: Estimate
    cer: Estimate
    ser: Estimate
    recordings: int
    failed: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        wer, cer, ser = (ratio(*counts) for counts in np.array([o.counts for o in outcomes]).transpose(1, 2, 0))
        return cls(wer, cer, ser, len(outcomes), sum(outcome.failure is not None for outcome in outcomes))

    def to_json(self) -> dict[str, Any]:
        rates = {"wer": self.wer, "cer": self.cer, "ser": self.ser}
        return {
            **{name: rate.value for name, rate in rates.items()},
            "recordings": self.recordings,
            "failed": self.failed,
            "intervals": {name: [rate.low, rate.high] for name, rate in rates.items()},
        }


@dataclass(frozen=True)
class Evaluation:
    outcomes: Sequence[Outcome]
    by: Sequence[str] = ()  # manifest columns to group by
    notices: Sequence[str] = field(default_factory=list)

    @property
    def rates(self) -> Rates:
        return Rates.of(self.outcomes)

    def groups(self) -> dict[str, dict[str, Rates]]:
        """Return the rates for each value of each column in `by`."""
        members: dict[str, dict[str, list[Outcome]]] = {column: defaultdict(list) for column in self.by}
        for column, values in members.items():
            for outcome in self.outcomes:
                values[outcome.columns.get(column, "")].append(outcome)
        return {column: {v: Rates.of(values[v]) for v in sorted(values)} for column, values in members.items()}

    def confusions(self) -> Counter[tuple[str, str]]:
        """Count the (said, read) pairs of words that differ."""
        pairs = (pair for outcome in self.outcomes if outcome.failure is None for pair in outcome.alignment())
        return Counter(pair for pair in pairs if pair[0] != pair[1])

    def to_json(self) -> dict[str, Any]:
        return {
            **self.rates.to_json(),
            "by": {column: {v: r.to_json() for v, r in values.items()} for column, values in self.groups().items()},
            "notices": list(self.notices),
            "results": [
                {"path": o.name, "reference": o.reference, "text": o.hypothesis, "error": o.failure}
                for o in self.outcomes
            ],
        }
