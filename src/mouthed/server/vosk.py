"""The Vosk WebSocket protocol: configs, then binary messages with exactly one reply each, then eof."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from mouthed.core.errors import MouthedError, parsing
from mouthed.recognition.recognizer import Recognizer
from mouthed.server.scheduler import Placed
from mouthed.server.service import BusyError, Service
from mouthed.server.vosk_session import Config, ServedModel, Session, wire_format, without_wav_header

type Message = bytes | dict[str, Any]

_MAX_TEXT_CHARACTERS = 2**17
_NEXT_CONFIG_S = 0.25  # how long another config is awaited before those so far are checked
_editions, _new_editions = WeakKeyDictionary[Recognizer, int](), count()


async def converse(socket: WebSocket) -> None:
    service: Service = socket.app.state.service
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            with service.connection():
                await _exchange(socket, service)
            code = 1000
        except MouthedError as error:
            await asyncio.wait_for(socket.send_json({"error": str(error)}), service.limits.idle_s)
            code = 1013 if isinstance(error, BusyError) else 1008
        await socket.close(code)


async def _exchange(socket: WebSocket, service: Service) -> None:
    """A client's next message waits for its last, so nobody can pile up work."""
    config, message = await _configured(socket, service)
    async with _session(service, config) as session:
        turn_bytes = await session.call(Session.turn_bytes)
        while True:
            if isinstance(message, bytes):
                *earlier, last = range(0, max(len(message), 1), turn_bytes)
                for start in earlier:
                    await session.call(Session.take, message[start : start + turn_bytes])
                reply = await session.call(Session.feed, message[last:], not session.crowded)
                await _send(socket, reply, service)
            elif "config" not in message:  # as in Vosk, a late one changes nothing and gets no reply
                await _send(socket, await session.call(Session.finish), service)
                if "eof" in message:
                    return
            message = await _receive(socket, service)


async def _configured(socket: WebSocket, service: Service) -> tuple[Config, Message]:
    """Return the configs, merged, and the message that follows them."""
    config: dict[str, Any] = {}
    message = await _receive(socket, service)
    while isinstance(message, dict) and "config" in message:
        config |= message["config"]
        if len(json.dumps(config, ensure_ascii=False)) > 2 * _MAX_TEXT_CHARACTERS:
            raise MouthedError(f"the configs add up to more than {2 * _MAX_TEXT_CHARACTERS} characters. Send less.")
        try:
            message = await asyncio.wait_for(_receive(socket, service), _NEXT_CONFIG_S)
        except TimeoutError:
            async with _session(service, config):  # so that a client that is waiting learns what is wrong
                pass
            message = await _receive(socket, service)
    if isinstance(message, bytes):
        message, header = without_wav_header(message)
        config |= header
    return config, message


@asynccontextmanager
async def _session(service: Service, config: Config) -> AsyncIterator[Placed]:
    served = await run_in_threadpool(lambda: service.recognizer(wire_format(config, service.hints)[0].name))
    model = ServedModel(served.folder, served.threshold, _editions.setdefault(served, next(_new_editions)))
    async with service.scheduler.place(partial(Session, model, config, service.hints)) as session:
        yield session


async def _send(socket: WebSocket, reply: str, service: Service) -> None:
    await asyncio.wait_for(socket.send_text(reply), service.limits.idle_s)


async def _receive(socket: WebSocket, service: Service) -> Message:
    try:
        message = await asyncio.wait_for(socket.receive(), service.limits.idle_s)
    except TimeoutError as error:
        raise MouthedError(f"nothing came for {service.limits.idle_s:g} s. Connect again.") from error
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message["bytes"] if message.get("text") is None else _order(message["text"])


def _order(text: str) -> dict[str, Any]:
    if len(text) > _MAX_TEXT_CHARACTERS:
        raise MouthedError(f"a text message may have {_MAX_TEXT_CHARACTERS} characters. Send samples as binary.")
    with parsing("message", 'Send {"config": {...}}, binary samples, {"reset": 1} or {"eof": 1}.'):
        order = json.loads(text)
        [name] = order.keys() & {"config", "eof", "reset"}
        return {name: {**order[name]} if name == "config" else order[name]}
