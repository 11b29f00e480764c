"""The two kinds of video recording in memory: pictures, and MediaPipe's landmarks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.frames import Frames, Timed, frame_times, frames_between
from mouthed.sensors.video.topology import APPEARANCE_VALUES, LANDMARKS, WITH_IRISES

_LARGEST_SHARE = 4.0  # a face at the edge reaches a little beyond the picture; pixels reach hundreds


@dataclass(frozen=True, eq=False)
class VideoClip(Timed):
    """Pictures [T, H, W, 3] in 8-bit RGB. OpenCV's are BGR: pass `frames[..., ::-1]`."""

    frames: Frames
    fps: float
    times_s: np.ndarray | None = None  # [T], where frames are not evenly spaced

    sensor: ClassVar[str] = "video"

    def __post_init__(self) -> None:
        object.__setattr__(self, "times_s", frame_times(len(self.frames), self.fps, self.times_s))

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = frames_between(self.clock_s, self.seconds, start_s, end_s)
        return replace(self, frames=self.frames[part], times_s=self.clock_s[part])

    def pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        for time_s, picture in zip(self.clock_s.tolist(), map(np.asarray, self.frames), strict=True):
            if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
                raise MouthedError(f"a frame is {picture.dtype}{list(picture.shape)}. Give uint8 RGB as [T, H, W, 3].")
            yield time_s, picture


@dataclass(frozen=True, eq=False)
class LandmarkClip(Timed):
    """Landmarks [T, 468 or 478, 3] as MediaPipe gives them: x and z in widths, y in heights. NaN marks a lost face."""

    landmarks: Frames
    width: float  # of the picture, in pixels
    height: float
    fps: float
    times_s: np.ndarray | None = None  # [T], where frames are not evenly spaced
    appearance: np.ndarray | None = None  # [T, 32], from this package's own tracker

    sensor: ClassVar[str] = "video"

    def __post_init__(self) -> None:
        object.__setattr__(self, "times_s", frame_times(len(self.landmarks), self.fps, self.times_s))
        if not (1 <= self.width < np.inf and 1 <= self.height < np.inf):
            raise MouthedError(f"the picture is {self.width} x {self.height}. Give its width and height in pixels.")
        if self.appearance is not None and np.shape(self.appearance) != (len(self.landmarks), APPEARANCE_VALUES):
            raise MouthedError(f"appearance must have {APPEARANCE_VALUES} values for each frame. Leave it out.")

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = frames_between(self.clock_s, self.seconds, start_s, end_s)
        appearance = None if self.appearance is None else self.appearance[part]
        return replace(self, landmarks=self.landmarks[part], times_s=self.clock_s[part], appearance=appearance)

    def pixels(self) -> Iterator[np.ndarray]:
        """Yield each frame's landmarks [468, 3] in pixels, so that all three axes have one unit."""
        size = np.array([self.width, self.height, self.width], np.float64)
        for shares in map(np.asarray, self.landmarks):
            if shares.shape not in ((LANDMARKS, 3), (WITH_IRISES, 3)) or shares.dtype.kind not in "fiu":
                cause = f"a frame of landmarks is {shares.dtype}{list(shares.shape)}"
                raise MouthedError(f"{cause}. Give all {LANDMARKS} or {WITH_IRISES} of MediaPipe's, with x, y and z.")
            if _LARGEST_SHARE < np.abs(shares[0]).max() < np.inf:
                raise MouthedError(
                    "its landmarks are not between 0 and 1. Save them as MediaPipe gives them, unscaled."
                )
            yield shares[:LANDMARKS] * size
