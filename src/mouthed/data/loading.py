"""Working through a manifest's recordings in parallel, so that one bad file does not stop the rest."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import digest
from mouthed.core.model import fingerprint
from mouthed.core.parallel import in_forks, in_threads
from mouthed.core.progress import ProgressCallback
from mouthed.data.manifest import Row
from mouthed.sensors.base import Hints, LipSensor, Recording, Sensor
from mouthed.sensors.registry import sensor_for, sensor_of


class Source:
    """A file, opened and hashed at most once however many rows cut it. Or else a recording that is in memory."""

    def __init__(self, path: Path, hints: Hints, loaded: Recording | None = None) -> None:
        self.path, self._given, self._loaded = path, hints, loaded
        self._digest, self._opened = cache(digest), dict[Hints, Recording]()

    @classmethod
    def of(cls, row: Row, hints: Hints) -> Self:
        return cls(row.path, hints, row.recording)

    @cached_property
    def sensor(self) -> Sensor:
        return sensor_for(self.path, self._given) if self._loaded is None else sensor_of(self._loaded, self._given)

    @property
    def cached(self) -> bool:
        """Whether its features may be kept on disk. What the user has kept off the disk stays off it."""
        return self._loaded is None and self.sensor.cached

    def hints(self, row: Row) -> Hints:
        given = replace(self._given, played=row.played or self._given.played, audio=self._given.audio or row.audio)
        return self.sensor.hints_for(self.path, given) if self._loaded is None else given

    def fingerprint(self, row: Row) -> str:
        """Identify a row's recording by its content, whatever the file is called."""
        content, beam = self._digest(self.path) if self._loaded is None else self._loaded_digest, self._beam(row)
        return fingerprint(content, float(row.start_s), row.end_s, *[] if beam is None else [beam])

    def context(self, row: Row) -> list[object]:
        """Return all else that decides a row's features, with files by their content."""
        hints = self.hints(row)
        given = [
            self._digest(hint) if isinstance(hint, Path) else hint
            for hint in vars(replace(hints, sensor=None)).values()
        ]
        return [*given, list(map(self._digest, self.sensor.sidecars(self.path, hints)))]

    def recording(self, row: Row) -> Recording:
        if (hints := self.hints(row)) not in self._opened:
            self._opened[hints] = self._open(hints)
        whole, beam = self._opened[hints], self._beam(row)
        whole = whole if beam is None else whole.on_beam(beam)  # type: ignore[attr-defined]
        return whole.cut(row.start_s, row.end_s) if row.is_part else whole

    def _open(self, hints: Hints) -> Recording:
        if self._loaded is None:
            return self.sensor.read(self.path, hints)
        return self.sensor.with_audio(self._loaded, hints.audio) if isinstance(self.sensor, LipSensor) else self._loaded

    def _beam(self, row: Row) -> int | None:
        return row.beam if self.sensor.has_beams else None

    @cached_property
    def _loaded_digest(self) -> str:
        hashed = hashlib.sha256()
        for part in _contents(self._loaded):
            hashed.update(part)
        return hashed.hexdigest()


def _contents(value: Any) -> Iterator[bytes]:
    """Walk through a recording's fields, and through its frames one at a time."""
    if isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, Iterable) and not isinstance(value, str | dict):
        yield from chain.from_iterable(map(_contents, value))
    elif is_dataclass(value):
        yield from _contents([getattr(value, field.name) for field in fields(value) if field.repr])
    else:
        yield repr(value).encode()


def usable_rows[Result](
    rows: Sequence[Row], work: Callable[[Source, Row], Result], hints: Hints, progress: ProgressCallback
) -> Iterator[tuple[Row, Result]]:
    """Like `each_row`, but rows that fail are left out with a notice. If most of them fail, that is an error."""
    failures = []
    try:
        for count, (row, result) in enumerate(each_row(rows, work, hints), 1):
            progress.update("Reading recordings", count / len(rows))
            if isinstance(result, MouthedError):
                failures.append(result)
            else:
                yield row, result
    finally:  # also when the caller has had enough
        for failure in failures if 2 * len(failures) <= len(rows) else ():
            progress.notice(f"Left out {failure}")
    if 2 * len(failures) > len(rows):
        raise MouthedError(f"{len(failures)} of {len(rows)} recordings cannot be used, such as {failures[0]}")


def each_row[Result](
    rows: Sequence[Row], work: Callable[[Source, Row], Result], hints: Hints, *, forks: bool = False
) -> Iterator[tuple[Row, Result | MouthedError]]:
    """Yield each row with its result, or with what was wrong. The rows of one file come together, in time order.

    `forks` is faster than threads, for a command that runs alone: see `in_forks`.
    """
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.path, id(row.recording)].append(row)
    files = [sorted(parts, key=lambda row: row.start_s) for parts in by_file.values()]

    def attempt(source: Source, row: Row) -> Result | MouthedError:
        try:
            with about(row.path):
                return work(source, row)
        except MouthedError as error:
            return type(error)(str(error))  # without the traceback, which holds the frames
        except (ArithmeticError, ValueError, MemoryError) as error:  # what odd numbers can still cause in a library
            return MouthedError(f"{row.path}: could not be worked through ({error!r}). Leave it out.")

    def work_through(index: int) -> list[Result | MouthedError]:
        source = Source.of(files[index][0], hints)
        return [attempt(source, row) for row in files[index]]

    for index, results in enumerate((in_forks if forks else in_threads)(work_through, range(len(files)))):
        yield from zip(files[index], results, strict=True)
