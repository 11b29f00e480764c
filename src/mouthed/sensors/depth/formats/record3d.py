"""Record3D's .r3d archives, and its exports of EXR frames."""

import json
import struct
from pathlib import Path, PurePosixPath
from typing import Any

import lzfse
import numpy as np

from mouthed.core.errors import MouthedError, parsing, require
from mouthed.core.files import read_text
from mouthed.sensors.arrays import check_frame_size, open_archive
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.common import Metadata, as_matrix, camera_matrix, lazy_frames, resized
from mouthed.sensors.depth.formats.frame_times import in_order, numbers
from mouthed.sensors.frames import MAX_FRAME_VALUES

_MAX_METADATA_BYTES = 64 * 2**20


def read_r3d(path: Path, hints: Hints) -> DepthClip:
    def member(name: object, max_bytes: int) -> bytes:
        if archive.getinfo(str(name)).file_size > max_bytes:
            raise MouthedError(f"'{name}' unpacks to more than the {max_bytes >> 20} MiB allowed. Export it again.")
        with archive.open(str(name)) as file:
            return file.read(max_bytes)

    def load(name: PurePosixPath) -> np.ndarray:
        packed = member(name, 4 * MAX_FRAME_VALUES)
        check_frame_size([_unpacked_bytes(packed) // 4])
        values = np.frombuffer(bytearray(lzfse.decompress(packed)), "<f4")
        # Older versions leave out the depth's size. It has the proportions of the colour picture.
        width = fields.get("dw") or round(np.sqrt(len(values) * fields["w"] / fields["h"]))
        return values.reshape(-1, width)

    with parsing("Record3D file"):
        archive = open_archive(path)
        fields = json.loads(member("metadata", _MAX_METADATA_BYTES))
        names = in_order(PurePosixPath(name) for name in archive.namelist() if name.endswith(".depth"))
        return _clip(fields, names, load, [path], hints)


def read_export(folder: Path, hints: Hints) -> DepthClip:
    openexr = require("OpenEXR", "exr")

    def load(file: Path) -> np.ndarray:
        with openexr.File(str(file), header_only=True) as image:
            first, last = image.header()["dataWindow"]
        check_frame_size((last.astype(int) - first + 1).tolist())
        with openexr.File(str(file), separate_channels=True) as image:
            return image.channels()["R"].pixels.astype(np.float32)

    with parsing("Record3D export"):
        fields = json.loads(read_text(folder / "metadata.json", _MAX_METADATA_BYTES))
        return _clip(fields, files := in_order(folder.glob("depth/*.exr")), load, files, hints)


def _clip(fields: dict[str, Any], names: list[Any], load: Any, stored: list[Path], hints: Hints) -> DepthClip:
    if not names:
        raise MouthedError("holds no depth frames. Export it again.")
    (frames, (height, width)), counts = lazy_frames(names, load, stored), np.array([numbers(n)[-1] for n in names])
    each = fields.get("perFrameIntrinsicCoeffs") or []
    stated = camera_matrix(*np.transpose(each))[counts] if len(each) > counts.max() else as_matrix(fields["K"])
    intrinsics = resized(stated, width / fields["w"], height / fields["h"])
    fps, stamps = fields.get("fps"), fields.get("frameTimestamps") or []
    times_s = np.array(stamps, float)[counts] if len(stamps) > counts.max() else counts / fps if fps else None
    return Metadata(intrinsics, 1.0, fps, times_s).clip(frames, hints)


def _unpacked_bytes(packed: bytes) -> int:
    """Add up the sizes in an LZFSE stream's block headers, because the library unpacks without a limit."""
    total = at = 0
    while (magic := packed[at : at + 4]) != b"bvx$":
        size, payload = struct.unpack_from("<II", packed, at + 4)
        total += size
        if magic == b"bvx2":
            literals, matches, header = struct.unpack_from("<QQI", packed, at + 8)
            at += max(header, 32) + (literals >> 20 & 0xFFFFF) + (matches >> 40 & 0xFFFFF)
        else:
            at += {b"bvx-": 8 + size, b"bvxn": 12 + payload}[magic]
    return total
