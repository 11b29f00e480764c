"""An audit's findings as tables, for the terminal and for the HTML report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mouthed.metrics.evaluation import html_table
from mouthed.metrics.report import write_page
from mouthed.recognition.card import rounded_up

_RATES = ("AUC (95% interval)", "TPR at 1% FPR")


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    reading: str  # how to read it


def write_audit(path: Path, found: dict[str, Any], title: str) -> None:
    write_page(
        path, "audit.html", title=title, notices=found["notices"], tables=tables(found), sweep=found.get("sweep")
    )


def tables(found: dict[str, Any]) -> list[Table]:
    return [table for table in (*_attacks(found), *_retraining(found)) if table.rows]


def _attacks(found: dict[str, Any]) -> Iterator[Table]:
    rows = [
        _row(f"{unit}, {test}", each) for unit, tests in found["membership"].items() for test, each in tests.items()
    ]
    if ledger := found["ledger"]:
        rows.append(
            (f"bound at epsilon {rounded_up(ledger['epsilon'])}", *(f"{b:.3f}" for b in found["bounds"].values()))
        )
    reading = "Was it trained on? An AUC of 0.5 is chance. Manifests that differ in any other way also raise it."
    yield Table("Membership", _RATES, rows, reading + ("" if ledger else " This model has no guarantee, and no bound."))
    rows = [_row(view, each) for view, each in found["reidentification"].items()]
    reading = "Same speaker or not, for someone who holds the recordings, or only the model's embeddings of them."
    yield Table("Re-identification", _RATES, rows, reading)
    rows = [
        _row(f"{name}, {view}", each) for name, views in found["attributes"].items() for view, each in views.items()
    ]
    yield Table("Attributes", _RATES, rows, "A manifest column, guessed for speakers that the attacker has not seen.")
    if "inversion" in found:
        columns = "Chamfer distance (mm)", f"F1 within {found['inversion_match_mm']} mm"
        reading = "The mouth's surface, rebuilt from embeddings. Only what beats the average face is a leak."
        yield Table("Inversion", columns, [_row(name, each) for name, each in found["inversion"].items()], reading)


def _retraining(found: dict[str, Any]) -> Iterator[Table]:
    if canaries := found.get("canaries"):
        rows = [
            ("right guesses", f"{canaries['right']} of {canaries['guesses']}"),
            ("epsilon is at least (95% confidence)", f"{canaries['epsilon_lower_bound']:.2f}"),
            ("epsilon claimed for the run", rounded_up(canaries["epsilon"]) if canaries["epsilon"] else "none"),
        ]
        yield Table("Canaries", ("",), rows, "A lower bound above the claim disproves it. One below proves nothing.")
        sweep = [_row(f"epsilon {p['epsilon']:g}", {"wer": p["wer"], "auc": p["auc"]}) for p in found["sweep"]]
        yield Table("Sweep", ("WER on the others", "Membership AUC"), sweep, "A new model at each epsilon.")
        total = [("epsilon", rounded_up(found["total_epsilon"]) if found["total_epsilon"] else "unbounded")]
        yield Table("All runs together", ("",), total, "What the model and these runs would spend, were all released.")


def _row(name: str, figures: dict[str, dict[str, float]]) -> tuple[str, ...]:
    return name.replace("_", " "), *(
        "{value:.3f} ({low:.3f} to {high:.3f})".format(**each) for each in figures.values()
    )


@dataclass(frozen=True, repr=False)
class AuditReport:
    """`findings` are as `--json` prints them: each figure has a `value`, and the `low` and `high` of its interval."""

    findings: dict[str, Any]

    @property
    def tables(self) -> list[Table]:
        return tables(self.findings)

    def __repr__(self) -> str:
        return f"<AuditReport on {self.findings['members']} members and {self.findings['others']} others>"

    def _repr_html_(self) -> str:
        return "".join(html_table([(each.title, *each.columns), *each.rows], [each.reading]) for each in self.tables)
