"""The forms that a manifest is saved in: a delimited table, JSON, or a list of paths. All may have # comments.

The lists are those of the Watch Your Mouth corpus (Train.txt, Test.txt): each line is a path, and its folder and file
names give the speaker, the device and the text.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from os.path import lexists
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.data.columns import column_name, header_score, our_names

MAX_LINES, MAX_COLUMNS = 2_000_000, 500
_ROWS_ABOVE_HEADER, _HEAD_LINES = 20, 1000
_FORMULA = r"(?='*[-+=@])(?![-+]?[\d.,]*$)"
_TO_ESCAPE, _ESCAPED = re.compile(f"^{_FORMULA}"), re.compile(f"^'{_FORMULA}")
SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|ERROR!)")
_TOTAL = ("total", "totals", "sum", "grand total")
_COMMENT = re.compile(rf"^[ \t]*(?!{SPREADSHEET_ERROR.pattern})#[^\r\n]*", re.MULTILINE)
_OBJECT, _ARRAY = re.compile(r"\s*\{"), re.compile(r"\s*\[\s*[{\]]")
_SESSION = re.compile(r"([^_/]*\d)_([^_/]+)/")  # a folder such as User3_Wrist
_FOLDERS = (".", "..", "Sentences", "../Sentences")  # from the list to where its paths start
_TRIED, _LONGEST_PATH = 20, 500

Cells = dict[str, str]


class Place(NamedTuple):
    """The lines of a row, or its entry in a JSON array, counting from 0."""

    span: range
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.unit} {self.span.stop}"


def records(text: str, folder: Path) -> Iterator[tuple[Place, Cells]]:
    """Yield where each recording is listed, and its cells by their lower-case headers."""
    if text.count("\n") > MAX_LINES:
        raise MouthedError(f"has more than the {MAX_LINES:,} lines allowed. Split it.")
    bare = _COMMENT.sub("", text)
    if _ARRAY.match(bare):
        return _json_array(bare)
    if _OBJECT.match(bare):
        return _json_lines(bare)
    if table := Table.find(text, folder):
        return table.rows()
    if bare.lstrip().partition("\n")[0].rstrip().lower().endswith(".npz"):
        return _listed(bare, folder)
    raise MouthedError("has no 'path' column. Start it with a header such as: path,text,speaker")


def without(text: str, places: Sequence[Place]) -> str:
    """Return a manifest's text without some rows. A JSON array is laid out anew; other lines stay as they are."""
    dropped = set(chain.from_iterable(place.span for place in places))
    if places and places[0].unit == "entry":
        kept = [entry for index, entry in enumerate(json.loads(_COMMENT.sub("", text))) if index not in dropped]
        return json.dumps(kept, ensure_ascii=False, indent=2) + "\n"
    return "".join(line for index, line in enumerate(_lines(text)) if index not in dropped)


def _lines(text: str) -> list[str]:
    """Unlike `splitlines`, this breaks only where a CSV or JSON reader does."""
    return io.StringIO(text, newline="").readlines()


