"""The order and times of frames, from the numbers in their names: a count, a clock, or a date and a time of day."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise, zip_longest
from pathlib import PurePath

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.frames import FPS_RANGE, usual_step

_USUAL_FPS = 30.0
_UNITS_S = (1, 1e-3, 1e-6, 1e-7, 1e-9)  # Windows counts in 100 ns
_FASTER = 1.5  # than the camera's rate, which no true clock is
_MAX_JITTER = 0.35  # of the usual step; random numbers have about 0.7
_TIME_OF_DAY = re.compile(
    r"(?<!\d)(?:(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}|(?=\d{6}\D\d{3}|\d\d\D\d\d\D\d\d\D))(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d*)"
)


def numbers(name: PurePath) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name.stem)]


def in_order[Name: PurePath](names: Iterable[Name]) -> list[Name]:
    """Sort frames by their numbers (9 before 10), leaving out the hidden twins that macOS adds."""
    return sorted((name for name in names if not name.name.startswith(".")), key=lambda name: (numbers(name), name))


@dataclass(frozen=True)
class Numbering[Name: PurePath]:
    """Frames in order of time, and the number that tells each one's time, less the first's."""

    names: list[Name]
    values: np.ndarray
    is_count: bool

    def times_s(self, fps: float | None, overriding: bool) -> np.ndarray | None:
        """`fps` is the camera's rate, if it is known. It is `overriding` if the user gave it."""
        if self.is_count or len(self.names) < 2:
            return self.values / fps if fps else None
        clock_s, steps = in_seconds(self.values, fps), np.diff(self.values)
        if not fps:
            return clock_s
        too_fast = clock_s is not None and usual_step(clock_s) * fps * _FASTER < 1
        if clock_s is None or (overriding and (too_fast or np.ptp(steps) == 0)):
            return self.values / usual_step(self.values) / fps
        if too_fast:
            cause = f"its frames' numbers go up by {usual_step(self.values):g}, which is no count or clock at {fps:g}"
            raise MouthedError(f"{cause} frames/s. Pass --fps, with the rate of the frames that are there.")
        return clock_s


def numbering[Name: PurePath](names: Sequence[Name], fps: float | None) -> Numbering[Name]:
    """Take names that are `in_order`. A clock is better than a count, as it shows frames that were never counted."""
    names, one_series = _series(names)
    columns = list(zip_longest(*(re.findall(r"\d+", name.stem) for name in names), fillvalue="0"))
    count = next((column for column in columns if _is_count(_less_first(column), fps or _USUAL_FPS)), None)
    if count is None and _has_two_series(columns):
        raise _two_series(names)
    clocks = [clock for clock in _clocks(names, columns, count) if len(set(clock)) == len(names) > 1]
    steady = [clock for clock in clocks if in_seconds(np.sort(clock), fps) is not None]
    best = min(steady or clocks[-1:], key=_jitter, default=None)
    if best is not None and ((steady and _jitter(best) < _MAX_JITTER) or (count is None and len(clocks) == 1)):
        return Numbering([names[index] for index in np.argsort(best)], np.sort(best) - best.min(), False)
    if count is None and columns and not one_series:
        raise _two_series(names)
    return Numbering(names, _less_first(count) if count else np.arange(len(names), dtype=float), True)


def in_seconds(clock: np.ndarray, fps: float | None) -> np.ndarray | None:
    """Return a rising clock in the unit that gives the likeliest frame rate, if any gives a possible one."""
    if len(clock) < 2 or not (step := usual_step(clock)) > 0:
        return None
    unit_s = min(_UNITS_S, key=lambda unit_s: abs(np.log(step * unit_s * (fps or _USUAL_FPS))))
    return (clock - clock[0]) * unit_s if FPS_RANGE[0] <= 1 / (step * unit_s) <= FPS_RANGE[1] else None


def _series[Name: PurePath](names: Sequence[Name]) -> tuple[list[Name], bool]:
    """Leave out a few strays, such as a preview or a copy, and say whether the rest are named alike."""
    patterns = [re.sub(r"\d+(\.\d+)?", "0", name.stem) for name in names]
    [(usual, count)] = Counter(patterns).most_common(1)
    if len(names) - count > min(max(2, len(names) // 10), count - 1):
        return list(names), False
    return [name for name, pattern in zip(names, patterns, strict=True) if pattern == usual], True


def _has_two_series(columns: list[tuple[str, ...]]) -> bool:
    """Say whether one number counts frames, and counts them again for each value of another, such as a camera's."""
    values = [np.unique(np.array(column, float)) for column in columns]
    return any(1 < len(each) < 10 and each[-1] < 100 for each in values) and any(
        10 < len(each) < len(columns[0]) and _is_index(each) for each in values
    )


def _two_series(names: Sequence[PurePath]) -> MouthedError:
    cause = f"holds two series of frames, among {names[0].name}, {names[1].name} and {names[-1].name}"
    return MouthedError(f"{cause}. Keep only the depth frames of one take in it.")


def _is_index(values: np.ndarray) -> bool:
    return bool(np.median(np.diff(values)) == 1)


def _is_count(values: np.ndarray, fps: float) -> bool:
    """Its steps are too small for milliseconds, and leave a frame rate that can be read."""
    if len(values) < 2 or not (np.diff(values) > 0).all():
        return False
    return usual_step(values) <= max(min(fps / FPS_RANGE[0], 1000 / fps / _FASTER), 1)


def _clocks(
    names: Sequence[PurePath], columns: list[tuple[str, ...]], count: tuple[str, ...] | None
) -> Iterator[np.ndarray]:
    """Yield every way of reading the names as a clock, in any unit."""
    with suppress(ValueError):  # digits that only look like a date
        if all(found := [_TIME_OF_DAY.search(name.stem) for name in names]):
            moments = [datetime(*(int(part or 1) for part in each.groups()[:6])) for each in found if each]  # type: ignore[arg-type]
            whole_s = np.array([(moment - moments[0]).total_seconds() for moment in moments])
            yield from _with_fractions(whole_s, [each[7] or "0" for each in found if each])
            return
    for whole, fractions in pairwise(columns):
        within_second = len(set(fractions)) > 10 and _is_index(np.array(fractions, float))
        if count not in (whole, fractions) and len(set(fractions)) > 1 and not within_second:
            yield from _with_fractions(_less_first(whole), fractions)
    yield from (_less_first(column) for column in columns if column is not count)


def _with_fractions(whole: np.ndarray, fractions: Sequence[str]) -> Iterator[np.ndarray]:
    """A short fraction has lost its zeros at the end, as 1.5 has, or at the start, as a count of microseconds has."""
    width = max(map(len, fractions))
    for pad in (str.ljust, str.rjust) if min(map(len, fractions)) < width else (str.ljust,):
        yield whole + np.array([float(f"0.{pad(digits, width, '0')}") for digits in fractions])


def _less_first(column: Sequence[str]) -> np.ndarray:
    """Subtracted as integers, because a float cannot hold the nanoseconds since 1970."""
    return np.array([int(digits) - int(column[0]) for digits in column], float)


def _jitter(clock: np.ndarray) -> float:
    steps = np.diff(np.sort(clock))
    errors = np.abs(steps / np.median(steps) - 1)
    return float(np.median(errors) + 0.01 * np.minimum(errors, 1).mean())  # the mean breaks ties
