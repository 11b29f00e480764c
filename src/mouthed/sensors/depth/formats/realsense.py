"""RealSense recordings: bags that its own software wrote, and those that ROS recorded from it or another camera.

The depth, its camera and its unit are topics. Its own software writes descriptions into a .db3 as `key=value;` text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError, parsing
from mouthed.core.files import check_packing
from mouthed.sensors.arrays import check_frame_size
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.common import (
    MILLIMETRES,
    Metadata,
    as_matrix,
    camera_matrix,
    read_png,
    resized,
    streamed_frames,
)
from mouthed.sensors.depth.formats.ros import Bag, Message, open_bag

_WHAT = "RealSense recording"
_OWN = re.compile(r"(/device_\d+/sensor_\d+)/Depth_\d+(?=/image/data)")
_PIXELS = {"mono16": "u2", "16UC1": "u2", "Z16": "u2", "32FC1": "f4"}
_PNG = b"\x89PNG"
_MAX_LEAD_NS = 60 * 10**9  # of the camera's clock over the computer's, from one frame to the next


def read_bag(path: Path, hints: Hints) -> DepthClip:
    def read_from(index: int) -> Iterator[np.ndarray]:
        start_ns = arrivals_ns[index]
        return map(decode, bag.messages(topic, start_ns, index - bisect_left(arrivals_ns, start_ns)))

    with parsing(_WHAT, "Copy it again, or run `rosbag reindex` on one whose recorder was killed."):
        bag = open_bag(path)
        kind, count = bag.topics[topic := _depth_topic(bag)]
        decode = _image if kind == "Image" else _compressed_image
        first = decode(next(bag.messages(topic)))
        check_packing(count * first.nbytes, path.stat().st_size)
        arrivals_ns = [message.arrived_ns for message in bag.messages(topic)]
        own = _OWN.match(topic)
        metadata = Metadata(
            intrinsics=_intrinsics(bag, topic, first.shape),
            depth_scale=_unit(bag, own[1]) if own else None,
            fps=_rate(bag, own[0]) if own else None,
            times_s=_times_s(np.array(arrivals_ns), np.array(_stamps_ns(bag, topic))),
            usual_scale=None if own else 1.0 if first.dtype.kind == "f" else MILLIMETRES,  # as ROS prescribes
        )
    return metadata.clip(streamed_frames(len(arrivals_ns), read_from, _WHAT), hints)


def _depth_topic(bag: Bag) -> str:
    """Depth as it was measured is preferred to depth that was aligned to the colour picture."""
    images = [name for name, (kind, _) in bag.topics.items() if kind in ("Image", "CompressedImage")]
    depths = [name for name in images if "depth" in name.lower().rsplit("/", 1)[0] or name.lower().endswith("depth")]
    if not depths:
        raise MouthedError("holds no depth images. Record with the depth stream on.")
    return min(depths, key=lambda name: (not _OWN.match(name), bool(re.search("colou?r|rgb", name)), len(name), name))


def _first(bag: Bag, *topics: str) -> tuple[str, Message] | None:
    return next(((bag.topics[name][0], next(bag.messages(name))) for name in topics if name in bag.topics), None)


def _pairs(message: Message) -> dict[str, str]:
    return {key: value for key, _, value in (pair.partition("=") for pair in message.text().split(";"))}


def _intrinsics(bag: Bag, topic: str, shape: tuple[int, ...]) -> np.ndarray | None:
    parents = [topic.rsplit("/", up)[0] for up in range(topic.count("/"))]
    match _first(bag, *(f"{parent}/{name}" for parent in parents[:4] for name in ("camera_info", "info/camera_info"))):
        case "CameraInfo", message:
            message.header()
            height, width = message.numbers(2, "I")
            message.text()  # the name of a model of distortion, and then its terms
            message.numbers(message.number(), "d")
            return resized(as_matrix(message.numbers(9, "d")), shape[1] / width, shape[0] / height)
        case "String", message:
            fields = _pairs(message)
            return camera_matrix(*(float(fields[key]) for key in ("fx", "fy", "ppx", "ppy")))
    return None


def _unit(bag: Bag, sensor: str) -> float | None:
    match _first(bag, f"{sensor}/option/Depth Units/value", f"{sensor}/option/Depth_Units/value"):
        case kind, message:
            return float(message.text() if kind == "String" else f"{message.number('f'):.6g}") or None
    return None


def _rate(bag: Bag, stream: str) -> float | None:
    match _first(bag, f"{stream}/info"):
        case kind, message:
            return float(_pairs(message)["fps"] if kind == "String" else message.number()) or None
    return None


def _stamps_ns(bag: Bag, topic: str) -> list[int]:
    """Return when the camera took each frame. In its own .db3, a frame's header tells only when it arrived."""
    metadata = f"{topic.partition('/image/data')[0]}/image/metadata"
    if bag.topics.get(metadata) == ("String", bag.topics[topic][1]):
        return [round(float(_pairs(message).get("timestamp", 0)) * 1e6) for message in bag.messages(metadata)]
    return [message.header() for message in bag.messages(topic)]


def _times_s(arrivals_ns: np.ndarray, stamps_ns: np.ndarray) -> np.ndarray:
    """Frames arrive in bursts, so the camera's clock counts, except where it stood, wrapped around or was set."""
    arrived, taken = np.diff(arrivals_ns), np.diff(stamps_ns)
    return np.cumsum([0, *np.where((taken > 0) & (taken < arrived + _MAX_LEAD_NS), taken, arrived)]) / 1e9


def _image(message: Message) -> np.ndarray:
    message.header()
    (height, width), encoding = message.numbers(2, "I"), message.text()
    big_endian, row_bytes = message.number("B"), message.number()
    check_frame_size((height, width))
    if encoding not in _PIXELS:
        raise MouthedError(f"is encoded as {encoding[:20]!r}, and not as plain depth. Record it as Z16.")
    stored = np.dtype(f"{'>' if big_endian else '<'}{_PIXELS[encoding]}")
    rows = np.frombuffer(message.blob(), stored).reshape(height, row_bytes // stored.itemsize)
    return rows[:, :width].astype(_PIXELS[encoding])


def _compressed_image(message: Message) -> np.ndarray:
    """`compressedDepth` puts 12 bytes before its PNG."""
    message.header()
    form, content = message.text(), bytes(message.blob())
    if form.startswith("32FC1") or (start := content.find(_PNG, 0, 16)) < 0:
        raise MouthedError(f"is compressed as {form[:40]!r}, and not as 16-bit PNG. Record the raw depth topic.")
    return read_png(BytesIO(content[start:]))
