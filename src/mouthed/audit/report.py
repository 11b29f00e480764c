"""An audit's findings as verdicts and tables, for the terminal and for the HTML report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mouthed.audit.verdicts import LEAST_UNITS, TOO_FEW, Verdict, interval
from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.evaluation import html_table
from mouthed.metrics.report import write_page
from mouthed.recognition.card import rounded_up

_RATES = ("AUC (95% interval)", "TPR at 1% FPR", "Trials")


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    reading: str  # how to read it


@dataclass(frozen=True, repr=False)
class AuditReport:
    """`findings` are as `--json` prints them: each figure has a `value`, and the `low` and `high` of its interval."""

    findings: dict[str, Any]

    @property
    def verdicts(self) -> list[Verdict]:
        return [Verdict(**each) for each in self.findings["verdicts"]]

    @property
    def tables(self) -> list[Table]:
        return [table for table in (*_attacks(self.findings), *_retraining(self.findings)) if table.rows]

    def write(self, path: Path, title: str) -> None:
        content = {"notices": self.findings["notices"], "sweep": self.findings.get("sweep")}
        write_page(path, "audit.html", title=title, verdicts=self.verdicts, tables=self.tables, **content)

    def __repr__(self) -> str:
        return f"<AuditReport on {self.findings['members']} members and {self.findings['others']} others>"

    def _repr_html_(self) -> str:
        verdicts = [("Attack", "Verdict", "Evidence"), *((v.attack, v.outcome, v.evidence) for v in self.verdicts)]
        tables = (html_table([(each.title, *each.columns), *each.rows], [each.reading]) for each in self.tables)
        return html_table(verdicts, self.findings["notices"]) + "".join(tables)


def _attacks(found: dict[str, Any]) -> Iterator[Table]:
    rows = [_rates(f"{by}, {test}", each) for by, tests in found["membership"].items() for test, each in tests.items()]
    if ledger := found["ledger"]:
        bounds = (f"{bound:.3f}" for bound in found["bounds"].values())
        rows.append((f"bound at epsilon {rounded_up(ledger['epsilon'])}", *bounds, ""))
    reading = "Was it trained on? An AUC of 0.5 is chance. Manifests that differ in any other way also raise it."
    yield Table("Membership", _RATES, rows, reading + ("" if ledger else " This model has no guarantee, and no bound."))
    rows = [_rates(view, each) for view, each in found["reidentification"].items()]
    reading = "Same speaker or not, for someone who holds the recordings, or only the model's embeddings of them."
    yield Table("Re-identification", _RATES, rows, reading)
    attributes = found["attributes"].items()
    rows = [_rates(f"{name}, {view}", each) for name, views in attributes for view, each in views.items()]
    yield Table("Attributes", _RATES, rows, "A manifest column, guessed for speakers that the attacker has not seen.")
    if rebuilt := found.get("inversion"):
        titles = {"chamfer_mm": "Chamfer distance (mm)", "f1": f"F1 within {found['inversion_match_mm']} mm"}
        columns = {"explained": "Variance explained"} | (titles if rebuilt["decoder"]["f1"] else {})
        rows = [_row(name, *(each[figure] for figure in columns)) for name, each in rebuilt.items()]
        reading = "The recording, rebuilt from embeddings. Only what beats the average face is a leak."
        yield Table("Inversion", tuple(columns.values()), rows, reading)


def _retraining(found: dict[str, Any]) -> Iterator[Table]:
    if canaries := found.get("canaries"):
        rows = [
            ("right guesses", f"{canaries['right']} of {canaries['guesses']}"),
            ("epsilon is at least (95% confidence)", f"{canaries['epsilon_lower_bound']:.2f}"),
            ("epsilon claimed for the run", rounded_up(canaries["epsilon"]) if canaries["epsilon"] else "none"),
        ]
        yield Table("Canaries", ("",), rows, "A lower bound above the claim disproves it. One below proves nothing.")
        sweep = [_row(f"epsilon {point['epsilon']:g}", point["wer"], point["auc"]) for point in found["sweep"]]
        yield Table("Sweep", ("WER on the others", "Membership AUC"), sweep, "A new model at each epsilon.")
        total = [("epsilon", rounded_up(found["total_epsilon"]) if found["total_epsilon"] else "unbounded")]
        yield Table("All runs together", ("",), total, "What the model and these runs would spend, were all released.")


def _rates(name: str, result: Mapping[str, Any]) -> tuple[str, ...]:
    trials = f"{result['positives']:,} against {result['negatives']:,}"
    if min(result["positive_units"], result["negative_units"]) < LEAST_UNITS:
        return *_row(name), TOO_FEW, "", trials
    return *_row(name, result["auc"], result["tpr_at_1_percent_fpr"]), trials


def _row(name: str, *figures: Mapping[str, float]) -> tuple[str, ...]:
    return name.replace("_", " "), *(interval(Estimate(**each), 3) for each in figures)
