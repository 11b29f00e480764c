"""Request bodies, and transcribing an uploaded file."""

import asyncio
import base64
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from mouthed.core.errors import MouthedError, parsing
from mouthed.data.checking import check_recording
from mouthed.sensors.base import Hints
from mouthed.server.service import Service

_SUFFIXES = {
    b"RIFF": ".wav",
    b"RF64": ".wav",
    b"fLaC": ".flac",
    b"PK\3\4": ".npz",
    b"#ROS": ".bag",
    b"\x1aE\xdf\xa3": ".mkv",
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


async def transcribe(request: Request) -> JSONResponse:
    """The body is the file. It lies in a private temporary folder for as long as it is being read."""
    service: Service = request.app.state.service
    with service.connection(), tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "upload")).open("wb") as file:
            async for piece in body_of(request, service.limits.upload_bytes):
                file.write(piece)
        try:
            return JSONResponse(await run_in_threadpool(_read, service, path, "picture" in request.query_params))
        except MouthedError as error:
            raise MouthedError(str(error).replace(f"{folder}/", "").replace(f"{folder}\\", "")) from error


def _read(service: Service, path: Path, picture: bool) -> dict[str, Any]:
    suffix = _suffix(path)
    path, hints = path.rename(path.with_suffix(suffix)), Hints(probe=service.probe_file)
    recognizer = service.recognizers["sonar" if suffix in (".wav", ".flac") else "depth"]
    found: dict[str, Any] = {"results": [said.to_json() for said in recognizer.transcribe_beams(path, hints=hints)]}
    if picture and recognizer.sensor.name == "depth":
        found["problems"] = check_recording(path, hints, drawn := path.with_suffix(".png")).problems
        found["picture"] = f"data:image/png;base64,{base64.b64encode(drawn.read_bytes()).decode()}"
    return found


def _suffix(path: Path) -> str:
    with path.open("rb") as file:
        suffix = _SUFFIXES.get(file.read(4))
    if suffix is None:
        raise MouthedError(
            "the body is not a WAV, FLAC, .npz, .r3d, .bag or .mkv file. Send the file itself, and not a form."
        )
    if suffix != ".npz":
        return suffix
    with parsing("archive"), ZipFile(path) as archive:
        return ".r3d" if "metadata" in archive.namelist() else suffix
