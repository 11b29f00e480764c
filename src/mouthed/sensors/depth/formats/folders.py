"""Folders of frames in 16-bit PNG or .npy: plain ones, Stray Scanner's, and TrueDepth dumps."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.cameras import described, floats, read_fields
from mouthed.sensors.depth.formats.common import (
    MILLIMETRES,
    Metadata,
    as_matrix,
    camera_matrix,
    lazy_frames,
    read_png,
    resized,
)
from mouthed.sensors.depth.formats.frame_times import in_order, numbering, numbers
from mouthed.sensors.depth.formats.npy import read_frame

_STRAY_COLOUR = (1440, 1920)


def read_folder(folder: Path, hints: Hints) -> DepthClip:
    files = _frame_files(folder / "depth" if (folder / "depth").is_dir() else folder)
    load = read_png if files[0].suffix.lower() == ".png" else read_frame
    files = numbering(files, hints.fps).names
    frames, shape = lazy_frames(files, load, files)
    if (folder / "odometry.csv").exists() and (folder / "camera_matrix.csv").exists():
        return _stray_scanner(folder, files, shape).clip(frames, hints)
    if (folder / "DepthMetadata.json").exists():
        return _truedepth(folder / "DepthMetadata.json", files).clip(frames, hints)
    metadata = described(folder, len(files), shape, frames.load(0).dtype.kind != "f", hints)
    if metadata.times_s is None:
        fps = hints.fps or metadata.fps
        metadata = replace(metadata, fps=fps, times_s=numbering(files, fps).times_s(fps, bool(hints.fps)))
        hints = replace(hints, fps=None)
    return metadata.clip(frames, hints)


def _frame_files(folder: Path) -> list[Path]:
    """Colour frames, previews and a camera's matrix may lie among them."""
    files = in_order(folder.iterdir())
    arrays = [file for file in files if file.suffix.lower() == ".npy" and numbers(file)]
    pictures = [file for file in files if file.suffix.lower() == ".png"]
    named = [[file for file in kind if "depth" in file.name.lower() and numbers(file)] for kind in (pictures, arrays)]
    if not (frames := next(filter(None, (*named, arrays, pictures)), None)):
        raise MouthedError("holds no PNG or .npy frames. Give a recording's own folder, or list them in a manifest.")
    return frames


def _stray_scanner(folder: Path, files: list[Path], shape: tuple[int, ...]) -> Metadata:
    """Newer versions give each frame's intrinsics beside its time."""
    with parsing("Stray Scanner recording"):
        table, rows = read_fields(folder / "odometry.csv"), [numbers(file)[-1] for file in files]
        times_s = np.array(table["timestamp"], float)[rows]
        if "fx" in table:
            intrinsics = camera_matrix(*(table[name] for name in ("fx", "fy", "cx", "cy")))[rows]
        else:
            intrinsics = as_matrix(floats(read_text(folder / "camera_matrix.csv")))
    intrinsics = resized(intrinsics, shape[1] / _STRAY_COLOUR[1], shape[0] / _STRAY_COLOUR[0])
    return Metadata(intrinsics, MILLIMETRES, times_s=times_s)


def _truedepth(file: Path, files: list[Path]) -> Metadata:
    """The intrinsics are already at the depth's size, and the files are named by their time in milliseconds."""
    with about(file), parsing("TrueDepth description"):
        first = json.loads(read_text(file))[0]
        intrinsics = as_matrix([floats(first[f"IntrinsicMatrix.{row}"]) for row in range(3)])
        return Metadata(intrinsics, 0.0001, times_s=np.array([numbers(file)[-1] for file in files]) / 1000)
