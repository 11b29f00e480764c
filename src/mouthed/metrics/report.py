"""The HTML report: one file with no scripts, that loads nothing."""

from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mouthed.core.files import write_text
from mouthed.metrics.error_rates import Rates
from mouthed.metrics.evaluation import Evaluation

_LISTED = 20


def write_page(path: Path, template: str, **content: object) -> None:
    pages = Environment(loader=PackageLoader("mouthed.metrics"), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = "{:.1%}".format
    write_text(path, pages.get_template(template).render(content))


def write_report(path: Path, evaluation: Evaluation, title: str) -> None:
    outcomes = evaluation.outcomes
    wrong = [outcome for outcome in outcomes if not outcome.right]
    errors = np.bincount([min(outcome.counts[0][0], 6) for outcome in outcomes], minlength=7)
    groups = {f"WER by {by}": {v: g.rates for v, g in each.items()} for by, each in evaluation.groups.items()}
    groups |= {"WER in noise or under attack": dict(evaluation.under)} if evaluation.under else {}
    write_page(
        path,
        "report.html",
        title=title,
        notices=evaluation.notices,
        rates=evaluation.rates,
        plots=groups | {"WER by confidence": _by_confidence(evaluation)},
        groups=evaluation.groups,
        comparisons=evaluation.comparisons,
        commands=evaluation.command_scores,
        histogram=dict(zip([*"012345", "6 or more"], errors.tolist(), strict=True)),
        confusions=evaluation.confusions().most_common(_LISTED),
        worst=sorted(wrong, key=lambda outcome: (outcome.failure is None, -outcome.wer))[:_LISTED],
    )


def _by_confidence(evaluation: Evaluation) -> dict[str, Rates]:
    """Split the recordings into quarters, from the least confident to the most."""
    ranked = sorted(evaluation.outcomes, key=lambda outcome: outcome.confidence)
    quarters = [ranked[len(ranked) * i // 4 : len(ranked) * (i + 1) // 4] for i in range(4)]
    return {f"{part[0].confidence:.3f} to {part[-1].confidence:.3f}": Rates.of(part) for part in quarters if part}
