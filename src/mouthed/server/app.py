"""The ASGI application, with its routes behind the guard, and running it under Uvicorn."""

import asyncio
import re
import secrets
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from uvicorn.protocols.http.h11_impl import H11Protocol

from mouthed.api.arguments import AnyPath, optional_path
from mouthed.core.errors import MouthedError, about, parsing
from mouthed.sensors.registry import ModelName
from mouthed.server import uploads, vosk
from mouthed.server.guard import Guard, is_loopback
from mouthed.server.service import BusyError, Limits, Service
from mouthed.server.studio import routes as studio

_END_OF_HEADERS = re.compile(rb"\n\r?\n")


def make_app(service: Service, token: str, public: bool = False, names: Collection[str] = ()) -> Starlette:
    routes = [
        Route("/health", _health),
        Route("/transcribe", uploads.transcribe, methods=["POST"]),
        *studio.ROUTES,
        WebSocketRoute("/{path:path}", vosk.converse),  # Vosk's sample clients name paths of their own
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


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 2700
    cert: Path | None = None
    key: Path | None = None
    needs_tls: bool = True  # beyond loopback
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and self.needs_tls and not self.cert:
            cause = f"on {self.host}, recordings and the token would cross the network unencrypted"
            raise MouthedError(f"{cause}. Give --cert and --key, or pass --no-tls.")


def _with_request_timeout(timeout_s: float) -> type[asyncio.Protocol]:
    """Return a class for Uvicorn's `http` setting. Uvicorn itself waits for ever for a connection's first request.

    Only the callbacks of `asyncio.Protocol` are extended, so this depends on none of Uvicorn's state.
    """

    class Protocol(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            self.__timer, self.__tail = asyncio.get_running_loop().call_later(timeout_s, transport.close), b""
            super().connection_made(transport)

        def data_received(self, data: bytes) -> None:
            if not self.__timer.cancelled():
                if _END_OF_HEADERS.search(received := self.__tail + data):
                    self.__timer.cancel()
                self.__tail = received[-2:]
            super().data_received(data)

        def connection_lost(self, exc: Exception | None) -> None:
            self.__timer.cancel()
            super().connection_lost(exc)

    return Protocol


def serve(
    model: ModelName | None = None,
    *,
    out: AnyPath = "mouthed-studio",
    profile: str | None = None,
    source: str | None = None,
    threshold: float | None = None,
    probe: AnyPath | None = None,
    address: Address | None = None,
    limits: Limits | None = None,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the studio, a Vosk WebSocket and file uploads until interrupted.

    `out` holds the studio's profiles. `source` is a device or a recording that the page may ask the server to open.
    `announce` gets the studio's address, the only place where the token appears.
    """
    service = Service(
        model, Path(out), optional_path(probe), limits, threshold=threshold, profile=profile, source=source
    )
    _launch(service, address or Address(), announce)


def _launch(service: Service, address: Address, announce: Callable[[str], None]) -> None:
    token, limits = secrets.token_urlsafe(24), service.limits
    config = uvicorn.Config(
        make_app(service, token, not is_loopback(address.host), (address.host, *address.names)),
        http=_with_request_timeout(limits.idle_s),
        ws="websockets-sansio",
        ws_max_size=limits.message_bytes,
        ws_per_message_deflate=False,
        lifespan="off",
        access_log=False,
        log_level="error",  # anything chattier names the addresses that were asked for, with their tokens
        proxy_headers=False,
        server_header=False,
        limit_concurrency=4 * limits.connections + 16,
        timeout_keep_alive=limits.idle_s,  # type: ignore[arg-type]
        timeout_graceful_shutdown=3,
        ssl_certfile=address.cert,
        ssl_keyfile=address.key,
    )
    with about(address.cert or "the server"), parsing("certificate with its key", "Check --cert and --key."):
        config.load()
    family, name = (socket.AF_INET6, f"[{address.host}]") if ":" in address.host else (socket.AF_INET, address.host)
    try:
        listening = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise MouthedError(
            f"{name}:{address.port} cannot be opened ({error.strerror}). Choose another --port."
        ) from error
    announce(f"{'https' if address.cert else 'http'}://{name}:{listening.getsockname()[1]}/?token={token}")
    with listening, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listening])
