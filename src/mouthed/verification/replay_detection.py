"""Recognising a log that was presented before, by its landmarks (`vibration.landmarks`)."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

_RUN, _INTERVALS = 4, 32
_PLACES = _INTERVALS ** np.arange(_RUN)
_SLIPS = np.array(list(product((-1, 0, 1), repeat=_RUN))) @ _PLACES
_CANDIDATES = 6
_LAG_BIN_MS = 64
_MAX_STRETCH = 0.05
_CHANCE = 0.11  # that a landmark lies within a millisecond of one of an unrelated log's
_DEVIATIONS = 7.5
_MIN_SHARE = 0.3


def is_replay(marks: np.ndarray, history: Sequence[np.ndarray]) -> bool:
    """Say whether much of a log is in an earlier one, at any shift, and played up to 5% faster or slower."""
    return any(_coincide(marks - ours, history[log] - theirs) for log, ours, theirs in _candidates(marks, history))


def _candidates(marks: np.ndarray, history: Sequence[np.ndarray]) -> Iterator[tuple[int, int, np.int64]]:
    """Yield earlier logs that share many runs of intervals at about one lag, with a time in each that corresponds.

    This one pass over the history is all that grows with it.
    """
    if min(len(marks), sum(map(len, history))) <= _RUN:
        return
    times, logs = np.concatenate(history, dtype=np.int64), np.repeat(np.arange(len(history)), list(map(len, history)))
    starts = np.zeros(_INTERVALS**_RUN, np.uint16)  # where in this log each run is, give or take a millisecond
    starts[(_runs(marks)[:, None] + _SLIPS) % len(starts)] = marks[:-_RUN, None]
    shared = starts[_runs(times)]
    found = np.flatnonzero(shared)
    lags = times[found] - shared[found]
    places = (logs[found] << 20) + lags // _LAG_BIN_MS
    kinds, votes = np.unique(places, return_counts=True)
    for place in kinds[np.argsort(-votes)[:_CANDIDATES]]:
        voters = np.flatnonzero(places == place)
        middle = found[voters[np.argsort(lags[voters])[len(voters) // 2]]]
        yield logs[middle], int(shared[middle]), times[middle]


def _runs(times: np.ndarray) -> np.ndarray:
    """Number each run of intervals."""
    return np.correlate(np.diff(times) % _INTERVALS, _PLACES)


def _coincide(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Both count milliseconds from a landmark that they may share."""
    ours = ours[(ours >= theirs[0]) & (ours <= theirs[-1])]
    ours = ours[np.argsort(np.abs(ours))[:200]]
    near = np.zeros(theirs[-1] - theirs[0] + 5, bool)
    near[theirs[:, None] - theirs[0] + [1, 2, 3]] = True
    reach = int(_MAX_STRETCH * np.abs(ours).max())
    stretches = 1 + _MAX_STRETCH * np.arange(-reach, reach + 1)[:, None] / max(reach, 1)
    hits = near.take(np.rint(stretches * ours).astype(int) - theirs[0] + 2, mode="clip").sum(1).max()
    by_chance = _CHANCE * len(ours)
    return bool(hits > max(by_chance + _DEVIATIONS * np.sqrt(by_chance) + 4, _MIN_SHARE * len(ours)))
