"""The studio's HTTP routes. Each takes `profile` and `source` in its query, and most reply with the page's state."""

import tempfile
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Route, WebSocketRoute

from mouthed.core.errors import MouthedError, parsing
from mouthed.core.files import read_text
from mouthed.server import uploads
from mouthed.server.service import Service
from mouthed.server.studio import archive, live
from mouthed.server.studio.messages import for_page
from mouthed.server.studio.state import state_of

_PAGE = Path(__file__).with_name("page")
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_MAX_ORDER_BYTES, _MAX_PROFILE_BYTES = 4 * 2**20, 32 * 2**30

type Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Order:
    """The JSON body of a change."""

    name: str = ""  # of a profile or a take
    id: str = ""  # of a deletion
    utterances: list[str] = field(default_factory=list)
    text: str = ""
    lines: list[str] = field(default_factory=list)
    takes_each: int | None = None


def _change(service: Service, verb: str, person: str, source: str, order: Order) -> dict[str, Any]:
    studio, saved = service.studio, None
    match verb:
        case "create":
            studio.choose(person := studio.create(order.name))
        case "choose":
            studio.choose(person, source and service.sensor_of(source), order.takes_each)
        case "erase":
            studio.erase(person)
        case "add-phrases":
            studio.add_phrases(person, order.lines)
        case "keep":
            saved = studio.keep(order.utterances, order.text, order.name or None)
        case "delete-take":
            studio.delete_take(person, service.sensor_of(source), order.name)
        case "delete-phrase":
            studio.delete_phrase(person, service.sensor_of(source), order.text)
        case "restore":
            studio.restore(person, order.id)
        case _:
            raise HTTPException(404)
    return state_of(service, person, source) | ({"saved": saved} if saved else {})


async def change(request: Request) -> Response:
    body = b"".join([piece async for piece in uploads.body_of(request, _MAX_ORDER_BYTES)])
    with parsing("request", "Reload the page."):
        order = msgspec.json.decode(body, type=Order)
    asked = request.app.state.service, request.path_params["verb"], *_asked(request), order
    return JSONResponse(await run_in_threadpool(_change, *asked))


async def state(request: Request) -> Response:
    return JSONResponse(await run_in_threadpool(state_of, request.app.state.service, *_asked(request)))


async def probe(request: Request) -> Response:
    microphone = await run_in_threadpool(live.microphone, request.app.state.service, request.query_params)
    return Response(await run_in_threadpool(microphone.loop), media_type="application/octet-stream")


async def export_profile(request: Request) -> Response:
    """The file has no name on the disk, so a kill leaves nothing of it."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        await run_in_threadpool(archive.export_profile, request.app.state.service.studio, _asked(request)[0], file)
    except BaseException:
        file.close()
        raise
    return StreamingResponse(_read_and_close(file), media_type="application/zip")


def _read_and_close(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 2**20), b"")


async def import_profile(request: Request) -> Response:
    service: Service = request.app.state.service
    async with uploads.received(request, _MAX_PROFILE_BYTES) as path:
        person = await run_in_threadpool(archive.import_profile, service.studio, path)
    return JSONResponse(await run_in_threadpool(state_of, service, person, None))


async def read_file(request: Request) -> Response:
    service: Service = request.app.state.service
    async with uploads.received(request, service.limits.upload_bytes) as path:
        return JSONResponse(await run_in_threadpool(uploads.read, service, path, True, _asked(request)[0]))


def page(request: Request) -> Response:
    return HTMLResponse(read_text(_PAGE / "index.html").replace("TOKEN", request.app.state.token))


def asset(request: Request) -> Response:
    if not (path := next((path for path in _PAGE.iterdir() if path.name == request.path_params["name"]), None)):
        raise HTTPException(404)
    return FileResponse(path, media_type=_TYPES.get(path.suffix, "text/plain"))


def _asked(request: Request) -> tuple[str, str]:
    return request.query_params.get("profile", ""), request.query_params.get("source", "")


def _worded(endpoint: Endpoint, remedy: str = "Try again.") -> Endpoint:
    async def worded(request: Request) -> Response:
        try:
            return await endpoint(request)
        except (MouthedError, OSError) as error:
            return JSONResponse({"error": for_page(error, remedy)}, 422)

    return worded


ROUTES: list[BaseRoute] = [
    Route("/", page),
    Route("/assets/{token}/{name}", asset),
    Route("/studio/state", _worded(state)),
    Route("/studio/probe", _worded(probe, "Restart the server with its own probe.")),
    Route("/studio/export", _worded(export_profile)),
    Route("/studio/import", _worded(import_profile, "Export it again."), methods=["POST"]),
    Route("/studio/read", _worded(read_file, "Export it again with those settings in the file."), methods=["POST"]),
    Route("/studio/{verb}", _worded(change, "Use a new profile for it."), methods=["POST"]),
    WebSocketRoute("/studio/live", live.converse),
]
