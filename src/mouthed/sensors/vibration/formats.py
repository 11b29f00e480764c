"""Reading and writing logs: text tables from logging apps, and sound files from contact sensors."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched, chain, islice
from math import isfinite
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core import audio
from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file, read_text
from mouthed.sensors.base import Hints
from mouthed.sensors.vibration.damage import mended
from mouthed.sensors.vibration.header import HEAD_CHARACTERS, Header
from mouthed.sensors.vibration.log import GRAVITY_MS2, MAX_SAMPLES, VibrationLog
from mouthed.sensors.vibration.timestamps import refuse_rounded, usual_step

UNITS_MS2 = {"m/s2": 1.0, "g": GRAVITY_MS2, "mg": GRAVITY_MS2 / 1000}
MAX_BYTES = 64 * 2**20
_SLOWEST_STEP_S = 0.11
_GRAVITY_BLOCK_S = 0.5
_HEAD_LINES, _BLOCK_LINES = 1000, 50  # of a stream
_CLOSE_QUOTES = "Check that every quotation mark is closed."
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


def read(path: Path, hints: Hints) -> VibrationLog:
    with about(path):
        if path.suffix.lower() in audio.SUFFIXES:
            log, units = _read_sound(path), None
        else:
            log, units = read_table(path, hints.fps)
        log = mended(log)
        gravity = _units_of_gravity(log)
        if "gyro" in path.stem.lower() and not (gravity or hints.units or units):
            raise MouthedError(
                "shows no gravity and is named as a gyroscope's log. Give the accelerometer's, or else its --units."
            )
        if units := hints.units or units or gravity:
            return replace(log, samples=log.samples * _in_ms2(units))
        doubt = "it names no units and shows no gravity, so m/s2 is assumed. Give --units, unless it is a gyroscope's."
        return replace(log, problems=(*log.problems, doubt))


def read_table(path: Path, rate_hz: float | None = None) -> tuple[VibrationLog, str | None]:
    """Return a log in the file's own units, and their name if the header tells. `rate_hz` overrules the times."""
    text = read_text(path, MAX_BYTES)
    header = _header(text, rate_hz)
    log = _log_of(_numbers(text, header, rate_hz), header, rate_hz)
    # Sensor Logger gives m/s2 without gravity, in files that look like its gyroscope's. Only its uncalibrated files
    # have gravity, and may be in g.
    sensor_logger = header.has("secondselapsed") and "gyro" not in path.stem.lower() and not _units_of_gravity(log)
    return log, header.units or ("m/s2" if sensor_logger else None)


@dataclass(frozen=True)
class TableStream:
    """A table that is read while a logger writes it."""

    rate_hz: float  # as its first lines have it
    simulated: bool
    blocks: Iterator[tuple[np.ndarray, np.ndarray | None]]  # samples [N, 3], and their times in seconds

    @classmethod
    def of(cls, lines: Iterable[str], rate_hz: float | None = None) -> Self:
        lines = iter(lines)
        head = list(islice(lines, _HEAD_LINES))
        header = _header("".join(head), rate_hz)
        first, names = _numbers("".join(head), header, rate_hz), head[: header.row + 1]
        log = _log_of(first, header, rate_hz)
        tick_s = 0 if rate_hz else header.tick_s or _tick_s(first[:, 3] - first[0, 3])
        texts = ("".join([*names, *block]) for block in batched(lines, _BLOCK_LINES, strict=False))
        tables = chain([first], (_numbers(text, header, rate_hz) for text in texts))
        blocks = ((one[:, :3], None if rate_hz else (one[:, 3] - first[0, 3]) * tick_s) for one in tables)
        return cls(log.rate_hz, log.simulated, blocks)


def _header(text: str, rate_hz: float | None) -> Header:
    with parsing("log", _CLOSE_QUOTES):
        header = Header.find(text[:HEAD_CHARACTERS].replace("\N{MINUS SIGN}", "-"))
    if header is None:
        raise MouthedError("names no accelerometer axes. Start it with a header such as: time,x,y,z")
    if header.other_sensor:
        raise MouthedError(f"is a {header.other_sensor}'s log, by its header. Give the accelerometer's.")
    if header.time is None and not rate_hz:
        raise MouthedError("has no time column. Name one 'time', or give the rate with --fps.")
    return header


def _numbers(text: str, header: Header, rate_hz: float | None) -> np.ndarray:
    """Return the axes [N, 3], and the times as a fourth column unless the rate is given."""
    text = text.replace("\N{MINUS SIGN}", "-")
    wanted = header.axes if rate_hz or header.time is None else [*header.axes, header.time]
    whole = text[: text.rfind("\n") + 1] if _ends_mid_line(text, header) else text
    with parsing("log", _CLOSE_QUOTES):
        if (numbers := _parse_numeric_table(whole, header, wanted)) is not None:
            return numbers
        return np.fromiter(_parse_rows(whole, header, wanted), float).reshape(-1, len(wanted))


