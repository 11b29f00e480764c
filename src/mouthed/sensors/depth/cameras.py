"""Depth cameras, a frame at a time. A RealSense is never asked for colour, and Record3D's is never kept."""

import atexit
import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, require
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.common import camera_matrix, resized
from mouthed.sensors.frames import FPS_RANGE

Frame = tuple[float, np.ndarray, float, np.ndarray]
"""The time in seconds, the image, its metres per unit, and its intrinsics."""

_PATIENCE_S, _POLL_S = 5, 0.25
_BACKLOG_FRAMES = 120


def realsense(bag: str, paced: bool) -> Generator[DepthClip]:
    """Read the first camera, or play a recording as if it were one.

    A pipeline keeps only its latest frame, so a camera's frames go to a queue: none is lost while a model is busy.
    A recording that is not `paced` waits for its reader instead.
    """
    rs = require("pyrealsense2", "realsense")
    try:
        pipeline, config = rs.pipeline(), rs.config()
        if bag:
            config.enable_device_from_file(bag, repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        if bag and not paced:
            config.resolve(rs.pipeline_wrapper(pipeline)).get_device().as_playback().set_real_time(False)
            profile, wait = pipeline.start(config), pipeline.try_wait_for_frames
        else:
            backlog = rs.frame_queue(_BACKLOG_FRAMES, keep_frames=True)
            profile, wait = pipeline.start(config, backlog), backlog.try_wait_for_frame
        try:
            yield from _timed(_realsense_frames(wait, profile.get_device()))
        finally:
            with suppress(RuntimeError):  # as when it was unplugged
                pipeline.stop()
    except RuntimeError as error:
        remedy = "Check the file." if bag else "Check the cable, and that no other program has the camera."
        raise MouthedError(f"{str(error).strip()}. {remedy}") from error


def _realsense_frames(wait: Callable[[int], tuple[bool, Any]], device: Any) -> Iterator[Frame]:
    depth_scale, waited_s = device.first_depth_sensor().get_depth_scale(), 0.0
    while waited_s < _PATIENCE_S:
        arrived, frame = wait(round(1000 * _POLL_S))
        waited_s = 0 if arrived else waited_s + _POLL_S
        if arrived:
            frame = frame.as_frameset().get_depth_frame() if frame.is_frameset() else frame
            lens = frame.profile.as_video_stream_profile().intrinsics
            intrinsics = camera_matrix(lens.fx, lens.fy, lens.ppx, lens.ppy)
            yield frame.get_timestamp() / 1000, np.array(frame.get_data()), depth_scale, intrinsics
        elif device.is_playback() and device.as_playback().current_status().name == "stopped":
            return
    raise MouthedError("the camera stopped sending frames. Check its cable.")


def record3d() -> Generator[DepthClip]:
    """Read the first iPhone or iPad that streams over USB from the Record3D app."""
    stream_type = require("record3d", "record3d").Record3DStream
    if not (devices := stream_type.get_connected_devices()):
        raise MouthedError("no device is connected. Plug one in, and turn on USB streaming in Record3D.")
    session = _Record3DSession(stream_type(), devices[0])
    atexit.register(session.close)  # also keeps it alive, as the library's thread uses it to the very end
    try:
        yield from _timed(session.frames())
    finally:
        session.close()


class _Record3DSession:
    """The library calls back from a thread that it never joins, and that must have ended before Python does.

    Its `disconnect` only asks that thread to stop, and deadlocks if the thread is stopping already: it waits for a
    mutex while it holds the GIL. So it is called on that thread. The thread's last act is to report that it stopped.
    """

    def __init__(self, stream: Any, device: Any) -> None:
        self._stream, self._frames = stream, queue.SimpleQueue[Frame | None]()
        self._closing, self._disconnecting, self._ended = False, False, threading.Event()
        stream.on_new_frame, stream.on_stream_stopped = self._on_frame, self._on_stop
        if not stream.connect(device):
            raise MouthedError("the device does not answer. Press the record button in Record3D first.")

    def frames(self) -> Iterator[Frame]:
        try:
            yield from iter(lambda: self._frames.get(timeout=_PATIENCE_S), None)
        except queue.Empty as error:
            raise MouthedError("the device stopped sending frames. Check its cable.") from error

    def close(self) -> None:
        self._closing = True
        self._ended.wait(_PATIENCE_S + 1)  # without frames, the library gives up after 5 s
        self._ended.set()

    def _on_frame(self) -> None:
        if self._closing:
            self._disconnecting = True
            self._stream.disconnect()
            self._disconnecting = False
            return
        depth, lens = self._stream.get_depth_frame(), self._stream.get_intrinsic_mat()
        if depth.size and self._frames.qsize() < _BACKLOG_FRAMES:
            down, across = np.divide(depth.shape, self._stream.get_rgb_frame().shape[:2])
            of_colour = camera_matrix(lens.fx, lens.fy, lens.tx, lens.ty)
            self._frames.put((time.monotonic(), depth, 1.0, resized(of_colour, across, down)))

    def _on_stop(self) -> None:
        if not self._disconnecting:
            self._frames.put(None)
            self._ended.set()


def _timed(frames: Iterable[Frame]) -> Iterator[DepthClip]:
    """A frame lasts until the next, so each waits for that. Blank frames fill a gap that is longer than any frame."""
    for (time_s, image, depth_scale, intrinsics), (next_s, *_) in pairwise(frames):
        gap_s = float(np.clip(next_s - time_s, 1 / FPS_RANGE[1], _PATIENCE_S))  # a clock may be set while it runs
        count = math.ceil(gap_s * FPS_RANGE[0])
        images = [image, *[np.zeros_like(image)] * (count - 1)] if count > 1 else image[None]
        yield DepthClip(images, depth_scale, intrinsics, float(np.clip(count / gap_s, *FPS_RANGE)))
