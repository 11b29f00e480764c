"""All that an evaluation found: error rates in all, by group and under harder conditions."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from mouthed.metrics.commands import CommandScores
from mouthed.metrics.error_rates import Outcome, Rates
from mouthed.metrics.fairness import Comparison, calibration_error, compare, true_positive_rate


@dataclass(frozen=True)
class Group:
    rates: Rates
    opportunity_gap: float | None  # its true positive rate less everyone's
    calibration_error: float

    def to_json(self) -> dict[str, Any]:
        fairness = {"equal_opportunity_gap": self.opportunity_gap, "calibration_error": self.calibration_error}
        return self.rates.to_json() | fairness


@dataclass(frozen=True)
class Evaluation:
    outcomes: Sequence[Outcome]
    by: Sequence[str] = ()  # manifest columns to group by
    notices: Sequence[str] = field(default_factory=list)
    commands: Sequence[str] = ()  # all that the model can answer, where that is a short list
    under: Mapping[str, Rates] = field(default_factory=dict)  # the same recordings in noise, or under attack

    @cached_property
    def rates(self) -> Rates:
        return Rates.of(self.outcomes)

    @cached_property
    def groups(self) -> dict[str, dict[str, Group]]:
        """For each value of each column in `by`."""
        everyone = true_positive_rate(self.outcomes, self.commands) or 0

        def group(outcomes: Sequence[Outcome]) -> Group:
            own = true_positive_rate(outcomes, self.commands)
            return Group(Rates.of(outcomes), None if own is None else own - everyone, calibration_error(outcomes))

        return {column: {v: group(each) for v, each in values.items()} for column, values in self._members.items()}

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return compare(self._members)

    @cached_property
    def command_scores(self) -> CommandScores | None:
        return CommandScores.of(self.outcomes, self.commands) if self.commands else None

    @cached_property
    def _members(self) -> dict[str, dict[str, list[Outcome]]]:
        members: dict[str, dict[str, list[Outcome]]] = {column: defaultdict(list) for column in self.by}
        for column, values in members.items():
            for outcome in self.outcomes:
                values[outcome.columns.get(column, "")].append(outcome)
        return {column: dict(sorted(values.items())) for column, values in members.items()}

    def confusions(self) -> Counter[tuple[str, str]]:
        """Count the (said, read) pairs of words that differ."""
        pairs = (pair for outcome in self.outcomes if outcome.failure is None for pair in outcome.alignment())
        return Counter(pair for pair in pairs if pair[0] != pair[1])

    def to_json(self) -> dict[str, Any]:
        return {
            **self.rates.to_json(),
            "calibration_error": calibration_error(self.outcomes),
            "by": {column: {v: g.to_json() for v, g in values.items()} for column, values in self.groups.items()},
            "comparisons": list(map(asdict, self.comparisons)),
            "commands": self.command_scores and asdict(self.command_scores),
            "under": {condition: rates.to_json() for condition, rates in self.under.items()},
            "notices": list(self.notices),
            "results": [
                {"path": o.name, "reference": o.reference, "text": o.hypothesis, "error": o.failure}
                for o in self.outcomes
            ],
        }
