"""Opening video files with PyAV, so that a file can name no other file and no address."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mouthed.core.errors import about, parsing, require

# FFmpeg goes by content, and would follow a playlist that calls itself clip.mp4.
_DEMUXERS = "mov,mp4,matroska,webm,avi,mpeg,mpegts,mpegvideo,asf,ogg,flv"


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    av = require("av", "video")
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
    with about(path), path.open("rb") as file, parsing("video file"), av.open(file, "r", options=options) as container:
        yield container
