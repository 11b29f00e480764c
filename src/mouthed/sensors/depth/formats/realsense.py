"""RealSense recordings: ROS bags, in which the depth, its camera and its unit are topics."""

import bz2
import re
import struct
import weakref
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, parsing, require
from mouthed.core.files import check_packing
from mouthed.sensors.arrays import check_frame_size
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.common import Metadata, as_matrix, streamed_frames
from mouthed.sensors.frames import MAX_FRAME_VALUES

_WHAT = "RealSense recording"
_DEPTH = re.compile(r"(/device_\d+/sensor_\d+)/(Depth_\d+)/image/data")
_MAX_CHUNK_BYTES = 4 * MAX_FRAME_VALUES


def read_bag(path: Path, hints: Hints) -> DepthClip:
    def read_from(index: int) -> Iterator[np.ndarray]:
        messages = bag.messages([images], start=times_ns[index])
        return (_image(data) for _, _, data in islice(messages, index - times_ns.index(times_ns[index]), None))

    with parsing(_WHAT, "Copy it again, or run `rosbag reindex` on one whose recorder was killed."):
        bag = _open(path)
        weakref.finalize(read_from, bag.close)
        topics = {connection.topic: connection for connection in bag.connections if connection.msgcount}
        if not (found := next(filter(None, map(_DEPTH.fullmatch, topics)), None)):
            raise MouthedError("holds no RealSense depth. Record with the depth stream on.")
        sensor, stream, images = found[1], f"{found[1]}/{found[2]}", topics[found[0]]
        times_ns = [entry.time for entry in bag.indexes[images.id]]

        def first(*names: str) -> _Message | None:
            return next((_Message(next(bag.messages([topics[name]]))[2]) for name in names if name in topics), None)

        camera, info = first(f"{stream}/info/camera_info"), first(f"{stream}/info")
        unit = first(f"{sensor}/option/Depth Units/value", f"{sensor}/option/Depth_Units/value")
        metadata = Metadata(
            intrinsics=_intrinsics(camera) if camera else None,
            depth_scale=float(f"{unit.numbers('f')[0]:.6g}") if unit else None,
            fps=(info.numbers("I")[0] if info else 0) or None,
            times_s=(np.array(times_ns) - times_ns[0]) / 1e9,
        )
        frames = streamed_frames(len(times_ns), read_from, _WHAT)
        check_packing(len(frames) * frames.load(0).nbytes, path.stat().st_size)
    return metadata.clip(frames, hints)


def _open(path: Path) -> Any:
    """Return a rosbags reader that unpacks no chunk past a limit.

    Two of its undocumented attributes are used, as its documented calls have no equal (measured with rosbags 0.11):
    `chunks`, because `messages()` unpacks without a limit, and a bag of 7 kB made it allocate 450 MB; and, in
    `read_bag`, `indexes`, which gives the times of 300 frames of 640 x 480 in 8 ms, where `messages()` takes 108 ms.
    """
    bag = require("rosbags.rosbag1", "bag").Reader(path)
    bag.open()
    from lz4 import frame as lz4

    unpackers = {lz4.decompress: lz4.LZ4FrameDecompressor, bz2.decompress: bz2.BZ2Decompressor}
    for position, chunk in bag.chunks.items():
        if chunk.decompressor in unpackers:
            bag.chunks[position] = chunk._replace(decompressor=partial(_unpack, unpackers[chunk.decompressor]))
    return bag


def _unpack(unpacker_type: Any, packed: bytes) -> bytes:
    unpacker = unpacker_type()
    content = unpacker.decompress(packed, _MAX_CHUNK_BYTES)
    if not unpacker.eof:
        raise MouthedError(
            f"a part of it is cut short, or unpacks to over {_MAX_CHUNK_BYTES >> 20} MiB. Copy it again."
        )
    return content


class _Message:
    """A ROS message's fields, one after another. Those that newer cameras add at the end do not matter."""

    def __init__(self, data: bytes) -> None:
        self._rest = BytesIO(data)

    def numbers(self, form: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{form}", self._rest.read(struct.calcsize(f"<{form}")))

    def sequence(self, item_bytes: int = 1) -> bytes:
        return self._rest.read(self.numbers("I")[0] * item_bytes)

    def size(self) -> tuple[int, ...]:
        """Return the height and width that follow the header of an image, or of its camera."""
        self.numbers("3I")
        self.sequence()
        return self.numbers("2I")


def _intrinsics(camera: _Message) -> np.ndarray:
    camera.size()
    camera.sequence()  # the name of a model of distortion, and then its terms
    camera.sequence(8)
    return as_matrix(camera.numbers("9d"))


def _image(data: bytes) -> np.ndarray:
    message = _Message(data)
    (height, width), encoding, (big_endian, row_bytes) = message.size(), message.sequence(), message.numbers("BI")
    check_frame_size((height, width))
    if encoding not in (b"mono16", b"16UC1"):
        raise MouthedError(f"is encoded as {encoding[:20]!r}, and not as plain 16-bit depth. Record it as Z16.")
    rows = np.frombuffer(message.sequence(), ">u2" if big_endian else "<u2").reshape(height, row_bytes // 2)
    return rows[:, :width].astype(np.uint16)
