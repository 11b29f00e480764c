"""Video files, which are decoded a frame at a time, and landmark clips in NumPy's .npz."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError, parsing, require
from mouthed.core.files import arrays_in, atomic_file
from mouthed.sensors.arrays import StoredArray, check_frame_size, open_archive
from mouthed.sensors.base import Hints
from mouthed.sensors.containers import open_container
from mouthed.sensors.frames import Timed, frame_times, frames_between
from mouthed.sensors.video.clips import LandmarkClip

_LONGEST_SIDE_PX = 1280  # larger pictures are shrunk as they are decoded: the networks look at 192
_SHORTEST_STEP_S = 0.015  # of slow-motion video, only about 60 frames a second are tracked


@dataclass(frozen=True, eq=False)
class VideoFile(Timed):
    path: Path
    times_s: np.ndarray  # [T], each frame's time since the first
    fps: float
    stamps: np.ndarray | None  # [T] in the file's own unit, unless it has no usable ones
    skipped: int = 0  # frames before the first

    sensor: ClassVar[str] = "video"

    @classmethod
    def open(cls, path: Path, hints: Hints) -> Self:
        """Read when each frame is shown, without decoding any."""
        with open_container(path) as container:
            if not container.streams.video:
                raise MouthedError("has no pictures. Give a video of a face.")
            stream = container.streams.video[0]
            check_frame_size((stream.codec_context.height, stream.codec_context.width // 2))  # up to 8K
            packets = (packet for packet in container.demux(stream) if packet.size)
            found = np.fromiter((_stamp(packet) for packet in packets), np.float64)
            if len(found) < 0.9 * stream.frames and "mp4" in container.format.name:  # AVI counts dropped frames too
                raise MouthedError(
                    f"is cut short: {len(found)} of its {stream.frames} frames are there. Copy it again."
                )
            stamps = np.sort(found[found != -np.inf])
            if len(stamps) < 2 or not (np.diff(stamps) > 0).all():
                fps = hints.fps or float(stream.guessed_rate or 0)
                return cls(path, frame_times(len(stamps), fps, None), fps, None)
            times_s = (stamps - stamps[0]) * float(stream.time_base)
        fps = hints.fps or (len(times_s) - 1) / times_s[-1]
        return cls(path, frame_times(len(times_s), fps, None if hints.fps else times_s), fps, stamps)

    def cut(self, start_s: float, end_s: float | None) -> Self:
        part = frames_between(self.clock_s, self.seconds, start_s, end_s)
        clock_s, stamps = self.clock_s[part], None if self.stamps is None else self.stamps[part]
        return replace(self, times_s=clock_s - clock_s[0], stamps=stamps, skipped=self.skipped + part.start)

    def pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        with open_container(self.path) as container:
            stream, due_s = container.streams.video[0], 0.0
            upright = Upright(float(stream.sample_aspect_ratio or 1))
            for index, frame in self._decoded(container, stream):
                if index >= len(self.clock_s):
                    return
                if index >= 0 and (time_s := float(self.clock_s[index])) >= due_s:
                    yield time_s, upright(frame)
                    due_s = time_s + _SHORTEST_STEP_S

    def _decoded(self, container: Any, stream: Any) -> Iterator[tuple[int, Any]]:
        """Yield frames with their indices, which are negative before the first that is wanted."""
        if self.stamps is None:
            yield from enumerate(container.decode(stream), -self.skipped)
            return
        early = int(
            self.stamps[0] - 1 / stream.time_base
        )  # by a second, as some containers land after what is asked for
        if early > (stream.start_time or 0):
            container.seek(early, stream=stream)
        for frame in container.decode(stream):
            if frame.pts is not None and frame.pts >= self.stamps[0]:
                yield int(np.searchsorted(self.stamps, frame.pts)), frame


def _stamp(packet: Any) -> float:
    """A phone that trims a video only marks the frames that it hides."""
    return -np.inf if packet.is_discard else np.nan if packet.pts is None else packet.pts


class Upright:
    """Turns PyAV's frames into RGB pictures [H, W, 3], with square pixels and with any rotation tag applied."""

    def __init__(self, pixel_aspect: float = 1.0) -> None:
        self._pixel_aspect, self._reformatter = (
            pixel_aspect,
            require("av.video.reformatter", "video").VideoReformatter(),
        )

    def __call__(self, frame: Any) -> np.ndarray:
        size = np.array([frame.width * self._pixel_aspect, frame.height])
        width, height = np.maximum(size * min(_LONGEST_SIDE_PX / size.max(), 1), 1).round().astype(int).tolist()
        picture = self._reformatter.reformat(frame, width, height, "rgb24").to_ndarray()
        return np.rot90(picture, round(frame.rotation / 90))


def read_landmarks(path: Path, hints: Hints) -> LandmarkClip:
    with parsing(".npz file"):
        archive, names = open_archive(path), arrays_in(path)
        if missing := [name for name in ("landmarks", "width", "height") if name not in names]:
            raise MouthedError(f"has no array named '{missing[0]}'. Save `landmarks`, `width`, `height` and `fps`.")
        small = {
            name: StoredArray.within(archive, name).whole()
            for name in names & {"width", "height", "fps", "times_s", "appearance"}
        }
        times_s, fps = None if hints.fps else small.get("times_s"), hints.fps or small.get("fps")
        if fps is None and (times_s is None or len(times_s) < 2):
            raise MouthedError("the frame rate is not given. Pass --fps.")
        fps = 1 / np.median(np.diff(small["times_s"])) if fps is None else fps
        width, height, rate = (float(np.asarray(value).item()) for value in (small["width"], small["height"], fps))
        landmarks = StoredArray.within(archive, "landmarks").frames()
        return LandmarkClip(landmarks, width, height, rate, times_s, small.get("appearance"))


def write_landmarks(path: Path, clip: LandmarkClip, *, durable: bool = False) -> None:
    optional: dict[str, Any] = {} if np.allclose(np.diff(clip.clock_s), 1 / clip.fps) else {"times_s": clip.clock_s}
    optional |= {} if clip.appearance is None else {"appearance": clip.appearance}
    with atomic_file(path, durable=durable) as file:
        landmarks = np.array(list(clip.landmarks), np.float32)
        np.savez(file, landmarks=landmarks, width=clip.width, height=clip.height, fps=clip.fps, **optional)
