"""Finding the time and the three axes among a table's columns, by their names."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from typing import Self

HEAD_CHARACTERS = 2**14
_ROWS_ABOVE = 40
_MANIFEST = {"path", "audiofilepath", "filename"}
_BRACKETED = re.compile(r"[(\[](.*)[)\]]")
_UNIT_SUFFIX = re.compile(r"[ _](s|sec|ms|[uμ]s|ns|m?g|m/?s\^?[2²]|mps2)$")

# Patterns for a name's letters, the surest first. A bare x, y or z counts only if no accelerometer is named.
_TIMES = (r"secondselapsed", r"(sensor|elapsed|relative|unix)?time(stamps?)?|t|ts|seconds|elapsed|millis|micros")
_AXES = (r"(.*acc.*|gf|gforce|a|arss){0}(axis)?|{0}acc.*", r"{0}(axis)?")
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
    row: int  # how many rows are above it
    columns: list[Column]
    axes: list[int]  # of x, y and z
    time: int | None

    @classmethod
    def find(cls, text: str) -> Self | None:
        """Return the first row that names three axes, unless the table is a manifest."""
        for delimiter in ",;\t| ":
            rows = csv.reader(text[:HEAD_CHARACTERS].split("\n"), delimiter=delimiter, skipinitialspace=True)
            for row, names in enumerate(islice(rows, _ROWS_ABOVE)):
                columns = [Column.named(name) for name in names]
                if delimiter != " " and _MANIFEST.intersection(column.letters for column in columns):
                    return None
                for pattern in _AXES:
                    axes = [at for axis in "xyz" if (at := _first(columns, pattern.format(axis))) is not None]
                    if len(set(axes)) == 3:
                        return cls(delimiter, row, columns, axes, _first(columns, *_TIMES))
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


def _first(columns: list[Column], *patterns: str) -> int | None:
    found = (at for pattern in patterns for at, column in enumerate(columns) if re.fullmatch(pattern, column.letters))
    return next(found, None)
