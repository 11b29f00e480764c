"""Finding the time and the three axes among a table's columns, by their names or, without a header, their values."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

HEAD_CHARACTERS = 2**14
_ROWS_ABOVE = 40
_MANIFEST = {"path", "audiofilepath", "filename"}
_BRACKETED = re.compile(r"[(\[](.*)[)\]]")
_UNIT_SUFFIX = re.compile(r"[ _](s|sec|ms|[uμ]s|ns|m?g|m/?s\^?[2²]|mps2)$")

# Patterns for a name's letters, the surest first. A bare x, y or z counts only if no accelerometer is named.
_TIMES = (r"secondselapsed", r"(sensor|elapsed|relative|unix)?time(stamps?)?|t|ts|seconds|elapsed|epoch?|millis|micros")
_AXES = (r"(.*acc.*|gf|gforce|a|arss){0}(axis)?|{0}acc.*", r"{0}(axis)?")
_OTHER_SENSORS = {  # patterns for the name of an axis, and for its unit
    "gyroscope": (r"(.*(gyr|angular|rotation).*|w|wrss){0}(axis)?|{0}gyr.*", r"(rad|deg|rev)(sec|s)|s|dps|rpm"),
    "magnetometer": (r"(.*mag.*|b){0}(axis)?", r"[uμm]?t|m?gauss"),
}
_MIN_BARE_ROWS = 16
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_UNITS = {"g": "g", "mg": "mg", "ms": "m/s2", "mps": "m/s2"}


@dataclass(frozen=True)
class Column:
    letters: str  # of its name
    unit: str  # its letters too: "ms" for m/s^2

    @classmethod
    def named(cls, name: str) -> Self:
        name = name.strip().casefold()
        unit = _BRACKETED.search(name) or _UNIT_SUFFIX.search(name)
        parts = (name[: unit.start()], unit[1]) if unit else (name, "")
        return cls(*("".join(filter(str.isalpha, part)) for part in parts))


@dataclass(frozen=True)
class Header:
    delimiter: str
    row: int  # how many rows are above it, or -1 for a table without one
    columns: list[Column]
    axes: list[int]  # of x, y and z
    time: int | None

    @classmethod
    def find(cls, text: str) -> Self | None:
        """Return the first row that names three axes, unless the table is a manifest. An accelerometer's come first."""
        lines = text[:HEAD_CHARACTERS].split("\n")
        for delimiter in ",;\t| ":
            rows = list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _ROWS_ABOVE + 1))
            for row, names in enumerate(rows[:_ROWS_ABOVE]):
                columns = [Column.named(name) for name in names]
                if delimiter != " " and _MANIFEST.intersection(column.letters for column in columns):
                    return None
                for pattern in (*_AXES, *(name for name, _ in _OTHER_SENSORS.values())):
                    axes = [at for axis in "xyz" if (at := _first(columns, pattern.format(axis))) is not None]
                    if len(set(axes)) == 3:
                        return cls(delimiter, row, columns, axes, _time_column(columns, rows[row + 1 : row + 2]))
        return cls._inferred(lines[:-1])

    @classmethod
    def _inferred(cls, lines: list[str]) -> Self | None:
        """Without names, a column that only rises is the time, and exactly three others must vary."""
        for delimiter in ";\t,| ":
            rows = csv.reader(filter(str.strip, map(str.strip, lines)), delimiter=delimiter, skipinitialspace=True)
            table = [[_number(cell) for cell in row] for row in rows]
            if len(table) < _MIN_BARE_ROWS or len(set(map(len, table))) > 1:
                continue
            steps = np.diff(table, axis=0)
            varies = np.isfinite(steps).all(0) & steps.any(0)
            rises = varies & (steps.sum(0) > 0.8 * np.abs(steps).sum(0))
            if len(axes := np.flatnonzero(varies & ~rises).tolist()) == 3:
                time = int(rises.argmax()) if rises.any() else None
                return cls(delimiter, -1, [Column("", "")] * len(varies), axes, time)
        return None

    @property
    def other_sensor(self) -> str | None:
        """What the axes are of, if their name or unit says that it is no accelerometer."""
        x = self.columns[self.axes[0]]
        for sensor, (name, unit) in _OTHER_SENSORS.items():
            if "acc" not in x.letters and (re.fullmatch(name.format("x"), x.letters) or re.fullmatch(unit, x.unit)):
                return sensor
        return None

    @property
    def tick_s(self) -> float | None:
        """The unit of the times, if it is named."""
        return None if self.time is None else _SECONDS.get(self.columns[self.time].unit)

    @property
    def units(self) -> str | None:
        x = self.columns[self.axes[0]]
        return "g" if x.letters.startswith("gf") else _UNITS.get(x.unit)

    def has(self, letters: str) -> bool:
        return _first(self.columns, letters) is not None


def _time_column(columns: list[Column], below: list[list[str]]) -> int | None:
    """A clock time, such as MetaWear's beside its epoch, counts only if no column of times holds a number."""
    numeric = [
        column if np.isfinite(_number(cell)) else Column("", "")
        for row in below
        for column, cell in zip(columns, row, strict=False)
    ]
    return found if (found := _first(numeric, *_TIMES)) is not None else _first(columns, *_TIMES)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _first(columns: list[Column], *patterns: str) -> int | None:
    found = (at for pattern in patterns for at, column in enumerate(columns) if re.fullmatch(pattern, column.letters))
    return next(found, None)
