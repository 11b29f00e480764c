"""What a manifest's columns mean, under our names and under those that other tools give them."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from mouthed.core.errors import MouthedError

# The first that a manifest has takes our name. Any others are ordinary columns.
_NAMES = {
    "path": ("path", "audio_filepath", "file_name", "filename", "file_path", "filepath", "file"),
    "text": ("text", "transcription", "transcript", "sentence"),
    "speaker": ("speaker", "speaker_id", "spk_id", "client_id"),
}
_KNOWN = {name for names in _NAMES.values() for name in names}
_SURE_PATHS = _NAMES["path"][:3]  # the others are also found in the preambles of sensors' logs
_TIME = re.compile(
    r"(start|begin|onset|offset|end|stop|duration)(?:_?time)?_?[(\[]?(s|secs?|seconds|ms|frames?|samples?)?[)\]]?"
)
_CLOCK = re.compile(r"(?:(\d{1,2}):|(?=.*\.))(\d{1,2}):(\d\d(?:\.\d+)?)")  # 0:03 alone may be hours and minutes


def column_name(header: str) -> str:
    return "_".join(header.lower().split())


def header_score(names: Collection[str]) -> int:
    """Count the columns that we know in a row that may be a header. It is 0 unless one of them is a path."""
    known = _KNOWN.intersection(names)
    return len(known) if known.intersection(_NAMES["path"] if len(known) > 1 else _SURE_PATHS) else 0


@lru_cache
def our_names(names: tuple[str, ...]) -> tuple[str, ...]:
    found = {next((name for name in others if name in names), ours): ours for ours, others in _NAMES.items()}
    return tuple(found.get(name, name) for name in names)


def standardized(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return rows under our names. In NeMo's manifests, a `duration` without an `offset` counts from the start."""
    rows = list(rows)
    nemo = any("offset" in row or "audio_filepath" in row for row in rows)
    renamed = [dict(zip(our_names(tuple(row)), row.values(), strict=True)) for row in rows]
    return [row | {"offset": ""} if nemo and "duration" in row and "offset" not in row else row for row in renamed]


def is_time(name: str) -> bool:
    """Say whether a column tells which part of a take a row means."""
    return bool(_TIME.fullmatch(name))


def part_of(cells: Mapping[str, str]) -> tuple[float, float | None]:
    """Return a row's start and end in seconds. Without a column of starts, a duration only describes the take."""
    starts, ends, durations = _time_columns(tuple(cells))

    def first(names: Iterable[str]) -> float | None:
        return next((seconds(cells[name], name) for name in names if cells[name]), None)

    start_s, end_s = first(starts) or 0.0, first(ends)
    if end_s is None and starts and (duration_s := first(durations)):  # NeMo takes 0 as "to the end"
        end_s = start_s + duration_s
    if end_s is not None and end_s <= start_s:
        raise MouthedError(f"ends at {end_s:g} s, which is not after its start. Fix its times.")
    return start_s, end_s


@lru_cache
def _time_columns(names: tuple[str, ...]) -> tuple[list[str], ...]:
    """Return the columns of starts, of ends and of durations. Beside `start_s` or `end_s`, no other name counts."""
    words = {name: found[1] for name in names if (found := _TIME.fullmatch(name))}
    starting = {"start", "begin", "onset"} | (set() if "onset" in words.values() else {"offset"})  # as in phonetics
    starts = [name for name, word in words.items() if word in starting]
    ends = [name for name, word in words.items() if word not in starting and word != "duration"]
    durations = [name for name, word in words.items() if word == "duration"]
    if "start_s" in names:
        starts = ["start_s", *{"offset"}.intersection(starts)]
    return starts, ["end_s"] if "end_s" in names else ends, durations


def seconds(cell: str, column: str) -> float:
    remedy = "Give seconds from the start, such as 12.5, or rename the column if it means something else."
    unit = found[2] or "s" if (found := _TIME.fullmatch(column)) else "s"
    if unit.startswith(("frame", "sample")):
        raise MouthedError(f"{column} counts {unit.removesuffix('s')}s. {remedy}")
    number = cell.replace(",", ".")
    if clock := _CLOCK.fullmatch(number):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (unit == "ms" and re.fullmatch(r"\d+,\d{3}", cell)):  # 1,500 may be either
        raise MouthedError(f"{column} is '{cell}'. {remedy}")
    return value / 1000 if unit == "ms" else value
