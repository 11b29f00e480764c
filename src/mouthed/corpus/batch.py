"""Working through a manifest's recordings in parallel, so that one bad file does not stop the rest."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import digest
from mouthed.core.sensor import Hints, Recording, Sensor
from mouthed.corpus.manifest import Row
from mouthed.corpus.sensors import sensor_for

Result = TypeVar("Result")


class Source:
    """A file, opened and hashed at most once however many rows cut it."""

    def __init__(self, path: Path, hints: Hints) -> None:
        self.path, self.hints = path, hints

    @cached_property
    def sensor(self) -> Sensor:
        return sensor_for(self.path)

    @cached_property
    def digest(self) -> str:
        return digest(self.path)

    @cached_property
    def _whole(self) -> Recording:
        return self.sensor.read(self.path, self.hints)

    def recording(self, row: Row) -> Recording:
        return self._whole.cut(row.start_s, row.end_s) if row.is_part else self._whole


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each_row(
    rows: Sequence[Row], work: Callable[[Source, Row], Result], hints: Hints
) -> Iterator[tuple[int, Result | MouthedError]]:
    """Yield each row's index with its result, or with what was wrong. Files come in the order of their first rows."""
    by_file = defaultdict(list)
    for index, row in enumerate(rows):
        by_file[row.path].append(index)

    def work_through(path: Path) -> list[tuple[int, Result | MouthedError]]:
        source = Source(path, hints)
        results: list[tuple[int, Result | MouthedError]] = []
        for index in sorted(by_file[path], key=lambda index: rows[index].start_s):  # archives only read forward
            try:
                with about(path):
                    results.append((index, work(source, rows[index])))
            except MouthedError as error:
                results.append((index, type(error)(str(error))))  # without the traceback, which holds the frames
        return results

    with ThreadPoolExecutor(cores()) as pool:
        waiting: deque[Future[list[tuple[int, Result | MouthedError]]]] = deque()
        for path in by_file:
            waiting.append(pool.submit(work_through, path))
            if len(waiting) > 2 * cores():
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()
