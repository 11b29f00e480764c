"""Depth recordings on disk. Frames are read when they are used, and colour never is."""

import logging
from collections.abc import Callable
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.formats.folders import read_folder
from mouthed.sensors.depth.formats.frame_times import in_order
from mouthed.sensors.depth.formats.kinect import read_mkv
from mouthed.sensors.depth.formats.npy import read_npy
from mouthed.sensors.depth.formats.npz import read_npz
from mouthed.sensors.depth.formats.realsense import read_bag
from mouthed.sensors.depth.formats.record3d import read_export, read_r3d
from mouthed.sensors.frames import time_gaps

Reader = Callable[[Path, Hints], Clip]
_BY_SUFFIX: dict[str, Reader] = {
    ".npz": read_npz,
    ".npy": read_npy,
    ".r3d": read_r3d,
    ".bag": read_bag,
    ".db3": read_bag,
    ".mkv": read_mkv,
}


def reader_for(path: Path) -> Reader | None:
    if path.is_dir():
        if any(path.glob("*.db3")):
            return _read_ros_folder
        return read_export if any(path.glob("depth/*.exr")) else read_folder
    return _BY_SUFFIX.get(path.suffix.lower())


def read(path: Path, hints: Hints) -> Clip:
    """Open a recording. What `hints` says overrides what the files say."""
    with about(path):
        reader = reader_for(path)
        if reader is None:
            raise MouthedError(f"not a depth recording. Give a folder of frames, or one of: {', '.join(_BY_SUFFIX)}.")
        clip = reader(path, hints)
    if gaps := time_gaps(clip.clock_s, clip.fps):
        logging.getLogger("mouthed").warning("%s: %s", path, gaps)
    return clip


def _read_ros_folder(folder: Path, hints: Hints) -> Clip:
    """`ros2 bag record` writes a folder."""
    first, *others = in_order(folder.glob("*.db3"))
    if others:
        raise MouthedError(f"holds {len(others) + 1} bags. Give one of them, such as {first.name}.")
    return read_bag(first, hints)
