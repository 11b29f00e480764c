"""Starting the server."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.server.app import make_app
from mouthed.server.guard import is_loopback
from mouthed.server.service import Service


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


class _Impatient(H11Protocol):
    """Uvicorn waits for ever for a connection's first request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)

        def drop_if_silent() -> None:
            if self.cycle is None and not transport.is_closing() and transport.get_protocol() is self:
                transport.close()

        self.loop.call_later(self.timeout_keep_alive, drop_if_silent)


def launch(service: Service, address: Address, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the studio's address, the only place where the token appears."""
    token, limits = secrets.token_urlsafe(24), service.limits
    config = uvicorn.Config(
        make_app(service, token, not is_loopback(address.host), (address.host, *address.names)),
        http=_Impatient,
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
