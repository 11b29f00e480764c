"""Printing an evaluation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mouthed.cli.output import complain, notice, print_json, print_table

if TYPE_CHECKING:
    from mouthed.metrics.evaluation import Evaluation, Group

Table = list[tuple[object, ...]]


def print_evaluation(result: Evaluation, as_json: bool = False) -> None:
    for outcome in result.outcomes:
        if outcome.failure:
            complain(outcome.failure)
    for text in result.notices:
        notice(text)
    if as_json:
        print_json(result.to_json())
        return
    for number, table in enumerate(table for table in _tables(result) if len(table) > 1):
        print(end="\n" * bool(number))
        print_table(table)


def _groups(result: Evaluation) -> dict[str, Group]:
    return {f"{column} = {v}": group for column, values in result.groups.items() for v, group in values.items()}


def _tables(result: Evaluation) -> Iterator[Table]:
    yield result.table()
    yield [
        ("each group's WER", "groups", "mean", "standard deviation"),
        *((column, s.groups, f"{s.mean:.1%}", f"{s.deviation:.1%}") for column, s in result.spreads.items()),
    ]
    figures: dict[str, object] = {"false answers on rows with empty text": result.false_answers}
    figures["expected calibration error"] = any(o.read for o in result.outcomes) and f"{result.calibration_error:.3f}"
    yield [("answers", ""), *((name, figure) for name, figure in figures.items() if figure)]
    yield [
        ("--threshold", "coverage", "wrong answers"),
        *((p.threshold, f"{p.coverage:.1%}", f"{p.error:.1%}") for p in result.coverage[::3] if p.error is not None),
    ]
    yield [
        ("", "equal-opportunity gap", "calibration error"),
        *(
            (name, "" if g.opportunity_gap is None else f"{g.opportunity_gap:+.1%}", f"{g.calibration_error:.3f}")
            for name, g in _groups(result).items()
        ),
    ]
    yield [
        ("Welch's test", "gap in WER", "p", "adjusted p", ""),
        *(
            (f"{c.column}: {' less '.join(c.groups)}", f"{c.gap:+.1%}", f"{c.p:.3f}", f"{c.p_adjusted:.3f}", mark)
            for c in result.comparisons
            for mark in ["beyond chance" * c.significant]
        ),
    ]
    if scores := result.command_scores:
        figures = {"right": scores.accuracy, "false accepts": scores.false_accepts}
        figures |= {f"right, of {length} visemes": rate for length, rate in scores.by_visemes.items()}
        yield [("commands", ""), *((name, figure) for name, figure in figures.items() if figure)]
        yield [
            ("alike on the lips", "", "likeness", "confused"),
            *((*pair.commands, f"{pair.likeness:.2f}", pair.confused) for pair in scores.lookalikes),
        ]
