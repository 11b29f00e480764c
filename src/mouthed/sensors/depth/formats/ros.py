"""The messages in ROS 1 bags (.bag) and ROS 2 bags (.db3), and the fields in a message."""

import bz2
import re
import sqlite3
import struct
import weakref
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from mouthed.core.errors import MouthedError, require
from mouthed.sensors.frames import MAX_FRAME_VALUES

_MAX_UNPACKED_BYTES = 4 * MAX_FRAME_VALUES
_ZSTD = b"\x28\xb5\x2f\xfd"


class Message:
    """A message's fields, one after another. Those that newer cameras add at the end do not matter.

    ROS 2 writes CDR: four bytes that give the byte order, and then each number at a multiple of its size.
    """

    def __init__(self, arrived_ns: int, data: bytes, cdr: bool) -> None:
        self.arrived_ns, self._cdr, self._at = arrived_ns, cdr, 0
        self._data, self._order = memoryview(data)[4 * cdr :], ">" if cdr and not data[1] & 1 else "<"

    def numbers(self, count: int, kind: str) -> tuple[Any, ...]:
        size = struct.calcsize(kind)
        start = self._at + (-self._at % size if self._cdr and count else 0)
        self._at = start + count * size
        return struct.unpack_from(f"{self._order}{count}{kind}", self._data, start)

    def number(self, kind: str = "I") -> Any:
        return self.numbers(1, kind)[0]

    def blob(self) -> memoryview:
        size = self.number()
        self._at += size
        return self._data[self._at - size : self._at]

    def text(self) -> str:
        return bytes(self.blob()).rstrip(b"\0").decode(errors="replace")

    def header(self) -> int:
        """Read a standard header, and return its time in nanoseconds."""
        seconds, nanoseconds = self.numbers(2 if self._cdr else 3, "I")[-2:]
        self.blob()
        return seconds * 10**9 + nanoseconds


class Bag(Protocol):
    topics: dict[str, tuple[str, int]]  # the type, such as Image, and the count of messages, of those that have any

    def messages(self, topic: str, start_ns: int = 0, skip: int = 0) -> Iterator[Message]:
        """Yield those that arrived at `start_ns` or later, less the first `skip`."""


def open_bag(path: Path) -> Bag:
    return _Ros1Bag(path) if path.suffix.lower() == ".bag" else _Ros2Bag(path)


class _Ros1Bag:
    """The undocumented `chunks` of rosbags is used, as it unpacks without a limit: 7 kB made it allocate 450 MB."""

    def __init__(self, path: Path) -> None:
        self._reader = require("rosbags.rosbag1", "bag").Reader(path)
        self._reader.open()
        weakref.finalize(self, self._reader.close)
        from lz4 import frame as lz4

        unpackers = {lz4.decompress: lz4.LZ4FrameDecompressor, bz2.decompress: bz2.BZ2Decompressor}
        for position, chunk in self._reader.chunks.items():
            if kind := unpackers.get(chunk.decompressor):
                self._reader.chunks[position] = chunk._replace(decompressor=partial(_unpack, kind))
        self._connections = {each.topic: each for each in self._reader.connections if each.msgcount}
        self.topics = {
            name: (each.msgtype.rpartition("/")[2], each.msgcount) for name, each in self._connections.items()
        }

    def messages(self, topic: str, start_ns: int = 0, skip: int = 0) -> Iterator[Message]:
        for _, arrived_ns, data in islice(self._reader.messages([self._connections[topic]], start_ns), skip, None):
            yield Message(arrived_ns, data, cdr=False)


class _Ros2Bag:
    """An SQLite file with the tables `topics` and `messages`. Each message may be packed with Zstandard."""

    def __init__(self, path: Path) -> None:
        path.stat()
        logged = path.with_name(f"{path.name}-wal").exists()  # else nothing need be written beside it
        uri = re.sub("^file://(?!/)", "file:////", path.absolute().as_uri())  # SQLite's way to name a Windows share
        self._uri = f"{uri}?{'mode=ro' if logged else 'immutable=1'}"
        query = "SELECT name, type, count(*) FROM messages JOIN topics ON topics.id = topic_id GROUP BY topic_id"
        self.topics = {name: (kind.rpartition("/")[2], count) for name, kind, count in self._rows(query)}

    def messages(self, topic: str, start_ns: int = 0, skip: int = 0) -> Iterator[Message]:
        from compression.zstd import ZstdDecompressor

        query = """SELECT timestamp, data FROM messages WHERE topic_id = (SELECT id FROM topics WHERE name = ?)
            AND timestamp >= ? ORDER BY timestamp, id LIMIT -1 OFFSET ?"""
        for arrived_ns, data in self._rows(query, topic, start_ns, skip):
            yield Message(arrived_ns, _unpack(ZstdDecompressor, data) if data.startswith(_ZSTD) else data, cdr=True)

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with closing(sqlite3.connect(self._uri, uri=True, check_same_thread=False)) as database:
            database.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_VIEW, False)  # a view can compute without end
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_UNPACKED_BYTES)
            yield from database.execute(query, values)


def _unpack(unpacker_type: Any, packed: bytes) -> bytes:
    unpacker = unpacker_type()
    content = unpacker.decompress(packed, _MAX_UNPACKED_BYTES)
    if not unpacker.eof:
        cause = f"a part of it is cut short, or unpacks to over {_MAX_UNPACKED_BYTES >> 20} MiB"
        raise MouthedError(f"{cause}. Copy it again.")
    return content
