"""Manifests: a row for each recording, with what was said in it and by whom."""

import csv
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import first_bytes, read_text, write_text
from mouthed.data.columns import column_name, our_names, part_of, seconds, standardized
from mouthed.data.tables import SPREADSHEET_ERROR, Place, Table, csv_line, path_in, records, without
from mouthed.sensors.base import Recording
from mouthed.sensors.registry import is_recording
from mouthed.text.normalize import normalize

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".txt")
MAX_TEXT_CHARACTERS = 5000
_HEADER, _BOM = "path,text,speaker\n", "\ufeff"
_FILES = ("path", "played", "audio")
_WHOLE = re.compile(r"[0-9]{1,3}([.,]0*)?")


@dataclass(frozen=True)
class Row:
    path: Path
    text: str = ""  # normalised
    start_s: float = 0.0
    end_s: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # every cell as it was typed, by lower-case header
    played: Path | None = None
    audio: Path | None = None
    recording: Recording | None = None  # one in memory, of which `path` is only a name

    @property
    def speaker(self) -> str:
        return self.columns.get("speaker", "")

    @property
    def speaker_key(self) -> str:
        """The same for names that differ only in case, spacing, punctuation or leading zeros."""
        return re.sub(r"(?<!\d)0+(?=\d)", "", normalize(self.speaker)) or self.speaker

    @property
    def beam(self) -> int | None:
        cell = self.columns.get("beam", "")
        if cell and not _WHOLE.fullmatch(cell):
            raise MouthedError(f"beam is '{cell}'. Give the beam's number, counting from 0.")
        return int(float(cell.replace(",", "."))) if cell else None

    @property
    def word_times_s(self) -> list[float]:
        """When each word starts and when the last ends, in the few manifests that say."""
        name = "word_times_s"
        times_s = [seconds(cell, name) for cell in self.columns.get(name, "").split()]
        if times_s and (len(times_s) != len(self.text.split()) + 1 or sorted(set(times_s)) != times_s):
            raise MouthedError(
                f"{name} does not fit the text. Give each word's start and the last one's end, in order."
            )
        return times_s

    @property
    def simulated(self) -> bool:
        return self.columns.get("source") == "simulated"

    @property
    def is_part(self) -> bool:
        return self.start_s > 0 or self.end_s is not None

    @property
    def name(self) -> str:
        name = self.columns.get("path", str(self.path))
        name = f"{name} beam {beam}" if (beam := self.columns.get("beam")) else name
        return f"{name} from {self.start_s:g} s" if self.is_part else name


def is_manifest(path: Path) -> bool:
    """Say whether a file is a manifest, as against a table that a sensor wrote."""
    return path.suffix.lower() in _SUFFIXES and (_has_paths(path) or not is_recording(path))


def _has_paths(path: Path) -> bool:
    with suppress(OSError, csv.Error):
        return Table.find(first_bytes(path).decode("utf-8-sig", "replace"), path.parent) is not None
    return False


def read_rows(path: Path, *, need_text: bool = True, may_be_empty: bool = False) -> list[Row]:
    if not (rows := list(_placed_rows(path, need_text).values())) and not may_be_empty:
        raise MouthedError(f"{path}: lists no recordings. Add a row for each.")
    return rows


def _placed_rows(path: Path, need_text: bool) -> dict[Place, Row]:
    text = read_text(path)
    with about(path), parsing("manifest", "Check that every quotation mark is closed."):
        listed, rows = dict(records(text, path.parent)), {}
        for place, cells in zip(listed, standardized(listed.values()), strict=True):
            with about(place):
                if need_text and "text" not in cells:
                    raise MouthedError("has no 'text'. Add a column of that name, holding what was said.")
                rows[place] = row_of(cells, path.parent)
        return rows


def edit_manifest(path: Path, unwanted: Callable[[Row], bool], added: Sequence[Mapping[str, str]] = ()) -> list[Row]:
    """Remove rows, which are returned, and add others at the end. All else stays as the user saved it.

    A manifest is begun if there is none, and deleted if no more than that beginning is left.
    """
    with about(path):
        rows, saved = (_placed_rows(path, False), path.read_bytes().decode()) if path.exists() else ({}, _HEADER)
        removed = {place: row for place, row in rows.items() if unwanted(row)}
        text = without(saved.removeprefix(_BOM), list(removed))
        if added:
            if (table := Table.find(text, path.parent)) is None:
                raise MouthedError("is not a table with a header, so rows cannot be added. Save it as CSV.")
            text = table.with_rows(added)
        if text == _HEADER:
            path.unlink(missing_ok=True)
        elif removed or added:
            write_text(path, _BOM * saved.startswith(_BOM) + text)
        return list(removed.values())


def write_manifest(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    write_text(path, "".join(map(csv_line, [names, *([row.get(name, "") for name in names] for row in rows)])))


def known_columns(rows: Sequence[Row], headers: Sequence[str]) -> list[str]:
    """Return the names of the columns that the user asked for, all of which must exist."""
    present = {name for row in rows for name in row.columns}
    names = [name if name in present else our_names((name,))[0] for name in map(column_name, headers)]
    if missing := [name for name in names if name not in present]:
        raise MouthedError(f"the manifest has no column '{missing[0]}'. It has: {', '.join(sorted(present))}.")
    return names


def row_of(cells: dict[str, str], folder: Path, recording: Recording | None = None) -> Row:
    if not cells.get("path") or "\0" in cells["path"]:
        raise MouthedError("has no path. Fill it in, or remove the row.")
    if len(cells.get("text", "")) > MAX_TEXT_CHARACTERS:
        raise MouthedError(f"has more than {MAX_TEXT_CHARACTERS} characters of text. Cut it with start_s and end_s.")
    for name in ("path", "text", "speaker"):
        if SPREADSHEET_ERROR.fullmatch(cells.get(name, "")):
            raise MouthedError(f"its {name} is {cells[name]}, a spreadsheet's error. Type the value in.")
    # A name that was pasted from macOS has its accents apart, and would make a group of its own.
    cells = {name: cell if name in _FILES else unicodedata.normalize("NFC", cell) for name, cell in cells.items()}
    text, (start_s, end_s) = normalize(cells.get("text", "")), part_of(cells)
    files = {name: path_in(folder, cells[name]) for name in _FILES if cells.get(name)}
    return Row(text=text, start_s=start_s, end_s=end_s, columns=cells, recording=recording, **files)
