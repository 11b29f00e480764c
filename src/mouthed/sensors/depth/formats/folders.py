"""Folders of frames in 16-bit PNG or .npy: plain ones, Stray Scanner's, and TrueDepth dumps."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.sensors.arrays import check_frame_size
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.cameras import described, floats
from mouthed.sensors.depth.formats.common import (
    MILLIMETRES,
    Metadata,
    as_matrix,
    in_order,
    lazy_frames,
    numbers,
    resized,
)
from mouthed.sensors.depth.formats.npy import read_frame

_STRAY_COLOUR = (1440, 1920)


def read_folder(folder: Path, hints: Hints) -> DepthClip:
    files = _frame_files(folder / "depth" if (folder / "depth").is_dir() else folder)
    frames, shape = lazy_frames(files, _read_png if files[0].suffix.lower() == ".png" else read_frame, files)
    if (folder / "odometry.csv").exists():
        metadata = _stray_scanner(folder, files, shape)
    elif (folder / "DepthMetadata.json").exists():
        metadata = _truedepth(folder / "DepthMetadata.json", files)
    else:
        metadata = described(folder, shape, frames.load(0).dtype.kind != "f")
        metadata = replace(metadata, times_s=_times_from_numbers(files, metadata.rate(hints)), fps=metadata.rate(hints))
        hints = replace(hints, fps=None)
    return metadata.clip(frames, hints)


def _frame_files(folder: Path) -> list[Path]:
    """Colour frames, previews and a camera's matrix may lie among them."""
    files = in_order(folder.iterdir())
    arrays = [file for file in files if file.suffix.lower() == ".npy" and numbers(file)]
    pictures = [file for file in files if file.suffix.lower() == ".png"]
    named = [[file for file in kind if "depth" in file.name.lower()] for kind in (pictures, arrays)]
    if not (frames := next(filter(None, (*named, arrays, pictures)), None)):
        raise MouthedError("holds no PNG or .npy frames. Give a recording's own folder, or list them in a manifest.")
    return frames


def _read_png(file: Path) -> np.ndarray:
    from PIL import PngImagePlugin

    with PngImagePlugin.PngImageFile(file) as image:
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
        intrinsics = as_matrix(floats(read_text(folder / "camera_matrix.csv")))
        times_s = np.loadtxt(read_text(folder / "odometry.csv").splitlines()[1:], delimiter=",", usecols=0, ndmin=1)
        times_s = times_s[[numbers(file)[-1] for file in files]]
    intrinsics = resized(intrinsics, shape[1] / _STRAY_COLOUR[1], shape[0] / _STRAY_COLOUR[0])
    return Metadata(intrinsics, MILLIMETRES, times_s=times_s)


def _truedepth(file: Path, files: list[Path]) -> Metadata:
    """The intrinsics are already at the depth's size, and the files are named by their time in milliseconds."""
    with about(file), parsing("TrueDepth description"):
        first = json.loads(read_text(file))[0]
        intrinsics = as_matrix([floats(first[f"IntrinsicMatrix.{row}"]) for row in range(3)])
        return Metadata(intrinsics, 0.0001, times_s=np.array([numbers(file)[-1] for file in files]) / 1000)
