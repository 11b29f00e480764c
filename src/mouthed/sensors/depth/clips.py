"""The two kinds of depth recording: depth images, and points from a face tracker."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.depth.views import RANGE_M, DepthView, PointView, View
from mouthed.sensors.frames import Frames, Timed, frame_times, frames_between


@dataclass(frozen=True, eq=False)
class DepthClip(Timed):
    """Depth images [T, H, W], with x to the right, y down and z away. 0 or NaN is a hole."""

    depth: Frames
    depth_scale: float  # metres per unit
    intrinsics: np.ndarray  # [3, 3]
    fps: float
    times_s: np.ndarray | None = None  # [T], where frames are not evenly spaced

    sensor: ClassVar[str] = "depth"

    def __post_init__(self) -> None:
        object.__setattr__(self, "intrinsics", np.ascontiguousarray(self.intrinsics, np.float64))
        object.__setattr__(self, "times_s", frame_times(len(self.depth), self.fps, self.times_s))
        k = self.intrinsics
        if k.shape != (3, 3) or not np.isfinite(k).all() or min(k[0, 0], k[1, 1]) <= 0 or k[2, :2].any():
            raise MouthedError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy.")
        if not 0 < self.depth_scale < np.inf:
            raise MouthedError(f"depth_scale is {self.depth_scale}. Give metres per unit: 0.001 for millimetres.")

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = frames_between(self.clock_s, self.seconds, start_s, end_s)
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
        frame_times(len(self.points), self.fps, None)

    @property
    def clock_s(self) -> np.ndarray:
        return np.arange(len(self.points)) / self.fps

    @property
    def seconds(self) -> float:
        return len(self.points) / self.fps

    def cut(self, start_s: float, end_s: float | None) -> Self:
        return replace(self, points=self.points[frames_between(self.clock_s, self.seconds, start_s, end_s)])

    def views(self) -> Iterator[View]:
        for points in self.points:
            _refuse_picture_shares((view := PointView(points)).points)
            yield view


Clip = DepthClip | PointClip


def _refuse_picture_shares(points: np.ndarray) -> None:
    """MediaPipe's x and y lie between 0 and 1, and its z around 0. No camera sees a face there, beside its lens."""
    if len(points) and points[0, 2] < RANGE_M[0]:  # they are sorted by z
        x, y, z = np.median(points, 0)
        if 0.05 < x < 1 and 0.05 < y < 1 and -0.2 < z < RANGE_M[0]:
            raise MouthedError(
                "holds MediaPipe's raw landmarks, which are shares of the picture and not metres. "
                "Save all 468 or 478 as `landmarks`, with `width`, `height` and `fps`, and use a video model."
            )
