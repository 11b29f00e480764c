"""What the depth formats share: frames that are read when used, and completing what the files say about them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

import numpy as np
from numpy.typing import ArrayLike

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import check_packing
from mouthed.sensors.arrays import check_frame_size
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.calibration import calibrated, in_metres
from mouthed.sensors.depth.clips import DepthClip, PointClip
from mouthed.sensors.frames import FPS_RANGE, Frames, LazyFrames, usual_step

MILLIMETRES = 0.001
_SAME_RATE = 0.2  # two rates that differ by less than this share are the nominal and the true one


def read_png(file: Path | IO[bytes]) -> np.ndarray:
    from PIL import PngImagePlugin

    with PngImagePlugin.PngImageFile(file) as image:
        check_frame_size(image.size)
        if not image.mode.startswith("I"):
            raise MouthedError(f"is a picture ({image.mode}), not 16-bit depth. Export the raw depth frames.")
        return np.array(image, np.uint16)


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


def camera_matrix(*terms: ArrayLike) -> np.ndarray:
    """Return the matrix of fx, fy, cx and cy; or, if they are lists, the matrix of each frame."""
    fx, fy, cx, cy = np.broadcast_arrays(*(np.array(term, float) for term in terms))
    zero = np.zeros_like(fx)
    return np.stack([fx, zero, cx, zero, fy, cy, zero, zero, zero + 1], -1).reshape(*fx.shape, 3, 3)


def as_matrix(values: ArrayLike) -> np.ndarray:
    """Return intrinsics [3, 3], or [T, 3, 3], that were stored by rows, by columns, padded, or as fx, fy, cx, cy."""
    stored = np.array(values, float)
    if stored.shape[-2:] in ((3, 4), (4, 4)) and not stored[..., 1, 0].any():
        stored = stored[..., :3, :3]
    elif stored.shape[-1:] == (4,):
        return camera_matrix(*stored.T)
    matrices = stored if stored.shape[-2:] == (3, 3) else stored.reshape(*stored.shape[:-1], 3, 3)
    return matrices.swapaxes(-1, -2) if matrices[..., 2, :2].any() else matrices


def resized(intrinsics: np.ndarray, across: float, down: float) -> np.ndarray:
    return intrinsics * [[across], [down], [1]]


@dataclass(frozen=True)
class Metadata:
    """What a recording's files say about it."""

    intrinsics: np.ndarray | None = None
    depth_scale: float | None = None
    fps: float | None = None
    times_s: np.ndarray | None = None
    usual_scale: float | None = None  # of the format, for a recording that states none and shows no face

    def clip(self, frames: Frames, hints: Hints) -> DepthClip:
        intrinsics = camera_matrix(*hints.intrinsics) if hints.intrinsics else self.intrinsics
        if intrinsics is None:
            raise MouthedError("the camera's intrinsics are not given. Pass --intrinsics FX,FY,CX,CY.")
        stated = hints.depth_scale or self.depth_scale
        unit_m = (self.usual_scale or MILLIMETRES) if stated is None else stated
        clip = DepthClip(frames, unit_m, intrinsics, *self.timing(hints))
        if (found := calibrated(clip, find_unit=stated is None)) is None and self.usual_scale is None:
            raise MouthedError("the unit of depth is not given. Pass --depth-scale, 0.001 for millimetres.")
        return found or clip

    def points(self, frames: Frames, hints: Hints) -> PointClip:
        return in_metres(PointClip(frames, *self.timing(hints)))

    def timing(self, hints: Hints) -> tuple[float, np.ndarray | None]:
        """Return the rate and the times. The user's rate replaces times that disagree with it, but keeps their gaps."""
        measured = self._measured_fps()
        if (stated := hints.fps or self.fps) is None:
            if measured is None and (self.times_s is None or np.size(self.times_s) < 2):
                raise MouthedError("the frame rate is not given. Pass --fps.")
            if measured is None:
                raise MouthedError("its frames' times are not seconds in rising order. Fix them, or give --fps.")
            return measured, self.times_s
        agrees = measured is not None and abs(measured - stated) < _SAME_RATE * stated
        if hints.fps:
            return stated, self.times_s if agrees else None
        return stated if agrees or measured is None else measured, self.times_s

    def _measured_fps(self) -> float | None:
        times_s = np.ravel(self.times_s if self.times_s is not None else ()).astype(float)
        if len(times_s) < 2 or not (np.diff(times_s) >= 0).all() or not np.isfinite(times_s).all():
            return None
        fps = round(1 / max(usual_step(times_s), 1e-9), 6)
        return fps if FPS_RANGE[0] <= fps <= FPS_RANGE[1] else None
