"""The result of an evaluation: error rates overall, by group and under harder conditions, and paired comparisons."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from html import escape
from statistics import fmean, stdev
from typing import Any

from mouthed.core.errors import MouthedError
from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.calibration import CoveragePoint, calibration_error, error_against_coverage, false_answers
from mouthed.metrics.commands import CommandScores
from mouthed.metrics.confusions import ConfusionMatrix, WordErrors, errors_by_word, word_pairs
from mouthed.metrics.error_rates import Outcome, Rates, wer_gap
from mouthed.metrics.fairness import Comparison, compare, true_positive_rate

_CONFIDENCE_BANDS = 5


@dataclass(frozen=True)
class Group:
    rates: Rates
    opportunity_gap: float | None  # its true positive rate less everyone's
    calibration_error: float

    def to_json(self) -> dict[str, Any]:
        fairness = {"equal_opportunity_gap": self.opportunity_gap, "calibration_error": self.calibration_error}
        return self.rates.to_json() | fairness


@dataclass(frozen=True)
class Spread:
    """The WERs of a column's groups, each counting once: what papers give over their speakers or folds."""

    groups: int
    mean: float
    deviation: float


@dataclass(frozen=True)
class ConfidenceBand:
    name: str
    confidence: float | None  # the mean, where the recordings were answered
    rates: Rates

    @property
    def right(self) -> Estimate:
        return Estimate(1 - self.rates.ser.value, 1 - self.rates.ser.high, 1 - self.rates.ser.low)


