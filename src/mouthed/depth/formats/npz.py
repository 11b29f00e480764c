"""Depth clips and point clips in NumPy's .npz. They are read a frame at a time, and nothing is unpickled."""

import math
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from mouthed.core.errors import MouthedError, parsing
from mouthed.core.files import atomic_file
from mouthed.core.sensor import Hints
from mouthed.depth.clips import Clip, DepthClip, Frames, LazyFrames, PointClip
from mouthed.depth.formats.common import Metadata, as_matrix, check_frame_size

_MAX_WHOLE_BYTES = 2**30


class _Array:
    """One array of an archive, of which only the header has been read."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._name, self._file = name, archive.open(f"{name}.npy")
        read_header = npy.read_array_header_1_0 if npy.read_magic(self._file) == (1, 0) else npy.read_array_header_2_0
        self._shape, self._fortran, self._dtype = read_header(self._file)
        self._start, self._bytes = self._file.tell(), math.prod(self._shape) * self._dtype.itemsize
        if self._dtype.kind not in "uif":
            raise MouthedError(f"'{name}' holds {self._dtype}. Save it as one array of numbers.")
        if self._start + self._bytes != archive.getinfo(f"{name}.npy").file_size:
            raise MouthedError(f"'{name}' is not as long as its header says. Copy or export it again.")

    def whole(self, max_bytes: int = 2**25) -> np.ndarray:
        if self._bytes > max_bytes:
            raise MouthedError(f"'{self._name}' is too large to read at once. Save it in C order, or split it.")
        return np.frombuffer(self._file.read(), self._dtype).reshape(self._shape, order="F" if self._fortran else "C")

    def frames(self) -> Frames:
        if len(self._shape) != 3:
            raise MouthedError(f"'{self._name}' has the shape {list(self._shape)}. Give three axes, frames first.")
        check_frame_size(self._shape[1:])
        return self.whole(_MAX_WHOLE_BYTES) if self._fortran else LazyFrames(self._frame, range(self._shape[0]))

    def _frame(self, index: int) -> np.ndarray:
        size = self._bytes // self._shape[0]
        with parsing(".npz file"):
            self._file.seek(self._start + index * size)
            return np.frombuffer(bytearray(self._file.read(size)), self._dtype).reshape(self._shape[1:])


def read_npz(path: Path, hints: Hints) -> Clip:
    with parsing(".npz file"), ZipFile(path) as archive:  # an array that is open keeps the file open
        names = {name.removesuffix(".npy") for name in archive.namelist()}
        small = {
            name: _Array(archive, name).whole() for name in names & {"intrinsics", "depth_scale", "fps", "times_s"}
        }
        metadata = Metadata(
            intrinsics=as_matrix(small["intrinsics"]) if "intrinsics" in small else None,
            times_s=small.get("times_s"),
            **{name: float(small[name].item()) for name in names & {"depth_scale", "fps"}},
        )
        if "depth" in names:
            return metadata.clip(_Array(archive, "depth").frames(), hints)
        if "points" in names:
            return PointClip(_Array(archive, "points").frames(), metadata.rate(hints))
    raise MouthedError(f"has no array named 'depth' or 'points' (it has {sorted(names)[:8]}). Rename the frames.")


def write_npz(path: Path, clip: DepthClip, *, compress: bool = False, durable: bool = False) -> None:
    """Save a clip. Sensor noise hardly compresses, and trying doubles the time."""
    with atomic_file(path, durable=durable) as file:
        depth, save = np.array(list(clip.depth)), np.savez_compressed if compress else np.savez
        uneven: dict[str, Any] = {} if np.allclose(np.diff(clip.clock_s), 1 / clip.fps) else {"times_s": clip.clock_s}
        save(file, depth=depth, depth_scale=clip.depth_scale, intrinsics=clip.intrinsics, fps=clip.fps, **uneven)
