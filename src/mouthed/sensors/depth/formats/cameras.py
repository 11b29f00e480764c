"""The JSON and CSV files that describe a camera, for frames that do not."""

import csv
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.sensors.depth.formats.common import MILLIMETRES, Metadata, as_matrix, camera_matrix, resized

_SUFFIXES = (".json", ".csv")
_WORDS = re.compile(r"[^\W\deE]")  # in a title above a matrix
_MAX_BYTES, _HEAD_CHARACTERS = 64 * 2**20, 10_000  # a table may go on with a row for each frame


def described(path: Path, shape: tuple[int, ...], whole_numbers: bool) -> Metadata:
    """Read the JSON and CSV files in a folder; or, for a file or a folder that has none, one that lies beside it.

    Unless they name a unit, whole numbers are millimetres and others are metres.
    """
    inside = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in _SUFFIXES)
    stems = (path.name if path.is_dir() else path.stem, "intrinsics")
    beside = [path.parent / f"{stem}{suffix}" for stem in stems for suffix in (*_SUFFIXES, ".JSON", ".CSV")]
    said: dict[str, Any] = {}
    for file in inside or [file for file in beside if file.exists()][:1]:
        with about(file), parsing("camera description", "See docs/formats.md."):
            for key, value in _description(file, shape).items():
                if not np.isfinite(value).all():
                    raise MouthedError(f"its {key} is not a number. Fix it.")
                if not np.array_equal(said.setdefault(key, value), value):
                    raise MouthedError(f"disagrees with another file about {key}. Keep only the depth camera's.")
    unit = said.get("depth_scale", MILLIMETRES if whole_numbers else 1.0)
    return Metadata(said.get("intrinsics"), unit, said.get("fps"))


def _description(file: Path, shape: tuple[int, ...]) -> dict[str, Any]:
    fields = _fields(file)
    said: dict[str, Any] = {key: float(fields[key]) for key in fields.keys() & {"depth_scale", "fps"}}
    if said.get("depth_scale", 0) > 1:  # Open3D stores units per metre
        said["depth_scale"] = 1 / said["depth_scale"]
    matrices = [fields[key] for key in ("intrinsics", "intrinsic_matrix", "camera_matrix", "k") if key in fields]
    if "fx" in fields:
        centre = ("cx", "cy") if "cx" in fields else ("ppx", "ppy")
        said["intrinsics"] = camera_matrix(*(float(fields[key]) for key in ("fx", "fy", *centre)))
    elif matrices:
        said["intrinsics"] = as_matrix(matrices[0])
    if "intrinsics" in said and {"width", "height"} <= fields.keys():
        across, down = shape[1] / float(fields["width"]), shape[0] / float(fields["height"])
        said["intrinsics"] = resized(said["intrinsics"], across, down)
    return said


def _fields(file: Path) -> dict[str, Any]:
    """Return a JSON object's fields, a CSV's one row by its header, or a bare matrix under the name k."""
    text = read_text(file, _MAX_BYTES)
    if file.suffix.lower() == ".json":
        content = json.loads(text)
        if isinstance(content, dict):
            return {key.strip().lower(): value for key, value in content.items()}
    lines = [line.lstrip("# ") for line in text[:_HEAD_CHARACTERS].lower().splitlines()]
    if any("fx" in line for line in lines):
        return _row_under_header(lines)
    values = floats("\n".join(line for line in lines if not _WORDS.search(line)))
    return {"k": values} if len(values) == 9 and values[8] == 1 else {}


def _row_under_header(lines: list[str]) -> dict[str, str]:
    for delimiter in ",;\t| ":
        table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in table if "".join(row).strip()]
        for header, row in pairwise(rows):
            if "fx" in header:
                if any(row[len(header) :]):
                    raise MouthedError("has more cells than its header. Export it with decimal points.")
                cells = zip(header, row, strict=False)
                return {"_".join(name.split()): cell.replace(",", ".") for name, cell in cells if cell}
    return {}


def floats(text: str) -> list[float]:
    text = text.replace(",", ".") if re.search(r";|\d\t", text) else text  # a spreadsheet with decimal commas
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", text)]
