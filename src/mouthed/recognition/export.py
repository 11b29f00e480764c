"""An evaluation's tables and figures as files for a paper: CSV and LaTeX, SVG and PDF."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

from mouthed.core.files import write_text
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.tables import csv_line
from mouthed.metrics.calibration import CoveragePoint
from mouthed.metrics.confusions import WordErrors
from mouthed.metrics.evaluation import Evaluation

_TABLES = ("summary", "recordings", "words", "confusions", "confusion_matrix", "coverage")
_FIGURES = [
    f"{name}.{kind}"
    for name in ("groups", "words", "confusion_matrix", "calibration", "coverage")
    for kind in ("svg", "pdf")
]
FILES = (*(f"{name}.csv" for name in _TABLES), "summary.tex", *_FIGURES)
_TEX_NAMES = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}


def write_export(folder: Path, evaluation: Evaluation, progress: ProgressCallback = NO_PROGRESS) -> None:
    """Write `FILES`. Whatever else the folder holds stays."""
    write_tables(folder, evaluation)
    _write_figures(folder, evaluation, progress)


def write_tables(folder: Path, evaluation: Evaluation) -> None:
    words = [asdict(each) | {"error_rate": each.error_rate} for each in evaluation.word_errors]
    confusions = [(*pair, count) for pair, count in evaluation.confusions().most_common()]
    matrix = evaluation.confusion_matrix
    write_table(folder / "summary.csv", evaluation.summary)
    write_table(folder / "recordings.csv", evaluation.rows)
    _write_csv(folder / "words.csv", [*_names(WordErrors), "error_rate"], (each.values() for each in words))
    _write_csv(folder / "confusions.csv", ["said", "read", "count"], confusions)
    _write_csv(folder / "coverage.csv", _names(CoveragePoint), map(astuple, evaluation.coverage))
    rows = ([said, *counts] for said, counts in zip(matrix.said, matrix.counts, strict=True))
    _write_csv(folder / "confusion_matrix.csv", ["said", *matrix.read], rows)
    write_text(folder / "summary.tex", _latex(evaluation))


def _write_figures(folder: Path, evaluation: Evaluation, progress: ProgressCallback) -> None:
    from matplotlib import rc_context

    from mouthed.core.figures import fonts_for, picture
    from mouthed.metrics.plots import FIGURES, STYLE

    labels = [*evaluation.named_rates, *evaluation.confusion_matrix.read, *(w.word for w in evaluation.word_errors)]
    fonts, missing = fonts_for("".join(labels))
    if missing:
        progress.notice(f"No installed font has {missing[:10]}, so the PDF figures show boxes. Use the SVG ones.")
    with rc_context(STYLE | {"font.family": fonts}):
        for path in (folder / name for name in _FIGURES):
            with picture(path) as figure:
                FIGURES[path.stem](figure, evaluation)


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The rows have the same keys, and there is at least one."""
    _write_csv(path, names := list(rows[0]), ([row[name] for name in names] for row in rows))


def _write_csv(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    write_text(path, "".join(csv_line(list(map(_cell, row))) for row in (header, *rows)))


def _names(kind: type[Any]) -> list[str]:
    return [field.name for field in fields(kind)]


def _cell(value: object) -> str:
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def _latex(evaluation: Evaluation) -> str:
    """A `tabular` for the booktabs package."""
    rows = [
        [f"{{{_escaped(name)}}}", str(rates.recordings)]
        + [f"{100 * r.value:.1f} [{100 * r.low:.1f}, {100 * r.high:.1f}]" for r in (rates.wer, rates.cer, rates.ser)]
        for name, rates in evaluation.named_rates.items()
        if rates.words
    ]
    header = ["", "Recordings", *(rf"{rate} (\%)" for rate in ("WER", "CER", "SER"))]
    first, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
    return "\n".join(
        [r"\begin{tabular}{lrrrr}", r"\toprule", first, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    )


def _escaped(text: str) -> str:
    def command(found: re.Match[str]) -> str:
        return rf"\text{_TEX_NAMES[found[0]]}{{}}" if found[0] in _TEX_NAMES else rf"\{found[0]}"

    return re.sub(r"[\\~^<>|#$%&_{}]", command, " ".join(text.split()))
