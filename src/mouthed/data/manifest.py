"""Manifests: CSV or JSON Lines with a row per recording, as people and spreadsheets save them.

The lists of the Watch Your Mouth corpus (Train.txt, Test.txt) are read too: each line is a path, and its folder and
file names give the speaker, the device and the text.
"""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import first_bytes, read_text, write_text
from mouthed.sensors.base import Recording
from mouthed.sensors.registry import is_recording
from mouthed.text.normalize import normalize

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".txt")
MAX_TEXT_CHARACTERS = 5000
MAX_LINES, MAX_COLUMNS = 2_000_000, 500
_ALIASES = {"audio_filepath": "path", "file_name": "path"}
_FILES = ("path", "played", "audio")
_ROWS_ABOVE_HEADER = 20
_WHOLE = re.compile(r"[0-9]{1,3}([.,]0*)?")
_FORMULA = re.compile(r"^(?=[-+=@])(?![-+]?[\d.,]*$)")
_SESSION = re.compile(r"([^_/]*\d)_([^_/]+)/")  # a folder such as User3_Wrist
_FOLDERS = (".", "..", "Sentences", "../Sentences")  # from the list to where its paths start
_TRIED, _LONGEST_PATH = 20, 500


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
        times_s = [_seconds({name: cell}, name) or 0.0 for cell in self.columns.get(name, "").split()]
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
        return _find_header(first_bytes(path).decode("utf-8-sig", "replace").replace("\r", "\n")) is not None
    return False


def read_rows(path: Path, *, need_text: bool = True) -> list[Row]:
    text = read_text(path)
    with about(path), parsing("manifest", "Check that every quotation mark is closed."):
        rows = []
        for line, cells in _records(text, path.parent):
            with about(f"line {line}"):
                if need_text and "text" not in cells:
                    raise MouthedError("has no 'text'. Add a column of that name, holding what was said.")
                rows.append(row_of(cells, path.parent))
        if not rows:
            raise MouthedError("lists no recordings. Add a row for each.")
        return rows


def write_manifest(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
    for row in ({name: name for name in rows[0]}, *rows):
        writer.writerow({name: _FORMULA.sub("'", cell) for name, cell in row.items()})
    write_text(path, table.getvalue())


def column_name(header: str) -> str:
    name = "_".join(header.lower().split())
    return _ALIASES.get(name, name)


def known_columns(rows: Sequence[Row], headers: Sequence[str]) -> list[str]:
    """Return the names of the columns that the user asked for, all of which must exist."""
    names, present = list(map(column_name, headers)), {name for row in rows for name in row.columns}
    if missing := [name for name in names if name not in present]:
        raise MouthedError(f"the manifest has no column '{missing[0]}'. It has: {', '.join(sorted(present))}.")
    return names


def _records(text: str, folder: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the number of each line that holds a recording, and its cells."""
    if text.count("\n") > MAX_LINES:
        raise MouthedError(f"has more than the {MAX_LINES:,} lines allowed. Split it.")
    if text.lstrip().startswith("{"):
        return _json_lines(text)
    if found := _find_header(text):
        return _table(text, *found)
    if is_listing(text):
        return listed(text, folder)
    raise MouthedError("has no 'path' column. Start it with a header such as: path,text,speaker")


def _json_lines(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with about(f"line {number}"), parsing("JSON object", "Write one whole object on each line."):
                fields = json.loads(line, parse_int=str, parse_float=str).items()
            yield number, {column_name(key): "" if value is None else str(value).strip() for key, value in fields}


def _table(text: str, delimiter: str, above: int, header: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    columns = {index: name for index, name in enumerate(header) if name}
    if len(columns) > MAX_COLUMNS:
        raise MouthedError(f"has more than the {MAX_COLUMNS} columns allowed. Remove those that are not needed.")
    repeated = [name for name in columns.values() if header.count(name) > 1]
    if repeated:
        raise MouthedError(f"two columns are named '{repeated[0]}'. Rename one.")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in islice(reader, above + 1, None):
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise MouthedError(f"line {reader.line_num} has more cells than the header. Quote text with '{delimiter}'.")
        if any(cells) and list(map(column_name, cells)) != header:
            yield reader.line_num, {name: cells[at] if at < len(cells) else "" for at, name in columns.items()}


def _find_header(text: str) -> tuple[str, int, list[str]] | None:
    """The header is the first row that has a path column, and the delimiter is the one that splits it most."""
    found = []
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        headers = enumerate(list(map(column_name, row)) for row in islice(rows, _ROWS_ABOVE_HEADER))
        found += [(delimiter, above, header) for above, header in headers if "path" in header][:1]
    return max(found, key=lambda candidate: len(candidate[2]), default=None)


def row_of(cells: dict[str, str], folder: Path, recording: Recording | None = None) -> Row:
    if not cells.get("path") or "\0" in cells["path"]:
        raise MouthedError("has no path. Fill it in, or remove the row.")
    if len(cells.get("text", "")) > MAX_TEXT_CHARACTERS:
        raise MouthedError(f"has more than {MAX_TEXT_CHARACTERS} characters of text. Cut it with start_s and end_s.")
    start_s, end_s = _seconds(cells, "start_s"), _seconds(cells, "end_s")
    if start_s is None and cells.get("offset") and (duration_s := _seconds(cells, "duration")):  # as NeMo cuts takes
        start_s = _seconds(cells, "offset")
        end_s = (start_s or 0) + duration_s
    if end_s is not None and end_s <= (start_s or 0):
        raise MouthedError(f"ends at {end_s:g} s, which is not after its start. Fix start_s and end_s.")
    files = {name: folder / cells[name].replace("\\", "/").replace("\0", "") for name in _FILES if cells.get(name)}
    return Row(
        text=normalize(cells.get("text", "")),
        start_s=start_s or 0,
        end_s=end_s,
        columns=cells,
        recording=recording,
        **files,
    )


def _seconds(cells: dict[str, str], column: str) -> float | None:
    if not cells.get(column):
        return None
    try:
        seconds = float(cells[column].replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise MouthedError(f"{column} is '{cells[column]}'. Give seconds from the start, such as 12.5.")
    return seconds


def is_listing(text: str) -> bool:
    return text.lstrip().partition("\n")[0].rstrip().lower().endswith(".npz")


def listed(text: str, folder: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each line's number and cells. Where a name has digits, the files are numbered, and no name is a text."""
    paths = {number: line.strip().replace("\\", "/") for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    some = list(paths.values())[:_TRIED]
    start = next((start for start in _FOLDERS if any((folder / start / path).exists() for path in some)), ".")
    texts = {number: PurePosixPath(path).name.partition(".")[0] for number, path in paths.items()}
    spoken = not any(re.search(r"\d", name) for name in texts.values())
    for number, path in paths.items():
        cells = {"path": str(PurePosixPath(start, path))} | ({"text": texts[number]} if spoken else {})
        session = _SESSION.search(path[:_LONGEST_PATH])
        yield number, cells | ({"speaker": session[1], "device": session[2]} if session else {})
