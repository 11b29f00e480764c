"""The routes, behind the guard."""

from collections.abc import Collection

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute

from mouthed.core.errors import MouthedError
from mouthed.server import uploads, vosk, workshop
from mouthed.server.guard import Guard
from mouthed.server.service import BusyError, Service


def make_app(service: Service, token: str, public: bool = False, names: Collection[str] = ()) -> Starlette:
    routes = [
        WebSocketRoute("/", vosk.converse),
        Route("/health", _health),
        Route("/transcribe", uploads.transcribe, methods=["POST"]),
        Route("/", workshop.page),
        Route("/assets/{name}", workshop.asset),
        Route("/probe", workshop.probe),
        Route("/takes", workshop.state),
        Route("/takes", workshop.add_take, methods=["POST"]),
        Route("/takes/{name}", workshop.delete_take, methods=["DELETE"]),
        Route("/teach", workshop.teach, methods=["POST"]),
    ]
    handlers = dict.fromkeys((MouthedError, HTTPException, ClientDisconnect), _error)
    app = Starlette(routes=routes, middleware=[Middleware(Guard, token, public, names)], exception_handlers=handlers)
    app.state.service, app.state.token = service, token
    return app


async def _health(request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok", "sensor": request.app.state.service.sensor})


async def _error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": str(error)}, 503 if isinstance(error, BusyError) else 422)
