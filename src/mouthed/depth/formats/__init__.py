"""Depth recordings on disk. Frames are read when they are used, and colour never is."""

from collections.abc import Callable
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.core.sensor import Hints
from mouthed.depth.clips import Clip
from mouthed.depth.formats.npz import read_npz
from mouthed.depth.formats.png import read_png_folder
from mouthed.depth.formats.record3d import read_export, read_r3d

Reader = Callable[[Path, Hints], Clip]
_BY_SUFFIX: dict[str, Reader] = {".npz": read_npz, ".r3d": read_r3d}


def reader_for(path: Path) -> Reader | None:
    if path.is_dir():
        return read_export if any(path.glob("depth/*.exr")) else read_png_folder
    return _BY_SUFFIX.get(path.suffix.lower())


def read(path: Path, hints: Hints) -> Clip:
    """Open a recording. What `hints` says overrides what the files say."""
    with about(path):
        reader = reader_for(path)
        if reader is None:
            raise MouthedError("not a depth recording. Give an .npz or .r3d file, or a folder of frames.")
        return reader(path, hints)
