"""Dynamic time warping (DTW) between utterances, each held as a template."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.core.kernels import kernel

_LAG = 2  # a frame's change is that from this many frames before it to as many after
_QUIET = 3.0**2  # added to every product of two frames: it keeps quiet frames near each other, whatever their noise
_DETOUR = 0.12  # for a step that holds one of the two still, against a mean cost of about 0.3
_EXAMPLES_AT_ONCE = 64


@dataclass(frozen=True)
class Template:
    """Two frames are compared by the cosine between them, each beside its change."""

    frames: np.ndarray  # [T, D] float16: each view less its mean, with a mean square length of 1
    gains: np.ndarray  # [T, 2]: what brings the frame, and its change, to their share of unit length

    @classmethod
    def of(cls, *views: np.ndarray) -> Self:
        """Take one utterance as several sequences [T, any], which then count equally."""
        centred = [view - view.mean(0) for view in views]
        frames = np.hstack([view / np.sqrt(_power(view).mean() + 1e-12) for view in centred]).astype(np.float16)
        still, change = _power(stored := frames.astype(np.float32)), _power(_changes(stored))
        weight = len(views) / (change.mean() + 1e-12)
        return cls(frames, (np.sqrt([1, weight]) / np.sqrt(still + weight * change + _QUIET)[:, None]).astype("f4"))


def _power(frames: np.ndarray) -> np.ndarray:
    return np.square(frames).sum(1)


def _changes(frames: np.ndarray) -> np.ndarray:
    padded = np.pad(frames, ((_LAG, _LAG), (0, 0)), "edge")
    return padded[2 * _LAG :] - padded[: -2 * _LAG]


class TemplateSet:
    """Templates laid end to end, so that one matrix product compares a query with many."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self._edges = np.cumsum([0, *(len(each.frames) for each in templates)])
        self._frames = np.concatenate([each.frames for each in templates], dtype=np.float32)
        self._gains = np.concatenate([each.gains for each in templates])

    def distances(self, query: Template, count: int | None = None) -> np.ndarray:
        """Return the mean cost of the best path to each of the first `count`, and to each played backward: [2, N]."""
        frames, edges, found = query.frames.astype(np.float32), self._edges[: count and count + 1], []
        both = np.vstack([frames * query.gains[:, :1], _changes(frames) * query.gains[:, 1:]])
        for first in range(0, len(edges) - 1, _EXAMPLES_AT_ONCE):
            own = edges[first : first + _EXAMPLES_AT_ONCE + 1]
            some = slice(own[0], own[-1])
            found.append(_best_paths(both @ self._frames[some].T, query.gains, self._gains[some], own - own[0]))
        return np.hstack(found)


@kernel(fastmath=True)
def _best_paths(products: np.ndarray, ours: np.ndarray, theirs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """`products` are of the query's frames, and then of their changes, with the templates' frames.

    A change is linear in the frames, so the product of two changes follows from these; backward, it changes its sign.
    """
    f, rows, found = np.float32, len(ours), np.empty((2, len(edges) - 1), np.float32)
    for index in range(len(edges) - 1):
        first, count = edges[index], edges[index + 1] - edges[index]
        costs, best = np.empty((2, count), np.float32), np.full((2, count + 1), f(1e9))
        best[0, 0] = best[1, 0] = 0
        for row in range(rows):
            for column in range(count):
                at, later, earlier = first + column, min(column + _LAG, count - 1), max(column - _LAG, 0)
                still = f(1) - (products[row, at] + f(_QUIET) * ours[row, 0]) * theirs[at, 0]
                change = (products[rows + row, first + later] - products[rows + row, first + earlier]) * theirs[at, 1]
                costs[0, column], costs[1, count - 1 - column] = still - change, still + change
            diagonal, other_diagonal, left, other_left = best[0, 0], best[1, 0], f(1e9), f(1e9)
            best[0, 0] = best[1, 0] = left
            for column in range(count):  # both directions in one loop, as each step waits for the one before
                above, other_above = best[0, column + 1], best[1, column + 1]
                cost, other_cost = costs[0, column], costs[1, column]
                left = min(diagonal + cost, min(left, above) + f(_DETOUR)) + cost
                other_left = min(other_diagonal + other_cost, min(other_left, other_above) + f(_DETOUR)) + other_cost
                best[0, column + 1], best[1, column + 1] = left, other_left
                diagonal, other_diagonal = above, other_above
        found[0, index], found[1, index] = best[0, count] / (rows + count), best[1, count] / (rows + count)
    return found
