"""The JSON and CSV files that describe a camera, for frames that do not."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.formats.common import MILLIMETRES, Metadata, as_matrix, camera_matrix, resized
from mouthed.sensors.depth.formats.frame_times import in_order, in_seconds

_SUFFIXES = (".json", ".csv")
_WORDS = re.compile(r"[^\W\deE]")  # in a title above a matrix
_COLOUR = re.compile(r"colou?r|rgb", re.IGNORECASE)
_MAX_BYTES, _HEAD_LINES, _HEAD_CHARACTERS = 64 * 2**20, 30, 10_000  # a table may go on with a row for each frame
_MATRICES = ("depth_intrinsics", "intrinsics", "intrinsic_matrix", "camera_matrix", "k")
_NUMBERS = {"depth_scale": ("depth_scale", "depth_units"), "fps": ("fps", "frame_rate", "framerate")}
_CLOCKS = ("times_s", "timestamps", "timestamp", "time")


def files_beside(path: Path) -> list[Path]:
    """Return the files beside a recording that may describe it, the likeliest first."""
    stems = (path.absolute().name if path.is_dir() else path.stem, "intrinsics", "camera")
    names = (f"{stem}{suffix}" for stem in stems for suffix in (*_SUFFIXES, ".JSON", ".CSV"))
    return [file for name in names if (file := path.absolute().parent / name).is_file()]


def described(path: Path, count: int, shape: tuple[int, ...], whole_numbers: bool, hints: Hints) -> Metadata:
    """Read the JSON and CSV files in a folder; or, for a file or a folder where they say nothing, one beside it."""
    inside = in_order(file for file in (*path.glob("*"), *path.glob("depth/*")) if file.suffix.lower() in _SUFFIXES)
    of_depth = [file for file in inside if not _COLOUR.search(file.stem) or "depth" in file.stem.lower()]
    said = _said(of_depth, count, shape)
    for files in (files_beside(path)[:1], [file for file in inside if file not in of_depth]):
        if "intrinsics" not in said:
            said = _said(files, count, shape) | said
    if hints.intrinsics:
        said.pop("intrinsics", None)
    intrinsics = said.get("intrinsics", {})
    for file, (width, height) in said.get("size", {}).items() if intrinsics else ():
        if abs(shape[1] / width - shape[0] / height) > 0.05 * shape[1] / width:  # cropped, turned, or another camera's
            cause = f"{file.name} has the intrinsics of a picture of {width:g} x {height:g}"
            raise MouthedError(f"{cause}, and the frames are {shape[1]} x {shape[0]}. Pass their --intrinsics.")
    if len(intrinsics) == count and all(each.ndim == 2 for each in intrinsics.values()):  # a file for each frame
        said["intrinsics"] = {path: np.array(list(intrinsics.values()))}
    unit, fps = _agreed(said, "depth_scale"), _agreed(said, "fps")
    clocks = (in_seconds(clock, fps) for clock in said.get("clock", {}).values())
    return Metadata(_agreed(said, "intrinsics"), unit, fps, next(clocks, None), MILLIMETRES if whole_numbers else 1.0)


def _said(files: list[Path], count: int, shape: tuple[int, ...]) -> dict[str, dict[Path, Any]]:
    """Return each value, by what it is and the file that states it."""
    said = defaultdict[str, dict[Path, Any]](dict)
    for file in files:
        with about(file), parsing("camera description", "See docs/formats.md."):
            for key, value in _description(read_fields(file), count, shape).items():
                if not np.isfinite(value).all():
                    raise MouthedError(f"its {key} is not a number. Fix it.")
                said[key][file] = value
    return dict(said)


def _agreed(said: dict[str, dict[Path, Any]], key: str) -> Any:
    (first, value), *others = said.get(key, {Path(): None}).items()
    for file, other in others:
        if not np.array_equal(value, other):
            raise MouthedError(f"{file.name} and {first.name} disagree about {key}. Keep only the depth camera's.")
    return value


def _description(fields: dict[str, Any], count: int, shape: tuple[int, ...]) -> dict[str, Any]:
    def given(*names: str) -> Any:
        return next((fields[name] for name in names if name in fields), None)

    def number(*names: str) -> float:
        return float(np.array(given(*names), float).flat[0])

    said: dict[str, Any] = {key: number(*names) for key, names in _NUMBERS.items() if given(*names) is not None}
    if said.get("depth_scale", 0) > 1:  # Open3D stores units per metre
        said["depth_scale"] = 1 / said["depth_scale"]
    if "fx" in fields:
        centre = ("cx", "cy") if "cx" in fields else ("ppx", "ppy")
        said["intrinsics"] = camera_matrix(*(fields[key] for key in ("fx", "fy", *centre)))
    elif given(*_MATRICES) is not None:
        said["intrinsics"] = as_matrix(given(*_MATRICES))
    if "intrinsics" in said and {"width", "height"} <= fields.keys():
        width, height = said["size"] = number("width"), number("height")
        said["intrinsics"] = resized(said["intrinsics"], shape[1] / width, shape[0] / height)
    if isinstance(clock := given(*_CLOCKS), list) and len(clock) == count > 1:  # else it is another sensor's
        said["clock"] = np.array([_seconds(each) if ":" in str(each) else each for each in clock], float)
    return said


def _seconds(moment: str) -> float:
    """Read a time of day, with or without a date."""
    return datetime.fromisoformat(moment if "-" in moment[:5] else f"2000-01-01 {moment}").timestamp()


def read_fields(file: Path) -> dict[str, Any]:
    """Return a JSON object's fields, a table's columns by their headers, or bare matrices under the name k."""
    text = read_text(file, _MAX_BYTES)
    if file.suffix.lower() == ".json":
        return _json_fields(json.loads(text))
    head = [line.lstrip("# ") for line in text[:_HEAD_CHARACTERS].lower().splitlines()]
    values = floats("\n".join(line for line in head if not _WORDS.search(line)))
    bare = {"k": values} if len(values) == 9 and values[8] == 1 else {}
    return _table(text, head, {"fx"}) or bare or _table(text, head, set(_CLOCKS))


def _table(text: str, head: list[str], wanted: set[str]) -> dict[str, Any]:
    """Return the columns under the first header that has one of the `wanted` names."""
    for (above, line), delimiter in product(enumerate(head[:_HEAD_LINES]), ",;\t| "):
        header = ["_".join(cell.split()) for cell in next(_rows([line], delimiter), [])]
        if wanted.intersection(header):
            return _columns(header, _rows(text.splitlines()[above + 1 :], delimiter))
    return {}


def _json_fields(content: Any) -> dict[str, Any]:
    """An object about depth or intrinsics counts as part of the whole, and a list of objects as a table."""
    if isinstance(content, dict):
        fields = {key.strip().lower(): value for key, value in content.items()}
        for key in sorted(fields, key=lambda key: "depth" in key):
            if isinstance(fields[key], dict) and re.search("depth|intrinsic|camera", key) and not _COLOUR.search(key):
                fields |= _json_fields(fields.pop(key))
        return fields
    if not isinstance(content, list) or not content:
        return {}
    if all(isinstance(entry, dict) for entry in content):
        rows = list(map(_json_fields, content))
        return {key: [row[key] for row in rows] for key in rows[0] if all(key in row for row in rows)}
    with suppress(ValueError, TypeError):
        if (as_matrix(content)[..., 2, 2] == 1).all():
            return {"k": content}
    return {}


def _rows(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    uncommented = (line for line in lines if not line.startswith("# "))
    table = csv.reader(uncommented, delimiter=delimiter, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in table if "".join(row).strip())


def _columns(header: list[str], rows: Iterable[list[str]]) -> dict[str, list[str]]:
    columns = defaultdict(list)
    for row in rows:
        if "fx" in header and any(row[len(header) :]):
            raise MouthedError("has more cells than its header. Export it with decimal points.")
        if any(re.match(r"[-+.]?\d", cell) for cell in row) and row[0].lower() != "total":  # not units or a note
            for name, cell in zip(header, row, strict=False):
                columns[name].append(cell.replace(",", "."))
    return {name: cells for name, cells in columns.items() if any(cells)}


def floats(text: str) -> list[float]:
    text = text.replace(",", ".") if re.search(r";|\d\t", text) else text  # a spreadsheet with decimal commas
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", text)]
