"""Folders of 16-bit PNG frames: plain ones, Stray Scanner's, and TrueDepth dumps."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.core.sensor import Hints
from mouthed.depth.clips import DepthClip
from mouthed.depth.formats.common import (
    Metadata,
    as_matrix,
    camera_matrix,
    check_frame_size,
    in_order,
    lazy_frames,
    numbers,
    resized,
)

_MILLIMETRES = 0.001  # what Kinect and RealSense write. Under a unit that is far off, no face is found
_STRAY_COLOUR = (1440, 1920)


def read_png_folder(folder: Path, hints: Hints) -> DepthClip:
    inner = folder / "depth" if (folder / "depth").is_dir() else folder
    files = in_order(file for file in inner.iterdir() if file.suffix.lower() == ".png")
    files = [file for file in files if "depth" in file.name.lower()] or files  # colour frames may lie among them
    if not files:
        raise MouthedError("holds no PNG frames. Give a recording's own folder, or list recordings in a manifest.")
    frames = lazy_frames(files, _load)
    shape = frames.load(0).shape
    if (folder / "odometry.csv").exists():
        metadata = _stray_scanner(folder, files, shape)
    elif (folder / "DepthMetadata.json").exists():
        metadata = _truedepth(folder / "DepthMetadata.json", files)
    else:
        metadata = _plain(folder, shape)
        metadata = replace(metadata, times_s=_times_from_numbers(files, metadata.rate(hints)), fps=metadata.rate(hints))
        hints = replace(hints, fps=None)
    return metadata.clip(frames, hints)


def _load(file: Path) -> np.ndarray:
    from PIL import Image

    with Image.open(file, formats=["PNG"]) as image:
        check_frame_size(image.size)
        if not image.mode.startswith("I"):
            raise MouthedError(f"is a picture ({image.mode}), not 16-bit depth. Export the raw depth frames.")
        return np.array(image, np.uint16)


def _times_from_numbers(files: list[Path], fps: float) -> np.ndarray | None:
    """Where frames are counted in ones, a number that is skipped is a frame that was dropped."""
    counts = np.array([(numbers(file) or [0])[-1] for file in files], float)
    steps = np.diff(counts)
    return (counts - counts[0]) / fps if len(steps) and steps.min() == np.median(steps) == 1 else None


def _stray_scanner(folder: Path, files: list[Path], shape: tuple[int, ...]) -> Metadata:
    with parsing("Stray Scanner recording"):
        intrinsics = as_matrix(_floats(read_text(folder / "camera_matrix.csv")))
        times_s = np.loadtxt(read_text(folder / "odometry.csv").splitlines()[1:], delimiter=",", usecols=0, ndmin=1)
        times_s = times_s[[numbers(file)[-1] for file in files]]
    intrinsics = resized(intrinsics, shape[1] / _STRAY_COLOUR[1], shape[0] / _STRAY_COLOUR[0])
    return Metadata(intrinsics, _MILLIMETRES, times_s=times_s)


def _truedepth(file: Path, files: list[Path]) -> Metadata:
    """The intrinsics are already at the depth's size, and the files are named by their time in milliseconds."""
    with about(file), parsing("TrueDepth description"):
        first = json.loads(read_text(file))[0]
        intrinsics = as_matrix([_floats(first[f"IntrinsicMatrix.{row}"]) for row in range(3)])
        return Metadata(intrinsics, 0.0001, times_s=np.array([numbers(file)[-1] for file in files]) / 1000)


def _plain(folder: Path, shape: tuple[int, ...]) -> Metadata:
    """Read the JSON and CSV files in the folder; or, if it is named depth or has none, those beside it."""
    inside = sorted([*folder.glob("[!.]*.json"), *folder.glob("[!.]*.csv")])
    beside = [folder.parent / f"{stem}{suffix}" for stem in (folder.name, "intrinsics") for suffix in (".json", ".csv")]
    said: dict[str, Any] = {}
    for file in inside or [file for file in beside if file.exists()][:1]:
        with about(file), parsing("camera description"):
            for key, value in _description(file, shape).items():
                if not np.array_equal(said.setdefault(key, value), value):
                    raise MouthedError(f"disagrees with another file about {key}. Keep only the depth camera's.")
    return Metadata(said.get("intrinsics"), said.get("depth_scale", _MILLIMETRES), said.get("fps"))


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
    text = read_text(file)
    if file.suffix == ".json":
        content = json.loads(text)
        if isinstance(content, dict):
            return {key.lower(): value for key, value in content.items()}
    elif "fx" in text.partition("\n")[0].lower():
        header, row = text.lower().splitlines()[:2]
        return dict(zip(re.findall(r"\w+", header), _floats(row), strict=True))
    values = _floats(text)
    return {"k": values} if len(values) == 9 and values[8] == 1 else {}


def _floats(text: str) -> list[float]:
    text = text.replace(",", ".") if ";" in text else text  # a spreadsheet with decimal commas
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", text)]