def _log_of(numbers: np.ndarray, header: Header, rate_hz: float | None) -> VibrationLog:
    if len(numbers) < 2:
        raise MouthedError(f"holds {len(numbers)} samples. Record it again.")
    if rate_hz:
        log = VibrationLog(numbers, rate_hz)
    else:
        times = numbers[:, 3] - numbers[0, 3]
        log = VibrationLog.from_times(times * (header.tick_s or _tick_s(times)), numbers[:, :3])
    return replace(log, simulated=header.has("simulated"))


def write_table(path: Path, log: VibrationLog) -> None:
    """Write a log of three axes in the plain form. A simulated one says so in a fifth column."""
    names, forms = ["time", "x", "y", "z"], ["%.6f", "%.5f", "%.5f", "%.5f"]
    columns = [np.arange(len(log.samples)) / log.rate_hz, *log.samples.T]
    if log.simulated:
        names, forms, columns = [*names, "simulated"], [*forms, "%d"], [*columns, np.ones(len(log.samples))]
    with atomic_file(path, durable=False) as file:
        np.savetxt(file, np.transpose(columns), forms, ",", header=",".join(names), comments="")


def _read_sound(path: Path) -> VibrationLog:
    sound = audio.Audio.open(path)
    if sound.channels > 3 or sound.frames > MAX_SAMPLES:
        raise MouthedError(
            f"has {sound.channels} channels of {sound.frames:,} samples. Export at most 3 of {MAX_SAMPLES:,}."
        )
    return VibrationLog(sound.read(), sound.rate_hz)


def _units_of_gravity(log: VibrationLog) -> str | None:
    """Return the units in which most half seconds have a mean of about one g. A wearer who turns has none overall."""
    size = min(max(round(_GRAVITY_BLOCK_S * log.rate_hz), 1), len(log.samples))
    blocks = log.samples[: len(log.samples) // size * size].reshape(-1, size, log.samples.shape[1])
    in_g = np.linalg.norm(blocks.mean(1), axis=1) / GRAVITY_MS2
    return next((name for name, ms2 in UNITS_MS2.items() if np.mean(np.abs(in_g * ms2 - 1) < 0.25) > 0.7), None)


def _in_ms2(units: str) -> float:
    name = units.lower().replace("^", "").replace("²", "2").replace("ms2", "m/s2")
    if name not in UNITS_MS2:
        raise MouthedError(f"--units is '{units}'. Give one of: {', '.join(UNITS_MS2)}.")
    return UNITS_MS2[name]


def _parse_numeric_table(text: str, header: Header, wanted: list[int]) -> np.ndarray | None:
    """Read a table of nothing but numbers, which is several times quicker than going through its rows."""
    lines = text.split("\n")[header.row + 1 :]
    with suppress(ValueError):
        table = (
            np.loadtxt(lines, delimiter=header.delimiter, comments=None, ndmin=2) if any(lines) else np.empty((0, 0))
        )
        if max(wanted) < table.shape[1] <= len(header.columns) and np.isfinite(table).all():
            return table.take(wanted, 1)
    return None


def _parse_rows(text: str, header: Header, wanted: list[int]) -> Iterator[float]:
    """Yield the wanted cells of each row that has a sample."""
    reader = csv.reader(io.StringIO(text), delimiter=header.delimiter, skipinitialspace=True)
    numbered = [f"column {at + 1}" for at in range(len(header.columns))]
    names = numbered if header.row < 0 else next(islice(reader, header.row, None))
    for row in reader:
        if len(row) > len(names) and any(cell.strip() for cell in row[len(names) :]):
            raise MouthedError(f"line {reader.line_num} has more cells than the header. Export it with decimal points.")
        try:
            numbers = [float(row[at].replace(",", ".")) for at in wanted]
        except ValueError, IndexError:
            numbers = []
        if numbers and isfinite(sum(numbers)):
            yield from numbers
        elif not _has_no_sample(row, names, header):
            found = ", ".join(f"{names[at].strip()} '{''.join(row[at : at + 1])[:30]}'" for at in wanted)
            raise MouthedError(f"line {reader.line_num} has {found}. Each must be a number: fix or remove that line.")


def _ends_mid_line(text: str, header: Header) -> bool:
    """A logger that is killed leaves half a line."""
    return text.count("\n") > header.row and text.rpartition("\n")[2].count(header.delimiter) < max(header.axes)


def _has_no_sample(row: list[str], names: list[str], header: Header) -> bool:
    """Such as an empty row, another sensor's row, a comment, or the header again."""
    empty = not any(row[at].strip() for at in header.axes if at < len(row))
    return row == names or empty or (row[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(row[0]))


def _tick_s(times: np.ndarray) -> float:
    """Infer the unit of the times: exactly one of s, ms, us and ns puts the rate between 9 Hz and 9 kHz."""
    refuse_rounded(times)
    step = usual_step(times)
    return next((tick_s for tick_s in (1.0, 1e-3, 1e-6) if step * tick_s < _SLOWEST_STEP_S), 1e-9)
