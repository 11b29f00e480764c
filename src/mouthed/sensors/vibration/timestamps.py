"""Clock recovery: the sampling rate and the lost samples, from jittery timestamps.

An accelerometer samples evenly. Its timestamps come later, from a busy host: rounded, late, or one for a whole batch.
Interpolating at such times would scramble the voice, so they only tell the rate and where samples were lost.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from mouthed.core.errors import MouthedError

_REACH = 128  # samples; more than a batch
_MAX_BATCH = 512
_MAX_ERROR_S = 0.1
_GIVE_RATE = "Use the file as the logger wrote it, or give the rate with --fps."


class _Clock(NamedTuple):
    """The best line through the times, and how far they stray from it: at most, and as an rms."""

    ticks: np.ndarray
    period_s: float
    error_s: float
    rms_s: float


def even_clock(times_s: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the tick [N] on which each sample was taken, and the ticks in a second."""
    times_s = times_s - times_s[0]
    refuse_rounded(times_s)
    if (steps_s := np.diff(times_s)).min() < -_MAX_ERROR_S:
        raise MouthedError(f"its time runs backward after sample {steps_s.argmin() + 1}. Sort it, or split it there.")
    clocks, starts = [], np.r_[True, steps_s != 0]
    rounding_s = 0.001 * np.allclose(times_s, times_s.round(3), rtol=0, atol=1e-6)
    for lost in _gap_hypotheses(times_s):
        clocks.append(clock := _fit(np.r_[0, np.cumsum(1 + lost)], times_s))
        if _fit(clock.ticks[starts], times_s[starts]).error_s <= 0.75 * max(clock.period_s, rounding_s):
            break  # rounding explains the rest
    ticks, period_s, error_s, _ = min(clocks, key=lambda clock: clock.rms_s)
    if period_s <= 0 or error_s > max(_MAX_ERROR_S, _MAX_BATCH * period_s / 2):
        raise MouthedError(f"its rate is not steady: times are up to {error_s:.2g} s off an even clock. {_GIVE_RATE}")
    return ticks, float(f"{1 / period_s:.6g}")


def refuse_rounded(times: np.ndarray) -> None:
    distinct = 1 + np.count_nonzero(np.diff(times))
    if distinct < 2 or len(times) > _MAX_BATCH * (distinct - 1):
        cause = f"its {len(times)} samples have {distinct} different times, as when a spreadsheet rounds them"
        raise MouthedError(f"{cause}. {_GIVE_RATE}")


def usual_step(times: np.ndarray) -> float:
    """Return the time from one sample to the next. It is measured between the starts of batches, far apart."""
    steps = np.diff(times)
    starts = 1 + np.flatnonzero(steps >= 0.5 * np.minimum(steps, np.quantile(steps, 1 - 0.5 / _MAX_BATCH)).mean())
    if len(starts) < 2:
        return float(np.ptp(times) / len(steps))
    span = int(np.clip(2 * _REACH * len(starts) / len(times), 1, max(len(starts) // 4, 1)))
    return float(np.median((times[starts[span:]] - times[starts[:-span]]) / (starts[span:] - starts[:-span])))


def _fit(ticks: np.ndarray, times_s: np.ndarray) -> _Clock:
    centred, times_s = ticks - ticks.mean(), times_s - times_s.mean()
    period_s = centred @ times_s / (centred @ centred)
    errors_s = times_s - period_s * centred
    return _Clock(ticks, period_s, np.abs(errors_s).max(), errors_s.std())


def _gap_hypotheses(times_s: np.ndarray) -> Iterator[np.ndarray]:
    """Yield guesses at how many samples are missing after each one [N - 1], the simplest first."""
    steps_s, period_s = np.diff(times_s), usual_step(times_s)
    yield np.zeros(len(steps_s), int)
    if period_s <= 0:
        return
    yield _long_gaps(times_s / period_s)
    ends = np.flatnonzero(steps_s > period_s / 2)  # of packets, whose samples may share one time
    if len(ends) > 2:
        waits_s, size = steps_s[ends], int(np.median(np.diff(ends)))
        packets = waits_s / waits_s[waits_s < 1.5 * np.median(waits_s)].mean()
        counts, lost = np.rint(packets), np.zeros(len(steps_s), int)
        on_time = np.mean(np.abs(packets - counts) < 0.3) > 0.99 and np.mean(np.diff(ends) == size) > 0.5
        if counts.min() >= 1 and on_time:
            lost[ends] = np.minimum((counts - 1) * size, 2 * len(times_s))
            yield lost


def _long_gaps(periods: np.ndarray) -> np.ndarray:
    """A late batch looks like a gap too, but only after a gap do the times stay late."""
    pauses, late = np.diff(periods), periods - np.arange(len(periods))
    lost = np.zeros(len(pauses), int)
    for at in np.flatnonzero((pauses > 2.5) & (pauses == maximum_filter1d(pauses, _REACH))):
        before, after = late[: at + 1][-_REACH:], late[at + 1 :][:_REACH]
        delay = np.median(after) - np.median(before)
        if delay > max(1.5, 0.4 * pauses[at]) and after[0] > before.max() + delay / 2:
            lost[at] = round(min(delay, 2 * len(periods)))
    return lost
