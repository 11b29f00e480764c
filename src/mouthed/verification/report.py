"""The HTML report of a verifier, from which a threshold can be chosen."""

from pathlib import Path

from matplotlib.figure import Figure

from mouthed.core.figures import inline_svg
from mouthed.metrics.det_curve import draw_det, draw_scores
from mouthed.metrics.report import write_page
from mouthed.verification.evaluation import VerifierEvaluation

_LISTED_FAILURES = 20


def draw_curves(figure: Figure, evaluation: VerifierEvaluation, inches: float = 6.5) -> None:
    figure.set_size_inches(inches, inches)
    draw_det(figure, evaluation.curves(), (1 - evaluation.tnr, 1 - evaluation.tpr))


def write_report(path: Path, evaluation: VerifierEvaluation, title: str) -> None:
    calibration = evaluation.model.calibration
    curves, scores = Figure(layout="constrained"), Figure((4.6, 4.6), layout="constrained")
    draw_curves(curves, evaluation, 4.6)
    draw_scores(scores, evaluation.trials, calibration.threshold(), calibration.limits().undecided)
    write_page(
        path,
        "verification.html",
        title=title,
        notices=evaluation.notices,
        evaluation=evaluation,
        figures=evaluation.to_json(),
        rate=calibration.rate,
        det=inline_svg(curves),
        scores=inline_svg(scores),
        failures=evaluation.failures[:_LISTED_FAILURES],
    )
