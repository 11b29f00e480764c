"""The two kinds of depth recording: depth images, and points from a face tracker."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.depth.views import RANGE_M, DepthView, PointView, View
from mouthed.sensors.frames import Frames, LazyFrames, Timed, frame_at, frame_times, frames_between


@dataclass(frozen=True, eq=False)
class DepthClip(Timed):
    """Depth images [T, H, W], with x to the right, y down and z away. 0 or NaN is a hole."""

    depth: Frames
    depth_scale: float  # metres per unit
    intrinsics: np.ndarray  # [3, 3], or [T, 3, 3] where a crop moves or the lens zooms
    fps: float
    times_s: np.ndarray | None = None  # [T], where frames are not evenly spaced

    sensor: ClassVar[str] = "depth"

    def __post_init__(self) -> None:
        object.__setattr__(self, "times_s", frame_times(len(self.depth), self.fps, self.times_s))
        object.__setattr__(self, "intrinsics", _checked_intrinsics(self.intrinsics, len(self.depth)))
        if not 0 < self.depth_scale < np.inf:
            raise MouthedError(f"depth_scale is {self.depth_scale}. Give metres per unit: 0.001 for millimetres.")

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = frames_between(self.clock_s, self.seconds, start_s, end_s)
        intrinsics = self.intrinsics if self.intrinsics.ndim == 2 else self.intrinsics[part]
        return replace(self, depth=self.depth[part], intrinsics=intrinsics, times_s=self.clock_s[part])

    def intrinsics_at(self, index: int) -> np.ndarray:
        return self.intrinsics if self.intrinsics.ndim == 2 else self.intrinsics[index]

    def views(self) -> Iterator[View]:
        return (DepthView(frame, self.depth_scale, self.intrinsics_at(index)) for index, frame in enumerate(self.depth))


@dataclass(frozen=True, eq=False)
class PointClip(Timed):
    """Points [T, N, 3] in metres, in any order. NaN marks a missing point, and N may differ between frames."""

    points: Frames
    fps: float
    times_s: np.ndarray | None = None  # [T], where frames are not evenly spaced

    sensor: ClassVar[str] = "depth"

    def __post_init__(self) -> None:
        frame_times(len(self.points), self.fps, self.times_s)

    @property
    def clock_s(self) -> np.ndarray:
        return frame_times(len(self.points), self.fps, self.times_s)

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = frames_between(self.clock_s, self.seconds, start_s, end_s)
        return replace(self, points=self.points[part], times_s=None if self.times_s is None else self.clock_s[part])

    def scaled(self, factor: float) -> Self:
        frames = LazyFrames(lambda index: frame_at(self.points, index) * factor, range(len(self.points)))
        return replace(self, points=frames)

    def views(self) -> Iterator[View]:
        for points in self.points:
            _refuse_picture_shares((view := PointView(points)).points)
            yield view


Clip = DepthClip | PointClip


def _checked_intrinsics(given: np.ndarray, frames: int) -> np.ndarray:
    """Matrices that differ only as much as autofocus makes them are taken as one."""
    k = np.ascontiguousarray(given, np.float64)
    sound = k.shape[-2:] == (3, 3) and k.ndim < 4 and k.size and np.isfinite(k).all()
    if not sound or k[..., [0, 1], [0, 1]].min() <= 0 or k[..., 2, :2].any():
        raise MouthedError("intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive fx and fy.")
    if k.ndim == 2:
        return k
    usual = np.median(k, 0)
    if (np.abs(k - usual) <= np.maximum(0.03 * np.diag(np.diag(usual)), 1)).all():
        return usual
    if len(k) != frames:
        raise MouthedError(
            f"has {len(k)} intrinsics that differ, and {frames} frames. Give one, or one for each frame."
        )
    return k


def _refuse_picture_shares(points: np.ndarray) -> None:
    """MediaPipe's x and y lie between 0 and 1, and its z around 0. No camera sees a face there, beside its lens."""
    if len(points) and points[0, 2] < RANGE_M[0]:  # they are sorted by z
        x, y, z = np.median(points, 0)
        if 0.05 < x < 1 and 0.05 < y < 1 and -0.2 < z < RANGE_M[0]:
            raise MouthedError(
                "holds MediaPipe's raw landmarks, which are shares of the picture and not metres. "
                "Save all 468 or 478 as `landmarks`, with `width`, `height` and `fps`, and use a video model."
            )
