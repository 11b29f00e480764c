"""A webcam, through FFmpeg's capture devices. Only landmarks leave this module."""

import sys
import time
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, require
from mouthed.sensors.video.clips import LandmarkClip
from mouthed.sensors.video.formats import Upright
from mouthed.sensors.video.frontend import Landmarker, as_chunks

# A camera that lacks the first mode is opened in its own. macOS's default rate is one that its cameras do not have.
_MODES: tuple[dict[str, str], ...] = ({"video_size": "640x480", "framerate": "30"}, {"framerate": "30"}, {})


def camera(which: str) -> Generator[LandmarkClip]:
    """`which` is the camera's number, counting from 0, or empty for the first."""
    av = require("av", "video")
    if which and not (which.isascii() and which.isdecimal()):
        raise MouthedError("names no camera. Give its number, as in camera:1.")
    landmarker = Landmarker()
    landmarker.prepare()  # before the camera's light goes on, as the first time takes a while
    with _open(av, int(which or 0)) as container:
        try:
            yield from as_chunks(landmarker.track(_pictures(container)))
        except av.FFmpegError as error:
            raise MouthedError(f"the camera stopped sending pictures ({error.strerror}). Check its cable.") from error


def _open(av: Any, number: int) -> Any:
    name, driver = _device(av, number)
    for mode in _MODES:
        try:
            return av.open(name, format=driver, options=mode)
        except av.FFmpegError as error:
            cause = error.strerror
    remedy = "Check that it is plugged in, that this terminal may use it, and that no other program has it"
    raise MouthedError(f"camera {number} cannot be opened ({cause}). {remedy}.")


def _device(av: Any, number: int) -> tuple[str, str]:
    """Return the name by which FFmpeg knows a camera, and its driver. No microphone is opened."""
    if sys.platform == "darwin":
        return f"{number}:none", "avfoundation"
    if sys.platform == "win32":
        cameras = [each for each in av.device.enumerate_input_devices("dshow") if "video" in each.media_types]
        if number >= len(cameras):
            raise MouthedError(f"there are {len(cameras)} cameras, counted from 0. Give a lower number.")
        return f"video={cameras[number].name}", "dshow"
    return f"/dev/video{number}", "v4l2"


def _pictures(container: Any) -> Iterator[tuple[float, np.ndarray]]:
    upright, packets = Upright(), container.demux(video=0)
    while True:
        try:
            packet = next(packets, None)
        except BlockingIOError:  # macOS says so until the next picture is ready
            time.sleep(0.005)
            packets = container.demux(video=0)
            continue
        if packet is None:
            return
        for frame in packet.decode():
            yield time.monotonic() if frame.time is None else frame.time, upright(frame)
