"""Azure Kinect recordings: Matroska, with raw depth in the track DEPTH and the calibration attached."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, parsing, require
from mouthed.core.files import check_packing
from mouthed.sensors.arrays import check_frame_size
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.common import MILLIMETRES, Metadata, camera_matrix, streamed_frames

_WHAT = "Azure Kinect recording"
_CODECS = ("rawvideo", "ffv1")  # as it is recorded, and as people pack it without loss
_SEGMENT = b"\x18\x53\x80\x67"
# By a mode's height and width: the side of the whole sensor in its pixels, and the left and top of what it keeps.
_MODES = {(576, 640): (1024, 192, 180), (288, 320): (512, 96, 90), (1024, 1024): (1024, 0, 0), (512, 512): (512, 0, 0)}


def read_mkv(path: Path, hints: Hints) -> DepthClip:
    av = require("av", "mkv")

    def read_from(index: int) -> Iterator[np.ndarray]:
        with _open(av, path) as video:
            track = _depth_track(video)
            if index:
                video.seek(stamps[index], stream=track)
            for frame in video.decode(track):
                if frame.pts >= stamps[index]:
                    depth = np.array(frame.to_ndarray(), np.uint16)
                    yield depth if sources is None else depth.take(sources) * (sources >= 0)

    with parsing(_WHAT), _open(av, path) as video:
        _check_whole(path)
        track = _depth_track(video)
        check_frame_size(shape := (track.codec_context.height, track.codec_context.width))
        intrinsics, sources = (None, None) if hints.intrinsics else _calibration(video, shape)
        stamps = [packet.pts for packet in video.demux(track) if packet.size]
        check_packing(2 * len(stamps) * shape[0] * shape[1], path.stat().st_size)
        times_s = np.array(stamps) * float(track.time_base)
        metadata = Metadata(intrinsics, MILLIMETRES, round(float(track.average_rate or 0), 2) or None, times_s)
    return metadata.clip(streamed_frames(len(stamps), read_from, _WHAT), hints)


def _open(av: Any, path: Path) -> Any:
    """With its format named and no other decoder allowed, the library follows no links and decodes no colour."""
    return av.open(f"file:{path}", format="matroska", container_options={"codec_whitelist": ",".join(_CODECS)})


def _check_whole(path: Path) -> None:
    """The library ends quietly where a file was cut off. A recorder that was killed has stated no length."""
    with path.open("rb") as file:
        before, _, after = file.read(256).partition(_SEGMENT)
    digits = 9 - after[0].bit_length()
    unknown = 2 ** (7 * digits) - 1
    stated = int.from_bytes(after[:digits]) & unknown
    if stated != unknown and len(before) + len(_SEGMENT) + digits + stated > path.stat().st_size:
        raise MouthedError(f"is cut short: {path.stat().st_size} of about {stated} bytes are there. Copy it again.")


def _depth_track(video: Any) -> Any:
    for track in video.streams.video:
        if track.metadata.get("title") == "DEPTH" or "K4A_DEPTH_TRACK" in track.metadata:
            if track.codec_context.name not in _CODECS or track.codec_context.pix_fmt not in ("gray16be", "gray16le"):
                raise MouthedError("its track DEPTH is not exact 16-bit depth. Give the file as it was recorded.")
            return track
    raise MouthedError("has no track named DEPTH. Give an Azure Kinect's recording, made with depth on.")


def _calibration(video: Any, shape: tuple[int, int]) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the intrinsics, and for each pixel of a camera without distortion, where the lens put it."""
    attached = [each for each in video.streams.attachments if each.name.endswith(".json")]
    if not attached or shape not in _MODES:
        return None, None
    cameras = json.loads(bytes(attached[0].data).rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
    [camera] = [each for each in cameras if each["Purpose"] == "CALIBRATION_CameraPurposeDepth"]
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = camera["Intrinsics"]["ModelParameters"]
    side, left, top = _MODES[shape]  # the terms are shares of the whole sensor, from its corner
    fx, fy, cx, cy = fx * side, fy * side, cx * side - left - 0.5, cy * side - top - 0.5

    x, y = (np.arange(shape[1]) - cx) / fx, (np.arange(shape[0])[:, None] - cy) / fy
    r2 = x * x + y * y
    bend = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    columns = np.rint((x * bend + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) * fx + cx)
    rows = np.rint((y * bend + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)) * fy + cy)
    inside = (columns >= 0) & (columns < shape[1]) & (rows >= 0) & (rows < shape[0])
    return camera_matrix(fx, fy, cx, cy), np.where(inside, rows * shape[1] + columns, -1).astype(int)