@dataclass(frozen=True)
class Table:
    """A CSV file's lines as they are, so that rows can be added without touching the others."""

    lines: list[str]
    folder: Path  # that its paths start from
    delimiter: str
    header: tuple[str, ...]
    header_end: int  # the index of the first line below the header

    @classmethod
    def find(cls, text: str, folder: Path) -> Self | None:
        """The header is the row near the top that names most of our columns. Failing any other, a comment will do."""
        lines = _lines(text)
        head = [line[:100_000] for line in lines[:_HEAD_LINES]]
        for shown, skip in ((head, _COMMENT.match), ([line.lstrip("# ") for line in head], lambda line: False)):
            found = [
                cls(lines, folder, delimiter, header, span.stop)
                for delimiter in ",;\t|"
                for span, row in islice(_split(shown, 0, delimiter, skip, strict=False), _ROWS_ABOVE_HEADER)
                if header_score(header := tuple(map(column_name, row)))
            ]
            if found:
                return max(found, key=lambda table: (header_score(table.header), len(table.header)))
        return None

    def rows(self) -> Iterator[tuple[Place, Cells]]:
        columns, width = self._columns(), len(self.header)
        for lines, row in _split(self.lines, self.header_end, self.delimiter, self._is_comment, strict=True):
            cells = [cell.strip() for cell in row]
            if any(cells[width:]):
                cause = f"line {lines.stop} has more cells than the header"
                raise MouthedError(f"{cause}. Quote text with '{self.delimiter}'.")
            if any(cells) and not self._is_remark(cells):
                cells += [""] * (width - len(cells))
                yield Place(lines), {name: _ESCAPED.sub("", cells[at]) for at, name in columns.items()}

    def with_rows(self, added: Sequence[Mapping[str, str]]) -> str:
        """Return the text with new rows at its end. Their new columns change only the header."""
        lines, names = self.lines.copy(), our_names(self.header)
        header = lines[self.header_end - 1].rstrip("\r\n")
        ending = lines[self.header_end - 1].removeprefix(header) or "\n"
        new = list(dict.fromkeys(name for row in added for name, cell in row.items() if cell and name not in names))
        lines[self.header_end - 1] = header + (csv_line(["", *new], self.delimiter, ending) if new else ending)
        kept = "".join(lines)
        rows = [csv_line([row.get(name, "") for name in (*names, *new)], self.delimiter, ending) for row in added]
        return "".join([kept, ending if rows and not kept.endswith(("\r", "\n")) else "", *rows])

    def _columns(self) -> dict[int, str]:
        columns = {index: name for index, name in enumerate(self.header) if name}
        if len(columns) > MAX_COLUMNS:
            raise MouthedError(f"has more than the {MAX_COLUMNS} columns allowed. Remove those that are not needed.")
        if repeated := [name for name in columns.values() if self.header.count(name) > 1]:
            raise MouthedError(f"two columns are named '{repeated[0]}'. Rename one.")
        return columns

    def _is_remark(self, cells: list[str]) -> bool:
        """Spreadsheets quote a comment that has a comma, and may repeat the header, or end with a row of sums."""
        if cells[0].lower().rstrip(":") in _TOTAL and not lexists(self.folder / cells[0]):
            return not any(map(str.isalpha, "".join(cells[1:]))) and our_names(self.header)[0] != "text"
        return (cells[0].startswith("# ") and not any(cells[1:])) or tuple(map(column_name, cells)) == self.header

    def _is_comment(self, line: str) -> bool:
        """A row too may start with #, as `#1.npz` does. It is told from a comment by naming a file that exists."""
        if not _COMMENT.match(line):
            return False
        cells, at = next(csv.reader([line], delimiter=self.delimiter)), our_names(self.header).index("path")
        if at >= len(cells) or not cells[at].strip() or not lexists(path_in(self.folder, cells[at].strip())):
            return True
        if at and not line.lstrip().startswith("# "):
            cause = f"the row of {cells[at]} starts with #, so it may be a comment"
            raise MouthedError(f"{cause}. If it is, put a space after the #; if not, put its first cell in quotes.")
        return at > 0


def _split(
    lines: list[str], first: int, delimiter: str, skip: Callable[[str], object], strict: bool
) -> Iterator[tuple[range, list[str]]]:
    """Yield each row's lines and cells. Only a line that would begin a row is shown to `skip`."""
    rest = islice(lines, first, None)
    for line in rest:
        count = 1
        if not skip(line):
            reader = csv.reader(chain([line], rest), delimiter=delimiter, skipinitialspace=True, strict=strict)
            row, count = next(reader), reader.line_num
            yield range(first, first + count), row
        first += count


def csv_line(cells: Sequence[str], delimiter: str = ",", ending: str = "\n") -> str:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front, which reading takes off again."""
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter, quoting=csv.QUOTE_ALL if cells[0][:1] == "#" else csv.QUOTE_MINIMAL)
    writer.writerow(_TO_ESCAPE.sub("'", cell) for cell in cells)
    return line.getvalue().removesuffix("\r\n") + ending


def path_in(folder: Path, cell: str) -> Path:
    return folder / cell.replace("\\", "/").replace("\0", "")


def _json_lines(text: str) -> Iterator[tuple[Place, Cells]]:
    for place, line in _filled_lines(text):
        with about(place), parsing("JSON object", "Write one on each line, or one array of them all."):
            cells = _cells(_json(line))
        yield place, cells


def _json_array(text: str) -> Iterator[tuple[Place, Cells]]:
    with parsing("JSON array", "Give one array, with an object for each recording."):
        entries = list(map(_cells, _json(text)))
    return ((Place(range(index, index + 1), "entry"), cells) for index, cells in enumerate(entries))


def _filled_lines(text: str) -> Iterator[tuple[Place, str]]:
    return ((Place(range(index, index + 1)), line.strip()) for index, line in enumerate(_lines(text)) if line.strip())


def _json(text: str) -> Any:
    """Numbers stay as they were typed. NaN is how Python writes an empty cell."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda name: name.replace("NaN", ""))


def _cells(fields: dict[str, Any]) -> Cells:
    def cell(value: Any) -> str:
        return " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value).strip()

    return {column_name(key): cell(value) for key, value in fields.items()}


def _listed(text: str, folder: Path) -> Iterator[tuple[Place, Cells]]:
    """Where a name has digits, the files are numbered, and no name is a text."""
    paths = {place: line.replace("\\", "/") for place, line in _filled_lines(text)}
    some = list(paths.values())[:_TRIED]
    start = next((start for start in _FOLDERS if any((folder / start / path).exists() for path in some)), ".")
    texts = {place: PurePosixPath(path).name.partition(".")[0] for place, path in paths.items()}
    spoken = not any(re.search(r"\d", name) for name in texts.values())
    for place, path in paths.items():
        cells = {"path": str(PurePosixPath(start, path))} | ({"text": texts[place]} if spoken else {})
        session = _SESSION.search(path[:_LONGEST_PATH])
        yield place, cells | ({"speaker": session[1], "device": session[2]} if session else {})
