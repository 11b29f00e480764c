"""Recording a corpus: cutting a live source into takes of one utterance each, and keeping them with a manifest.

A take is on the disk before the manifest names it, so a kill loses none.
"""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from mouthed.core.errors import MouthedError, about
from mouthed.data.manifest import MAX_TEXT_CHARACTERS, Row, read_rows, write_manifest
from mouthed.sensors.base import LipSensor, Recording, Signal, Utterance
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.text.normalize import normalize

_SLACK_S = 1.5  # more than the lead-in that an utterance may still claim


class TakeFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, folder / "manifest.csv"

    def rows(self) -> list[Row]:
        return read_rows(self.manifest) if self.manifest.exists() else []

    def add(self, sensor: LipSensor, clip: Recording, text: str, speaker: str, replacing: str | None = None) -> str:
        """Return the new take's name, once it is safe. The one that it replaces goes only then."""
        if not normalize(text) or max(len(text), len(speaker)) > MAX_TEXT_CHARACTERS or "\0" in text + speaker:
            raise MouthedError(f"a take needs words, in at most {MAX_TEXT_CHARACTERS} characters. Type the phrase.")
        with self._changing(replacing) as rows:
            cells = sensor.write_take(self.folder / f"take-{secrets.token_hex(6)}", clip)
            rows.append({"path": cells["path"], "text": text, "speaker": speaker} | cells)
        return cells["path"]

    def delete(self, name: str) -> None:
        with self._changing(name):
            pass

    @contextmanager
    def _changing(self, unwanted: str | None) -> Iterator[list[dict[str, str]]]:
        """Yield the manifest's rows to change. Only a take that was named here is ever deleted."""
        with about(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", mode=0o600):
                earlier = [dict(row.columns) for row in self.rows()]
                rows = [row for row in earlier if row["path"] != unwanted]
                if unwanted is not None and not (is_take(unwanted) and len(rows) < len(earlier)):
                    raise MouthedError("has no such take. Reload the list.")
                yield rows
                if rows:
                    columns = dict.fromkeys((name for row in rows for name in row), "")
                    write_manifest(self.manifest, [columns | row for row in rows])
                else:
                    self.manifest.unlink()
                if unwanted:
                    (self.folder / unwanted).unlink(missing_ok=True)


def is_take(name: str) -> bool:
    stem, _, suffix = name.removeprefix("take-").partition(".")
    return name.startswith("take-") and stem.isalnum() and suffix.isalnum()


def takes_of(chunks: Iterable[Any], sensor: LipSensor, watch: Callable[[Signal], None]) -> Iterator[Recording]:
    """`watch` is told after every chunk how the signal is."""
    listener, now_s, busy = sensor.listener({}), 0.0, set[int | None]()
    held: deque[tuple[float, Any]] = deque()

    def finished(utterances: Iterable[Utterance]) -> Iterator[Recording]:
        for found in utterances:
            (busy.discard if found.final else busy.add)(found.beam)
            if found.final and found.features.moving:
                whole, first_s = sensor.join([chunk for _, chunk in held]), held[0][0]
                take = whole.cut(max(found.start_s - first_s, 0), (found.end_s or now_s) - first_s)
                yield take if found.beam is None else take.on_beam(found.beam)  # type: ignore[attr-defined]

    for chunk in chunks:
        held.append((now_s, chunk))
        now_s += chunk.seconds
        yield from finished(listener.push(chunk))
        watch(listener.signal)
        while held[0][0] + held[0][1].seconds < now_s - (MAX_UTTERANCE_S if busy else _SLACK_S) - _SLACK_S:
            held.popleft()
    yield from finished(listener.flush())
