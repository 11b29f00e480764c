"""An evaluation's tables and figures as files for a paper: CSV and LaTeX, SVG and PDF."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from mouthed.core.files import write_text
from mouthed.data.manifest import write_manifest
from mouthed.data.tables import csv_line
from mouthed.metrics.evaluation import Evaluation

_TABLES = ("summary", "recordings", "words", "confusions", "confusion_matrix", "coverage")
_FIGURES = [
    f"{name}.{kind}"
    for name in ("groups", "words", "confusion_matrix", "calibration", "coverage")
    for kind in ("svg", "pdf")
]
FILES = (*(f"{name}.csv" for name in _TABLES), "summary.tex", *_FIGURES)
_TEX_NAMES = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}


def write_export(folder: Path, evaluation: Evaluation) -> None:
    """Write `FILES`. Whatever else the folder holds stays."""
    from matplotlib import rc_context

    from mouthed.core.figures import fonts_for, picture
    from mouthed.metrics.plots import FIGURES, STYLE

    matrix = evaluation.confusion_matrix
    tables = {
        "summary": evaluation.summary,
        "recordings": evaluation.rows,
        "words": [asdict(each) | {"error_rate": each.error_rate} for each in evaluation.word_errors],
        "confusions": [{"said": s, "read": r, "count": n} for (s, r), n in evaluation.confusions().most_common()],
        "coverage": list(map(asdict, evaluation.coverage)),
    }
    for name, rows in tables.items():
        write_table(folder / f"{name}.csv", rows)
    lines = [
        ["", *matrix.read],
        *([said, *map(str, row)] for said, row in zip(matrix.said, matrix.counts, strict=True)),
    ]
    write_text(folder / "confusion_matrix.csv", "".join(map(csv_line, lines)))
    write_text(folder / "summary.tex", _latex(evaluation))
    labels = "".join([*evaluation.named_rates, *(each.word for each in evaluation.word_errors)])
    with rc_context(STYLE | {"font.family": fonts_for(labels)}):
        for path in (folder / name for name in _FIGURES):
            with picture(path) as figure:
                FIGURES[path.stem](figure, evaluation)


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    write_manifest(path, [{name: _cell(value) for name, value in row.items()} for row in rows])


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
