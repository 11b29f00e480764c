"""Who may ask. Any web page can send requests to loopback, and any name can be made to point there."""

import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OPEN_ON_LOOPBACK = {"/health", "/transcribe"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_open_on_loopback(scope: Scope) -> bool:
    is_vosk = scope["type"] == "websocket" and not scope["path"].startswith("/studio")
    return is_vosk or scope["path"] in _OPEN_ON_LOOPBACK


def _token_of(request: HTTPConnection) -> str:
    """The page's own files have it in their path, which a script's relative imports inherit."""
    if (path := request.scope["path"]).startswith("/assets/"):
        return path.split("/")[2]
    return request.query_params.get("token") or request.headers.get("authorization", "").removeprefix("Bearer ")


class Guard:
    """Checks Host, Origin and the token, on WebSockets too. A route needs the token unless it is listed as open."""

    def __init__(self, app: ASGIApp, token: str, public: bool, names: Collection[str]) -> None:
        self._app, self._token, self._public, self._names = app, token, public, {name.lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(HTTPConnection(scope))
        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"error": refusal}, 403)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_ours(host):
            return "the Host header does not name this server. Start it with --allow-host."
        scheme = "https" if request.scope["scheme"] in ("https", "wss") else "http"
        if origin is not None and origin.lower() != f"{scheme}://{host.lower()}":
            return "requests from other sites' pages are refused."
        if not self._public and _is_open_on_loopback(request.scope):
            return None
        if not secrets.compare_digest(_token_of(request).encode(errors="replace"), self._token.encode()):
            return "this needs the token. Open the address that `mouthed serve` printed."
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        # Only a name can be made to point elsewhere, so beyond loopback any bare address will do.
        return "@" not in host and (is_loopback(name) or name in self._names or bool(self._public and _address(name)))
