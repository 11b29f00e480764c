"""Recognising a log that was presented before, by its landmarks (`vibration.landmarks`)."""

from collections.abc import Iterator, Sequence

import numpy as np

_CANDIDATES = 6
_LAG_BIN_MS = 64
_MAX_STRETCH = 0.05
_CHANCE = 0.11  # that a landmark lies within a millisecond of one of an unrelated log's
_DEVIATIONS = 7.5
_MIN_SHARE = 0.3


def was_presented(marks: np.ndarray, history: Sequence[np.ndarray]) -> bool:
    """Say whether much of a log is in an earlier one, at any shift, and played up to 5% faster or slower."""
    return any(_coincide(marks - ours, history[log] - theirs) for log, ours, theirs in _candidates(marks, history))


def _candidates(marks: np.ndarray, history: Sequence[np.ndarray]) -> Iterator[tuple[int, int, np.int64]]:
    """Yield earlier logs that share runs of three intervals at about one lag, with a time in each that corresponds.

    This one pass over the history is all that grows with it.
    """
    if len(marks) < 4 or sum(map(len, history)) < 4:
        return
    times, logs = np.concatenate(history, dtype=np.int64), np.repeat(np.arange(len(history)), list(map(len, history)))
    keys, firsts = np.unique(_runs(marks), return_index=True)
    runs = _runs(times)
    found = np.flatnonzero(np.isin(runs, keys, kind="table"))
    ours = marks[firsts[np.searchsorted(keys, runs[found])]]
    places = (logs[found] << 20) + (times[found] - ours) // _LAG_BIN_MS
    kinds, votes = np.unique(places, return_counts=True)
    for place in kinds[np.argsort(-votes)[:_CANDIDATES]]:
        voters = np.flatnonzero(places == place)
        middle = voters[np.argsort(times[found[voters]] - ours[voters])[len(voters) // 2]]
        yield logs[found[middle]], ours[middle], times[found[middle]]


def _runs(times: np.ndarray) -> np.ndarray:
    steps = np.diff(times).clip(0, 127)
    return steps[:-2] << 14 | steps[1:-1] << 7 | steps[2:]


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
