"""Replay detection for the logs that a store of format 1 had seen, of which it kept only the `energy_peaks`.

As in audio fingerprinting, runs of intervals between peaks are hashed, and equal hashes vote for an earlier log and a
lag. The best candidates are then checked peak by peak.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

_RUN, _INTERVALS = 4, 32
_PLACES = _INTERVALS ** np.arange(_RUN)
_JITTER_OFFSETS = np.array(list(product((-1, 0, 1), repeat=_RUN))) @ _PLACES
_CANDIDATES = 6
_LAG_BIN_MS = 64
_MAX_STRETCH = 0.05
_CHANCE = 0.11  # that a peak lies within a millisecond of one of an unrelated log's
_DEVIATIONS = 7.5
_MIN_SHARE = 0.3


def is_replay(peaks: np.ndarray, history: Sequence[np.ndarray]) -> bool:
    """Say whether much of a log is in an earlier one, at any shift, and played up to 5% faster or slower."""
    return any(
        _peaks_coincide(peaks - ours, history[log] - theirs) for log, ours, theirs in _candidates(peaks, history)
    )


def _candidates(peaks: np.ndarray, history: Sequence[np.ndarray]) -> Iterator[tuple[int, int, np.int64]]:
    """Yield earlier logs that share many runs of intervals at about one lag, with a time in each that corresponds.

    This one pass over the history is all that grows with it.
    """
    if min(len(peaks), sum(map(len, history))) <= _RUN:
        return
    times, logs = np.concatenate(history, dtype=np.int64), np.repeat(np.arange(len(history)), list(map(len, history)))
    starts = np.zeros(_INTERVALS**_RUN, np.uint16)  # where in this log each run is, give or take a millisecond
    starts[(_interval_hashes(peaks)[:, None] + _JITTER_OFFSETS) % len(starts)] = peaks[:-_RUN, None]
    shared = starts[_interval_hashes(times)]
    found = np.flatnonzero(shared)
    lags = times[found] - shared[found]
    places = (logs[found] << 20) + lags // _LAG_BIN_MS
    kinds, votes = np.unique(places, return_counts=True)
    for place in kinds[np.argsort(-votes)[:_CANDIDATES]]:
        voters = np.flatnonzero(places == place)
        middle = found[voters[np.argsort(lags[voters])[len(voters) // 2]]]
        yield logs[middle], int(shared[middle]), times[middle]


def _interval_hashes(times: np.ndarray) -> np.ndarray:
    """Return a hash of each run of `_RUN` intervals between peaks."""
    return np.correlate(np.diff(times) % _INTERVALS, _PLACES)


def _peaks_coincide(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Say whether far more peaks line up than by chance. Both count milliseconds from a peak that they may share."""
    ours = ours[(ours >= theirs[0]) & (ours <= theirs[-1])]
    ours = ours[np.argsort(np.abs(ours))[:200]]
    near = np.zeros(theirs[-1] - theirs[0] + 5, bool)
    near[theirs[:, None] - theirs[0] + [1, 2, 3]] = True
    reach = int(_MAX_STRETCH * np.abs(ours).max())
    stretches = 1 + _MAX_STRETCH * np.arange(-reach, reach + 1)[:, None] / max(reach, 1)
    hits = near.take(np.rint(stretches * ours).astype(int) - theirs[0] + 2, mode="clip").sum(1).max()
    by_chance = _CHANCE * len(ours)
    return bool(hits > max(by_chance + _DEVIATIONS * np.sqrt(by_chance) + 4, _MIN_SHARE * len(ours)))
