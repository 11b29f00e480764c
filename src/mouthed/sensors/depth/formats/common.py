"""What the depth formats share: numbered frames, size limits, and filling gaps from the user's hints."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import check_packing
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.frames import Frames, LazyFrames

MILLIMETRES = 0.001  # what Kinect and RealSense write. Under a unit that is far off, no face is found


def numbers(name: PurePath) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name.stem)]


def in_order[Name: PurePath](names: Iterable[Name]) -> list[Name]:
    """Sort frames by their numbers (9 before 10), leaving out the hidden twins that macOS adds."""
    return sorted((name for name in names if not name.name.startswith(".")), key=lambda name: (numbers(name), name))


def lazy_frames[Name: PurePath](
    names: Sequence[Name], load: Callable[[Name], np.ndarray], stored: Iterable[Path]
) -> tuple[LazyFrames, tuple[int, ...]]:
    """Return images that each have a name, and their shape. `stored` are the files that they lie in."""

    def load_index(index: int) -> np.ndarray:
        with about(names[index].name), parsing("depth frame"):
            frame = load(names[index])
            if index and frame.shape != first.shape:
                raise MouthedError(f"is {list(frame.shape)}, and the first frame {list(first.shape)}. Remove one.")
            return frame

    first = load_index(0)
    check_packing(len(names) * first.nbytes, sum(file.stat().st_size for file in stored))
    return LazyFrames(load_index, range(len(names))), first.shape


def streamed_frames(count: int, read_from: Callable[[int], Iterator[np.ndarray]], what: str) -> LazyFrames:
    """Return the frames of a file in which reading on is cheap, and starting at another frame is not."""
    readers: dict[int, Iterator[np.ndarray]] = {}

    def load(index: int) -> np.ndarray:
        with about(f"frame {index}"), parsing(what):
            reader = readers.pop(index, None) or read_from(index)
            readers.clear()
            frame, readers[index + 1] = next(reader), reader
            return frame

    return LazyFrames(load, range(count))


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def as_matrix(values: object) -> np.ndarray:
    """Return nine numbers as a camera matrix, whether they were stored by rows or by columns."""
    matrix = np.array(values, float).reshape(3, 3)
    return matrix.T if matrix[2, :2].any() else matrix


def resized(intrinsics: np.ndarray, across: float, down: float) -> np.ndarray:
    return intrinsics * [[across], [down], [1]]


@dataclass(frozen=True)
class Metadata:
    """What a recording's files say about it."""

    intrinsics: np.ndarray | None = None
    depth_scale: float | None = None
    fps: float | None = None
    times_s: np.ndarray | None = None

    def clip(self, frames: Frames, hints: Hints) -> DepthClip:
        intrinsics = camera_matrix(*hints.intrinsics) if hints.intrinsics else self.intrinsics
        if intrinsics is None:
            raise MouthedError("the camera's intrinsics are not given. Pass --intrinsics FX,FY,CX,CY.")
        depth_scale = hints.depth_scale or self.depth_scale
        if depth_scale is None:
            raise MouthedError("the unit of depth is not given. Pass --depth-scale, 0.001 for millimetres.")
        return DepthClip(frames, depth_scale, intrinsics, self.rate(hints), None if hints.fps else self.times_s)

    def rate(self, hints: Hints) -> float:
        fps = hints.fps or self.fps
        if fps is None and self.times_s is not None and len(self.times_s) > 1:
            fps = 1 / max(float(np.median(np.diff(self.times_s))), 1e-9)
        if fps is None:
            raise MouthedError("the frame rate is not given. Pass --fps.")
        return fps
