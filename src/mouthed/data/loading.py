"""Working through a manifest's recordings in parallel, so that one bad file does not stop the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import digest
from mouthed.core.model import fingerprint
from mouthed.core.parallel import in_forks, in_threads
from mouthed.core.progress import ProgressCallback
from mouthed.data.manifest import Row
from mouthed.sensors.base import Hints, Recording, Sensor
from mouthed.sensors.registry import hints_for, sensor_for


class Source:
    """A file, opened and hashed at most once however many rows cut it."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.hints = path, hints_for(path, hints)
        # Not cached_property: before Python 3.12 that holds one lock for all instances, so threads would take turns.
        self._digest = cache(digest)
        # Neither refers to self, so a source and its open file go as soon as they are let go of.
        self._sensor = sensor = cache(lambda: sensor_for(path, hints))
        self._whole = cache(lambda hints: sensor().read(path, hints))

    @property
    def sensor(self) -> Sensor:
        return self._sensor()

    def fingerprint(self, row: Row) -> str:
        """Identify a row's recording by its content, whatever the file is called."""
        beam = self._beam(row)
        return fingerprint(self._digest(self.path), float(row.start_s), row.end_s, *[] if beam is None else [beam])

    def context(self, row: Row) -> list[object]:
        """Return all else that decides a row's features, with files by their content."""
        hints = astuple(replace(self._hints(row), sensor=None))
        return [self._digest(hint) if isinstance(hint, Path) else hint for hint in hints]

    def recording(self, row: Row) -> Recording:
        whole, beam = self._whole(self._hints(row)), self._beam(row)
        whole = whole if beam is None else whole.on_beam(beam)  # type: ignore[attr-defined]
        return whole.cut(row.start_s, row.end_s) if row.is_part else whole

    def _hints(self, row: Row) -> Hints:
        return replace(self.hints, played=row.played) if row.played and self.sensor.name == "sonar" else self.hints

    def _beam(self, row: Row) -> int | None:
        return row.beam if self.sensor.name == "sonar" else None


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
    rows: Sequence[Row], work: Callable[[Source, Row], Result], hints: Hints, *, copies: bool = False
) -> Iterator[tuple[Row, Result | MouthedError]]:
    """Yield each row with its result, or with what was wrong. The rows of one file come together, in time order.

    `copies` is faster than threads, for a command that runs alone: see `in_copies`.
    """
    by_file = defaultdict(list)
    for row in rows:
        by_file[row.path].append(row)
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
        source = Source(files[index][0].path, hints)
        return [attempt(source, row) for row in files[index]]

    for index, results in enumerate((in_forks if copies else in_threads)(work_through, range(len(files)))):
        yield from zip(files[index], results, strict=True)
