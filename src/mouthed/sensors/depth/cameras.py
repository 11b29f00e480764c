"""Depth cameras, a frame at a time. A RealSense is never asked for colour, and Record3D's is never kept."""

import queue
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, require
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.common import camera_matrix
from mouthed.sensors.frames import with_rates

Frame = tuple[float, np.ndarray, float, np.ndarray]
"""The time in seconds, the image, its metres per unit, and its intrinsics."""

_PATIENCE_S = 5
_BACKLOG_FRAMES = 120


def realsense(bag: str, paced: bool) -> Generator[DepthClip]:
    """Read the first camera, or play a recording as if it were one."""
    rs = require("pyrealsense2", "realsense")
    try:
        pipeline, config = rs.pipeline(), rs.config()
        if bag:
            config.enable_device_from_file(bag, repeat_playback=False)
        config.enable_stream(rs.stream.depth)
        device = pipeline.start(config).get_device()
    except RuntimeError as error:
        raise MouthedError(
            f"{str(error).strip()}. Check the {'file' if bag else 'cable, and that no program has it'}."
        ) from error
    try:
        if bag:
            device.as_playback().set_real_time(paced)
        yield from _timed(_realsense_frames(pipeline, device.first_depth_sensor().get_depth_scale(), bool(bag)))
    finally:
        pipeline.stop()


def _realsense_frames(pipeline: Any, depth_scale: float, may_end: bool) -> Iterator[Frame]:
    while True:
        arrived, frames = pipeline.try_wait_for_frames(1000 if may_end else 1000 * _PATIENCE_S)
        if not arrived and may_end:
            return
        if not arrived:
            raise MouthedError("the camera stopped sending frames. Check its cable.")
        frame = frames.get_depth_frame()
        lens = frame.profile.as_video_stream_profile().intrinsics
        yield (
            frame.get_timestamp() / 1000,
            np.array(frame.get_data()),
            depth_scale,
            camera_matrix(lens.fx, lens.fy, lens.ppx, lens.ppy),
        )


def record3d() -> Generator[DepthClip]:
    """Read the first iPhone or iPad that streams over USB from the Record3D app."""
    stream_type = require("record3d", "record3d").Record3DStream
    if not (devices := stream_type.get_connected_devices()):
        raise MouthedError("no device is connected. Plug one in, and turn on USB streaming in Record3D.")
    session, frames = stream_type(), queue.Queue[Frame | None](_BACKLOG_FRAMES)

    def keep() -> None:
        depth, lens = np.array(session.get_depth_frame()), session.get_intrinsic_mat()
        shrink = depth.shape[1] / session.get_rgb_frame().shape[1]  # the intrinsics are the colour picture's
        with suppress(queue.Full):
            frames.put_nowait(
                (
                    time.monotonic(),
                    depth,
                    1.0,
                    camera_matrix(*(shrink * v for v in (lens.fx, lens.fy, lens.tx, lens.ty))),
                )
            )

    def stop() -> None:
        with suppress(queue.Full):
            frames.put_nowait(None)

    session.on_new_frame, session.on_stream_stopped = keep, stop
    if not session.connect(devices[0]):
        raise MouthedError("the device does not answer. Press the record button in Record3D first.")
    try:
        yield from _timed(iter(lambda: frames.get(timeout=_PATIENCE_S), None))
    except queue.Empty as error:
        raise MouthedError("the device stopped sending frames. Check its cable.") from error
    finally:
        session.disconnect()


def _timed(frames: Iterable[Frame]) -> Iterator[DepthClip]:
    for (_, image, depth_scale, intrinsics), fps in with_rates((frame[0], frame) for frame in frames):
        yield DepthClip(image[None], depth_scale, intrinsics, fps)
