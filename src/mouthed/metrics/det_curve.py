"""Plots of a verifier's scores: their distributions, and the detection error trade-off (DET) on probit scales."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from mouthed.metrics.detection import Trials

_TICKS = np.array([0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8])


def draw_det(figure: Figure, curves: Mapping[str, Trials], operating_point: tuple[float, float]) -> None:
    """`operating_point` holds the rates of false accepts and false rejects of the whole decision."""
    axes, limits = figure.subplots(), (_probit(_TICKS[0] / 2), _probit(0.9))
    for name, trials in curves.items():
        _, accepts, rejects = trials.curve()
        axes.plot(_probit(accepts), _probit(rejects), label=f"{name}: EER {trials.eer():.1%}")
    point = np.clip(_probit(np.array(operating_point)), *limits)
    axes.plot(*point, "ko", clip_on=False, label="threshold, with the face check")
    axes.axline((0, 0), slope=1, color="0.7", linewidth=0.8)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_TICKS), [f"{100 * tick:g}" for tick in _TICKS])
    axes.set(xlim=limits, ylim=limits, xlabel="false accepts (%)", ylabel="false rejects (%)", aspect="equal")
    axes.grid(alpha=0.3)
    for label in figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small").get_texts():
        label.set_parse_math(False)


def draw_scores(figure: Figure, trials: Trials, accept: float, undecided: float) -> None:
    axes, scored = figure.subplots(), np.isfinite(trials.scores)
    lowest, highest = np.quantile(np.r_[trials.scores[scored], accept], [0.002, 1])
    edges = np.linspace(lowest, highest, 50)
    for name, kind, colour in (("impostors", ~trials.genuine, "C1"), ("owners", trials.genuine, "C0")):
        shares = 100 * np.histogram(trials.scores[scored & kind].clip(edges[0]), edges)[0] / kind.sum()
        axes.stairs(shares, edges, fill=True, alpha=0.55, color=colour, label=name)
    if undecided < accept:
        axes.axvspan(undecided, accept, color="0.5", alpha=0.25, linewidth=0, label="asks for one more")
    axes.axvline(accept, color="k", linewidth=1, label="threshold")
    axes.set(xlabel="score", ylabel="attempts (%)")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")


def _probit(rates: np.ndarray | float) -> np.ndarray:
    return ndtri(np.clip(rates, 1e-5, 1 - 1e-5))
