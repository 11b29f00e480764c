"""An evaluation's figures, sized for one column of a paper. The report shows some of them too."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mouthed.metrics.evaluation import Evaluation

type Draw = Callable[[Figure, Evaluation], None]

STYLE: dict[Any, Any] = {"font.size": 8, "text.parse_math": False, "legend.frameon": False}
_WIDTH_IN, _ROW_IN = 3.4, 0.16
_BLUE, _ORANGE, _GREY = "#4a86c5", "#e08a1e", "#8c8c8c"  # told apart on white and on black, and without colour vision
_MOST_GROUPS, _MOST_WORDS, _MOST_NUMBERED, _LONGEST_LABEL = 60, 20, 25, 28


def draw_groups(figure: Figure, evaluation: Evaluation) -> None:
    rates = dict([named for named in evaluation.named_rates.items() if named[1].words][:_MOST_GROUPS])
    axes = _rows(figure, list(rates))
    value, low, high = (
        np.array([(each.wer.value, each.wer.low, each.wer.high) for each in rates.values()]).reshape(-1, 3).T
    )
    axes.hlines(range(len(rates)), low, high, color=_BLUE)
    axes.plot(value, range(len(rates)), "o", color=_BLUE, markersize=4, clip_on=False)
    axes.set(xlim=(0, None), xlabel="WER, with its 95% interval")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def draw_words(figure: Figure, evaluation: Evaluation) -> None:
    worst = [each for each in evaluation.word_errors[:_MOST_WORDS] if each.errors]
    axes, left = _rows(figure, [each.word for each in worst], margin_in=0.9), np.zeros(len(worst))
    for kind, colour in (("substituted", _BLUE), ("deleted", _ORANGE), ("inserted", _GREY)):
        counts = [getattr(each, kind) for each in worst]
        axes.barh(range(len(worst)), counts, left=left, color=colour, label=kind)
        left = left + counts
    axes.set(xlabel="errors", xlim=(0, 1.03 * left.max(initial=1)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=3, handlelength=1, columnspacing=1)


def draw_confusion_matrix(figure: Figure, evaluation: Evaluation) -> None:
    matrix = evaluation.confusion_matrix
    rows, columns = _short(matrix.said), _short(matrix.read)
    cell_in = 0.24 if len(columns) <= _MOST_NUMBERED else 0.115
    margin_in = 0.4 + 0.06 * max(map(len, columns))
    figure.set_size_inches(cell_in * len(columns) + margin_in + 0.7, cell_in * len(rows) + margin_in + 0.1)
    axes = figure.subplots()
    mesh = axes.pcolormesh(*(np.arange(len(each) + 1) - 0.5 for each in (columns, rows)), matrix.shares, cmap="Blues")
    mesh.set_clim(0, 1)
    for (row, column), count in np.ndenumerate(matrix.counts):
        if count and len(columns) <= _MOST_NUMBERED:
            colour = "white" if matrix.shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=7)
    axes.set_xticks(range(len(columns)), columns, rotation=90, size=7)
    axes.set_yticks(range(len(rows)), rows, size=7)
    axes.set(xlabel="read", ylabel="said", ylim=(len(rows) - 0.5, -0.5))
    figure.colorbar(mesh, label="share of the row", format=PercentFormatter(1), aspect=30)


def draw_calibration(figure: Figure, evaluation: Evaluation) -> None:
    """A reliability diagram."""
    axes = _shares(figure, "mean confidence", "answers that are wholly right")
    axes.plot((0, 1), (0, 1), color=_GREY, linewidth=0.8, linestyle="--")
    for each in evaluation.by_confidence:
        if each.confidence is not None:
            axes.vlines(each.confidence, each.right.low, each.right.high, color=_BLUE, clip_on=False)
            axes.plot(each.confidence, each.right.value, "o", color=_BLUE, markersize=4, clip_on=False)


def draw_coverage(figure: Figure, evaluation: Evaluation) -> None:
    """A risk-coverage curve. Where several thresholds give nearly one point, the lowest is named."""
    axes, named = _shares(figure, "spoken recordings that get an answer", "answers that are wrong"), np.inf
    points = [point for point in evaluation.coverage if point.error is not None]
    errors = [point.error or 0.0 for point in points]
    axes.plot([point.coverage for point in points], errors, "o-", color=_BLUE, markersize=4, clip_on=False)
    axes.set_ylim(0, min(max([0.04, *errors]) * 1.25, 1))
    for point, error in zip(points, errors, strict=True):
        if named - point.coverage > 0.1:
            place, named = (point.coverage, error), point.coverage
            axes.annotate(f"{point.threshold:g}", place, (0, 5), textcoords="offset points", ha="center", size=7)


FIGURES: dict[str, Draw] = {
    "groups": draw_groups,
    "words": draw_words,
    "confusion_matrix": draw_confusion_matrix,
    "calibration": draw_calibration,
    "coverage": draw_coverage,
}


def _rows(figure: Figure, labels: list[str], margin_in: float = 0.6) -> Axes:
    figure.set_size_inches(_WIDTH_IN, _ROW_IN * max(len(labels), 2) + margin_in)
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), _short(labels))
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _shares(figure: Figure, across: str, up: str) -> Axes:
    figure.set_size_inches(_WIDTH_IN, 2.5)
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _short(labels: list[str]) -> list[str]:
    return [label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…" for label in labels]