@dataclass(frozen=True, repr=False)
class Evaluation:
    outcomes: Sequence[Outcome]
    by: Sequence[str] = ()  # manifest columns to group by
    notices: Sequence[str] = field(default_factory=list)
    commands: Sequence[str] = ()  # all that the model can answer, where that is a short list
    under: Mapping[str, Rates] = field(default_factory=dict)  # the same recordings in noise, or under attack

    @cached_property
    def rates(self) -> Rates:
        return Rates.of(self.outcomes)

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction. `rates.wer` has its interval too."""
        return self.rates.wer.value

    @property
    def cer(self) -> float:
        return self.rates.cer.value

    @property
    def ser(self) -> float:
        return self.rates.ser.value

    @property
    def rows(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: each recording's row of the manifest, with what was read and its errors."""
        blank = dict.fromkeys((name for outcome in self.outcomes for name in outcome.columns), "")
        return [blank | outcome.to_row() for outcome in self.outcomes]

    @property
    def named_rates(self) -> dict[str, Rates]:
        """The rates of all recordings, of each group, and under each condition."""
        groups = {f"{column} = {v}": g.rates for column, values in self.groups.items() for v, g in values.items()}
        return {"all": self.rates, **groups, **self.under}

    @property
    def summary(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: a row for each of `named_rates`."""
        return [
            {"group": name, "recordings": rates.recordings, "failed": rates.failed}
            | {
                f"{kind}{suffix}": figure
                for kind, rate in (("wer", rates.wer), ("cer", rates.cer), ("ser", rates.ser))
                for suffix, figure in (("", rate.value), ("_low", rate.low), ("_high", rate.high))
            }
            for name, rates in self.named_rates.items()
        ]

    def table(self) -> list[tuple[object, ...]]:
        """Return `named_rates` for people to read, under a header."""
        return [
            ("", "recordings", "failed", f"WER (95% interval, over {self.rates.resampled})", "CER", "SER"),
            *(
                (name, r.recordings, r.failed, *((r.wer, r.cer) if r.words else ("no words", "")), r.ser)
                for name, r in self.named_rates.items()
            ),
        ]

    def __repr__(self) -> str:
        return f"<Evaluation of {self.rates.recordings} recordings: WER {self.rates.wer}>"

    def _repr_html_(self) -> str:
        return html_table(self.table(), self.notices)

    @cached_property
    def groups(self) -> dict[str, dict[str, Group]]:
        """For each value of each column in `by`."""
        everyone = true_positive_rate(self.outcomes, self.commands) or 0

        def group(outcomes: Sequence[Outcome]) -> Group:
            own = true_positive_rate(outcomes, self.commands)
            return Group(Rates.of(outcomes), None if own is None else own - everyone, calibration_error(outcomes))

        return {column: {v: group(each) for v, each in values.items()} for column, values in self._members.items()}

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        """For each column in `by` that has several groups in which something was said."""
        wers = {
            column: [group.rates.wer.value for group in values.values() if group.rates.words]
            for column, values in self.groups.items()
        }
        return {column: Spread(len(each), fmean(each), stdev(each)) for column, each in wers.items() if len(each) > 1}

    @cached_property
    def by_confidence(self) -> list[ConfidenceBand]:
        """Every recording is in one band. The first is of those without an answer."""
        bands, count = defaultdict[int, list[Outcome]](list), _CONFIDENCE_BANDS
        for each in self.outcomes:
            bands[min(int(each.confidence * count), count - 1) if each.read else -1].append(each)
        return [
            ConfidenceBand(
                f"{at / count:.1f} to {(at + 1) / count:.1f}", fmean(o.confidence for o in band), Rates.of(band)
            )
            if at >= 0
            else ConfidenceBand("no answer", None, Rates.of(band))
            for at, band in sorted(bands.items())
        ]

    @cached_property
    def calibration_error(self) -> float:
        return calibration_error(self.outcomes)

    @cached_property
    def coverage(self) -> list[CoveragePoint]:
        return error_against_coverage(self.outcomes)

    @cached_property
    def false_answers(self) -> Estimate | None:
        """Of the rows with empty text, the share that got words."""
        return false_answers(self.outcomes)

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
        pairs = word_pairs([outcome for outcome in self.outcomes if outcome.failure is None])
        return Counter({pair: count for pair, count in pairs.items() if pair[0] != pair[1]})

    @cached_property
    def word_errors(self) -> list[WordErrors]:
        return errors_by_word(self.outcomes)

    @cached_property
    def confusion_matrix(self) -> ConfusionMatrix:
        return ConfusionMatrix.of(self.outcomes)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.rates.to_json(),
            "calibration_error": self.calibration_error,
            "coverage": list(map(asdict, self.coverage)),
            "false_answers": self.false_answers and self.false_answers.value,
            "by": {column: {v: g.to_json() for v, g in values.items()} for column, values in self.groups.items()},
            "spreads": {column: asdict(spread) for column, spread in self.spreads.items()},
            "words": list(map(asdict, self.word_errors)),
            "comparisons": list(map(asdict, self.comparisons)),
            "commands": self.command_scores and asdict(self.command_scores),
            "under": {condition: rates.to_json() for condition, rates in self.under.items()},
            "notices": list(self.notices),
            "results": [
                {
                    "path": o.name,
                    "reference": o.reference,
                    "text": o.hypothesis,
                    "confidence": o.confidence,
                    "error": o.failure,
                }
                for o in self.outcomes
            ],
        }


@dataclass(frozen=True, repr=False)
class PairedComparison:
    """Two models on the same recordings. Pairing cancels how hard each recording is, which narrows the interval."""

    first: Evaluation
    second: Evaluation

    def __post_init__(self) -> None:
        ours, theirs = ([(o.name, o.reference) for o in each.outcomes] for each in (self.first, self.second))
        if ours != theirs:
            raise MouthedError("the two evaluations are not of the same recordings. Give both one test set.")

    @cached_property
    def gap(self) -> Estimate:
        """The first's WER less the second's, with a paired 95% interval."""
        return wer_gap(self.first.outcomes, self.second.outcomes)

    @property
    def significant(self) -> bool:
        return self.gap.low > 0 or self.gap.high < 0

    def __repr__(self) -> str:
        return f"<PairedComparison: WER {self.first.wer:.1%} less {self.second.wer:.1%} is {self.gap}>"

    def _repr_html_(self) -> str:
        rows = [("", "WER"), ("first", self.first.rates.wer), ("second", self.second.rates.wer), ("gap", self.gap)]
        return html_table(rows, [f"The gap is {'beyond' if self.significant else 'within'} chance."])


def html_table(table: Sequence[Sequence[object]], notes: Sequence[str]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    lines = line(table[0], "th") + "".join(line(row, "td") for row in table[1:])
    return f"<table>{lines}</table>" + "".join(f"<p>{escape(note)}</p>" for note in notes)
