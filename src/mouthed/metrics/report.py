"""The HTML report: one file with no scripts, that loads nothing."""

from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from mouthed.core.figures import inline_svg
from mouthed.core.files import write_text
from mouthed.metrics.evaluation import Evaluation
from mouthed.metrics.plots import FIGURES, STYLE

_LISTED = 20


def write_page(path: Path, template: str, **content: object) -> None:
    pages = Environment(loader=PackageLoader("mouthed.metrics"), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = "{:.1%}".format
    pages.globals["zip"] = zip
    write_text(path, pages.get_template(template).render(content))


def write_report(path: Path, evaluation: Evaluation, title: str) -> None:
    outcomes = evaluation.outcomes
    wrong = [outcome for outcome in outcomes if not outcome.right]
    errors = np.bincount([min(outcome.counts[0][0], 6) for outcome in outcomes], minlength=7)
    write_page(
        path,
        "report.html",
        title=title,
        notices=evaluation.notices,
        evaluation=evaluation,
        figures={name: _svg(name, evaluation) for name in ("calibration", "coverage") if any(o.read for o in outcomes)},
        histogram=dict(zip([*"012345", "6 or more"], errors.tolist(), strict=True)),
        words=[each for each in evaluation.word_errors[:_LISTED] if each.errors],
        confusions=evaluation.confusions().most_common(_LISTED),
        worst=sorted(wrong, key=lambda outcome: (outcome.failure is None, -outcome.wer))[:_LISTED],
    )


def _svg(name: str, evaluation: Evaluation) -> str:
    with rc_context(STYLE):
        FIGURES[name](figure := Figure(layout="constrained"), evaluation)
        return inline_svg(figure)
