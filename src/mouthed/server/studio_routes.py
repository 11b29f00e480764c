"""The studio's routes: its page, the probe, takes and teaching."""

from pathlib import Path
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.core.files import read_text
from mouthed.data.takes import is_take
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.emitter.emitter import probe_loop
from mouthed.server.service import Service
from mouthed.server.uploads import body_of

RATE_HZ = 48_000
_LEVEL_DB = -20
_FOLDER = Path(__file__).with_name("studio")
_ASSETS = {"studio.js": "text/javascript", "microphone.js": "text/javascript", "studio.css": "text/css"}


def page(request: Request) -> HTMLResponse:
    return HTMLResponse(read_text(_FOLDER / "index.html").replace("TOKEN", request.app.state.token))


def asset(request: Request) -> FileResponse:
    if (name := request.path_params["name"]) not in _ASSETS:
        raise HTTPException(404)
    return FileResponse(_FOLDER / name, media_type=_ASSETS[name])


def probe(request: Request) -> Response:
    """One loop of the probe, as little-endian floats at `RATE_HZ`."""
    loop = probe_loop(request.app.state.service.studio_probe, RATE_HZ, _LEVEL_DB)
    return Response(loop.astype("<f4").tobytes(), media_type="application/octet-stream")


def state(request: Request) -> JSONResponse:
    return JSONResponse(_state(request.app.state.service))


async def add_take(request: Request) -> JSONResponse:
    """The body is 16-bit samples at `RATE_HZ`. The reply comes once the take is on the disk."""
    service: Service = request.app.state.service
    with service.connection():
        body = b"".join([piece async for piece in body_of(request, round(2 * RATE_HZ * service.limits.take_s))])
        return JSONResponse(await run_in_threadpool(_add_take, service, body, dict(request.query_params)))


def _add_take(service: Service, body: bytes, asked: dict[str, str]) -> dict[str, Any]:
    samples, recognizer = np.frombuffer(body, "<i2", len(body) // 2), service.recognizer(SonarClip.sensor)
    clip = SonarClip.of(samples, RATE_HZ, service.studio_probe)
    if not recognizer.sensor.features(clip, {}).moving:
        raise NoSignalError("nothing moved, so the take was not kept. Come closer, and try again.")
    name = service.takes.add(
        recognizer.sensor, clip, asked.get("text", "").strip(), asked.get("speaker", "").strip(), asked.get("replace")
    )
    return _state(service) | {"saved": name}


def delete_take(request: Request) -> JSONResponse:
    service: Service = request.app.state.service
    service.takes.delete(request.path_params["name"])
    return JSONResponse(_state(service))


def teach(request: Request) -> JSONResponse:
    service: Service = request.app.state.service
    if not service.takes.rows():
        raise MouthedError("there are no takes yet. Record some first.")
    taught, notices = service.teach()
    return JSONResponse(taught.to_json() | {"notices": notices, "model": str(service.takes.folder / "taught")})


def _state(service: Service) -> dict[str, Any]:
    cells = (row.columns for row in service.takes.rows())
    takes = [{"name": row["path"], "text": row["text"]} for row in cells if is_take(row["path"])]
    return {
        "takes": takes,
        "folder": str(service.takes.folder),
        "rate": RATE_HZ,
        "probe": service.studio_probe.to_json(),
    }
