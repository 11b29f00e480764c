"""Depth recordings on disk. Frames are read when they are used, and colour never is."""

from collections.abc import Callable
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.formats.folders import read_folder
from mouthed.sensors.depth.formats.kinect import read_mkv
from mouthed.sensors.depth.formats.npy import read_npy
from mouthed.sensors.depth.formats.npz import read_npz
from mouthed.sensors.depth.formats.realsense import read_bag
from mouthed.sensors.depth.formats.record3d import read_export, read_r3d

Reader = Callable[[Path, Hints], Clip]
_BY_SUFFIX: dict[str, Reader] = {
    ".npz": read_npz,
    ".npy": read_npy,
    ".r3d": read_r3d,
    ".bag": read_bag,
    ".mkv": read_mkv,
}


def reader_for(path: Path) -> Reader | None:
    if path.is_dir():
        return read_export if any(path.glob("depth/*.exr")) else read_folder
    return _BY_SUFFIX.get(path.suffix.lower())


def read(path: Path, hints: Hints) -> Clip:
    """Open a recording. What `hints` says overrides what the files say."""
    with about(path):
        reader = reader_for(path)
        if reader is None:
            raise MouthedError(f"not a depth recording. Give a folder of frames, or one of: {', '.join(_BY_SUFFIX)}.")
        return reader(path, hints)
