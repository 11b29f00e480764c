"""Arrays in NumPy's .npy form, alone or in an archive. They are read a frame at a time, and nothing is unpickled."""

import math
import weakref
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy

from mouthed.core.errors import MouthedError, parsing
from mouthed.core.files import check_packing
from mouthed.sensors.frames import MAX_FRAME_VALUES, Frames, LazyFrames

_MAX_HEADER_BYTES = 2**16
_MAX_WHOLE_BYTES = 2**30


class StoredArray:
    """An array of which only the header has been read."""

    def __init__(self, file: IO[bytes], size: int, name: str) -> None:
        self._name, self._file = name, file
        weakref.finalize(self, file.close)
        head = BytesIO(file.read(min(size, _MAX_HEADER_BYTES)))
        read_header = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._fortran, self.dtype = read_header(head)
        self._start, self._bytes = head.tell(), math.prod(self.shape) * self.dtype.itemsize
        if self.dtype.kind not in "uif":
            raise MouthedError(f"{name} holds {self.dtype}. Save it as one array of numbers.")
        if self._start + self._bytes != size:
            raise MouthedError(f"{name} is not as long as its header says. Copy or export it again.")
        if len(self.shape) > 2 and self.shape[-1] == 1:  # one channel
            self.shape = self.shape[:-1]

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path.open("rb"), path.stat().st_size, "the array")

    @classmethod
    def within(cls, archive: ZipFile, name: str) -> Self:
        return cls(archive.open(f"{name}.npy"), archive.getinfo(f"{name}.npy").file_size, f"'{name}'")

    def whole(self, max_bytes: int = 2**27) -> np.ndarray:
        if self._bytes > max_bytes:
            raise MouthedError(f"{self._name} is too large to read at once. Save it in C order, or split it.")
        return self._read(0, self._bytes).reshape(self.shape, order="F" if self._fortran else "C")

    def frame(self) -> np.ndarray:
        if len(self.shape) != 2:
            raise MouthedError(f"{self._name} has the shape {list(self.shape)}. Give one frame, with two axes.")
        check_frame_size(self.shape)
        return self.whole()

    def frames(self) -> Frames:
        if len(self.shape) != 3:
            raise MouthedError(f"{self._name} has the shape {list(self.shape)}. Give three axes, frames first.")
        check_frame_size(self.shape[1:])
        return self.whole(_MAX_WHOLE_BYTES) if self._fortran else LazyFrames(self._frame, range(self.shape[0]))

    def _frame(self, index: int) -> np.ndarray:
        size = self._bytes // self.shape[0]
        with parsing("NumPy file"):
            return self._read(index * size, size).reshape(self.shape[1:])

    def _read(self, offset: int, size: int) -> np.ndarray:
        self._file.seek(self._start + offset)
        return np.frombuffer(bytearray(self._file.read(size)), self.dtype)


def check_frame_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_FRAME_VALUES:
        raise MouthedError(f"a frame of {list(shape)} is larger than the 4096 x 4096 allowed. Crop or shrink it.")


def open_archive(path: Path) -> ZipFile:
    """Ask each of its members for a number of bytes: without one, Python unpacks past the size that is stated."""
    archive = ZipFile(path)
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.filelist):
        raise MouthedError("is packed by a method that has no bound on its size. Save it as an ordinary ZIP archive.")
    check_packing(sum(member.file_size for member in archive.filelist), path.stat().st_size)
    return archive
