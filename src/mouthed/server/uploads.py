"""Request bodies, and transcribing an uploaded file."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from mouthed.core.errors import MouthedError, parsing
from mouthed.core.files import first_bytes, scratch_folder
from mouthed.data.checking import check_recording
from mouthed.data.manifest import Row
from mouthed.sensors.registry import lip_sensors, starter_of
from mouthed.server.service import Service

_SUFFIXES = {
    rb"RIFF....AVI ": ".avi",
    rb"RIFF|RF64": ".wav",
    rb"fLaC": ".flac",
    rb"PK\x03\x04": ".npz",
    rb"#ROS": ".bag",
    rb"SQLite forma": ".db3",
    rb"\x1aE\xdf\xa3": ".mkv",  # WebM too
    rb"....(ftyp|moov|mdat|wide)": ".mp4",  # QuickTime too
    rb"\0\0\x01[\xba\xb3]": ".mpg",
}


async def body_of(request: Request, most_bytes: int) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"more than the {most_bytes / 2**20:.0f} MiB allowed. Send a shorter recording.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    pieces, idle_s = request.stream(), request.app.state.service.limits.idle_s
    try:
        while piece := await asyncio.wait_for(anext(pieces), idle_s):
            if (most_bytes := most_bytes - len(piece)) < 0:
                raise too_large
            yield piece
    except TimeoutError as error:
        raise HTTPException(408, f"nothing came for {idle_s:g} s. Send it again.") from error


@asynccontextmanager
async def received(request: Request, most_bytes: int) -> AsyncIterator[Path]:
    """Yield the body as a file, which lies in a private temporary folder for as long as it is being read."""
    with request.app.state.service.connection(), scratch_folder() as folder:
        with (path := folder / "upload").open("wb") as file:
            async for piece in body_of(request, most_bytes):
                file.write(piece)
        try:
            yield path
        except MouthedError as error:
            raise MouthedError(str(error).replace(f"{folder}/", "").replace(f"{folder}\\", "")) from error


async def transcribe(request: Request) -> JSONResponse:
    service: Service = request.app.state.service
    async with received(request, service.limits.upload_bytes) as path:
        return JSONResponse(await run_in_threadpool(read, service, path, "picture" in request.query_params))


def read(service: Service, path: Path, picture: bool, person: str | None = None) -> dict[str, Any]:
    suffix = _suffix(path)
    path = path.rename(path.with_suffix(suffix))
    recognizer = service.recognizer(_sensor(service, path), person)
    hints = recognizer.expecting(service.hints)
    found: dict[str, Any] = {"results": [said.to_json() for said in recognizer.transcribe_beams(path, hints=hints)]}
    if picture and not recognizer.sensor.has_beams:
        found["problems"] = check_recording(Row(path), hints, drawn := path.with_suffix(".png")).problems
        found["picture"] = f"data:image/png;base64,{base64.b64encode(drawn.read_bytes()).decode()}"
    return found


def _sensor(service: Service, path: Path) -> str:
    """Return the sensor that is surest of a file, among those that are served."""
    served = (sensor for sensor in lip_sensors() if sensor.name == service.sensor or starter_of(sensor))
    return max(served, key=lambda sensor: (sensor.claims(path), sensor.name == service.sensor)).name


def _suffix(path: Path) -> str:
    start = first_bytes(path, 12)
    suffix = next((suffix for magic, suffix in _SUFFIXES.items() if re.match(magic, start, re.DOTALL)), None)
    if suffix is None:
        kinds = "a video, or a WAV, FLAC, .npz, .r3d, .bag or .db3 file"
        raise MouthedError(f"the body is not {kinds}. Send the file itself, and not a form.")
    if suffix != ".npz":
        return suffix
    with parsing("archive"), ZipFile(path) as archive:
        return ".r3d" if "metadata" in archive.namelist() else suffix
