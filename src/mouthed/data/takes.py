"""A folder of takes, each of one utterance, with their manifest.

A take is on the disk before the manifest names it, so a kill loses none. Rows are added to the manifest and removed
from it in place: whatever the user has typed there stays as it is.
"""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from mouthed.core.errors import MouthedError, about
from mouthed.data.columns import is_time
from mouthed.data.manifest import MAX_TEXT_CHARACTERS, Row, edit_manifest, read_rows
from mouthed.sensors.base import LipSensor, Recording

_OF_ONE_TAKE = ("audio", "beam", "path", "played", "word_times_s")


class TakeFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, folder / "manifest.csv"

    def rows(self) -> list[Row]:
        return read_rows(self.manifest, may_be_empty=True) if self.manifest.exists() else []

    def add(
        self, sensor: LipSensor, clip: Recording, text: str, speaker: str, replacing: str | None = None, **columns: str
    ) -> str:
        """Return the new take's name, once it is safe. The one that it replaces goes only then; its cells stay."""
        earlier = next((row for row in self.rows() if row.columns["path"] == replacing), None) if replacing else None
        take = clip, (lasting_cells(earlier) if earlier else {}) | {"text": text, "speaker": speaker} | columns
        return self.add_all(sensor, [take], [replacing] if replacing else [])[0]

    def add_all(
        self, sensor: LipSensor, takes: Iterable[tuple[Recording, Mapping[str, str]]], replacing: Collection[str] = ()
    ) -> list[str]:
        """Add takes, each with its cells, and return their names. If anything fails, none is added."""
        rows, stems = [], []
        with self._locked():
            try:
                for clip, cells in takes:
                    if any(len(cell) > MAX_TEXT_CHARACTERS or "\0" in cell for cell in cells.values()):
                        raise MouthedError(f"a take's text is at most {MAX_TEXT_CHARACTERS} characters. Shorten it.")
                    stems.append(f"take-{secrets.token_hex(6)}")
                    rows.append({**cells, **sensor.write_take(self.folder / stems[-1], clip)})
                unlisted = self._edit(replacing, rows)
            except Exception:
                self._remove(file.name for stem in stems for file in self.folder.glob(f"{stem}*"))
                raise
            self._remove(unlisted)
        return [row["path"] for row in rows]

    def delete(self, *names: str) -> None:
        """Remove the rows with these paths. A file goes with its row only if it was recorded here."""
        with self._locked():
            self._remove(self._edit(names, []))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with about(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", mode=0o600):
                yield

    def _edit(self, unwanted: Collection[str], added: Sequence[Mapping[str, str]]) -> list[str]:
        """Change the manifest, and return the takes that it no longer lists."""
        removed = edit_manifest(self.manifest, lambda row: row.columns["path"] in unwanted, added)
        return [row.columns["path"] for row in removed if is_take(row.columns["path"])]

    def _remove(self, names: Iterable[str]) -> None:
        for name in list(names):
            (self.folder / name).unlink(missing_ok=True)


def lasting_cells(row: Row) -> dict[str, str]:
    """Return the cells that still hold when a row's recording is written anew, or is replaced."""
    return {name: cell for name, cell in row.columns.items() if not is_time(name) and name not in _OF_ONE_TAKE}


def is_take(name: str) -> bool:
    stem, _, suffix = name.removeprefix("take-").partition(".")
    return name.startswith("take-") and stem.isalnum() and suffix.isalnum()
