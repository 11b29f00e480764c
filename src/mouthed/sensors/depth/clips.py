"""The two kinds of depth recording: depth images, and points from a face tracker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.depth.views import DepthView, PointView, View

MAX_SECONDS = 4 * 3600
MAX_FRAME_VALUES = 4096 * 4096
FPS_RANGE = (5, 240)
_SPARSEST = 20  # times as long as its frames alone would last


@dataclass(frozen=True)
class LazyFrames:
    """Frames that stay on disk until they are asked for."""

    load: Callable[[int], np.ndarray]
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.load, self.indices)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, indices=self.indices[part])


Frames = np.ndarray | LazyFrames | list[np.ndarray]


@dataclass(frozen=True, eq=False)
class DepthClip:
    """Depth images [T, H, W], with x to the right, y down and z away. 0 or NaN is a hole."""

    depth: Frames
    depth_scale: float  # metres per unit
    intrinsics: np.ndarray  # [3, 3]
    fps: float
    times_s: np.ndarray | None = None  # [T], where frames are not evenly spaced

    sensor: ClassVar[str] = "depth"

    def __post_init__(self) -> None:
        object.__setattr__(self, "intrinsics", np.ascontiguousarray(self.intrinsics, np.float64))
        object.__setattr__(self, "times_s", _clock(len(self.depth), self.fps, self.times_s))
        k = self.intrinsics
        if k.shape != (3, 3) or not np.isfinite(k).all() or min(k[0, 0], k[1, 1]) <= 0 or k[2, :2].any():
            raise MouthedError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy.")
        if not 0 < self.depth_scale < np.inf:
            raise MouthedError(f"depth_scale is {self.depth_scale}. Give metres per unit: 0.001 for millimetres.")

    @property
    def clock_s(self) -> np.ndarray:
        """Each frame's time since the first."""
        return np.asarray(self.times_s)

    @property
    def seconds(self) -> float:
        return float(self.clock_s[-1] + 1 / self.fps)

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = _part(self.clock_s, self.seconds, start_s, end_s)
        return replace(self, depth=self.depth[part], times_s=self.clock_s[part])

    def views(self) -> Iterator[View]:
        return (DepthView(frame, self.depth_scale, self.intrinsics) for frame in self.depth)


@dataclass(frozen=True, eq=False)
class PointClip:
    """Points [T, N, 3] in metres, in any order. NaN marks a missing point, and N may differ between frames."""

    points: Frames
    fps: float

    sensor: ClassVar[str] = "depth"

    def __post_init__(self) -> None:
        _clock(len(self.points), self.fps, None)

    @property
    def clock_s(self) -> np.ndarray:
        return np.arange(len(self.points)) / self.fps

    @property
    def seconds(self) -> float:
        return len(self.points) / self.fps

    def cut(self, start_s: float, end_s: float | None) -> Self:
        return replace(self, points=self.points[_part(self.clock_s, self.seconds, start_s, end_s)])

    def views(self) -> Iterator[View]:
        return map(PointView, self.points)


Clip = DepthClip | PointClip


def _clock(frames: int, fps: float, times_s: np.ndarray | None) -> np.ndarray:
    if not frames:
        raise MouthedError("holds no frames. Record it again.")
    if not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise MouthedError(f"{fps:g} frames/s is outside {FPS_RANGE[0]} to {FPS_RANGE[1]}. Give the true rate (--fps).")
    if frames / fps > MAX_SECONDS:
        raise MouthedError(f"{frames} frames last longer than the {MAX_SECONDS // 3600} hours allowed. Split it.")
    if times_s is None:
        return np.arange(frames) / fps
    times_s = np.asarray(times_s, np.float64)
    if times_s.shape != (frames,) or not (np.diff(times_s) >= 0).all() or not times_s[-1] - times_s[0] <= MAX_SECONDS:
        raise MouthedError(f"needs {frames} frame times, in seconds and in rising order. Fix them, or give --fps.")
    if (span_s := times_s[-1] - times_s[0]) > max(60, _SPARSEST * frames / fps):
        raise MouthedError(f"its {frames} frames are spread over {span_s:.0f} s. Give times in seconds, or give --fps.")
    return times_s - times_s[0]


def _part(clock_s: np.ndarray, seconds: float, start_s: float, end_s: float | None) -> slice:
    first, last = np.searchsorted(clock_s + 1e-6, [start_s, np.inf if end_s is None else end_s])
    if first >= last or (end_s or 0) > seconds + 0.5:
        raise MouthedError(f"lasts {seconds:.2f} s, so it has no part from {start_s} to {end_s} s. Fix start_s, end_s.")
    return slice(first, last)
