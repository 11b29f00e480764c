"""The Vosk WebSocket protocol: an optional config, binary frames with exactly one reply each, and eof."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from mouthed.core.errors import MouthedError, parsing
from mouthed.sensors.registry import lip_sensors
from mouthed.server.service import BusyError, Service
from mouthed.text.language import Language
from mouthed.text.transcript import Transcript

_MAX_TEXT_CHARACTERS = 2**17
_UNKNOWN = "[unk]"


class Session:
    """One client's stream. A message may end anywhere, also within a sample or a depth frame."""

    def __init__(self, service: Service, config: dict[str, Any]) -> None:
        with parsing("config", "See docs/live.md."):
            formats = (
                (sensor, sensor.wire_format(config, service.hints))
                for sensor in sorted(lip_sensors(), key=lambda sensor: sensor.streams_by_default)
            )
            self._sensor, self._format = next((sensor, found) for sensor, found in formats if found)
            recognizer = service.recognizer(self._sensor.name)
            if phrases := config.get("phrase_list"):
                kind = "commands" if _UNKNOWN in phrases else "grammar"
                recognizer = recognizer.under(Language(kind, "\n".join(p for p in phrases if p != _UNKNOWN)))  # type: ignore[arg-type]
            # So that a config that cannot work is refused now.
            recognizer.stream().push(self._format.chunk(bytes(self._format.frame_bytes)))
        self._stream, self._pictures = recognizer.stream(), bool(config.get("echo"))
        self._waiting, self._partial, self._shown = b"", dict[int | None, Transcript](), self._stream.signal

    def feed(self, data: bytes) -> dict[str, Any]:
        data = self._waiting + data
        whole = len(data) - len(data) % self._format.frame_bytes
        self._waiting = data[whole:]
        return self._reply(self._stream.push(self._format.chunk(data[:whole])) if whole else [], ending=False)

    def finish(self) -> dict[str, Any]:
        return self._reply(self._stream.flush(), ending=True)

    def _reply(self, results: list[Transcript], ending: bool) -> dict[str, Any]:
        """Vosk knows one speaker, so `text` joins the beams. `beams` keeps them apart."""
        for said in results:
            self._partial[said.beam] = Transcript() if said.final else said
        finals = [said for said in results if said.final]
        spoken = [said for said in (finals if finals or ending else self._partial.values()) if said.words]
        reply: dict[str, Any] = {"text" if finals or ending else "partial": " ".join(said.text for said in spoken)}
        if finals and spoken:
            reply["result"] = [
                {"word": w.word, "start": w.start, "end": w.end, "conf": w.confidence}
                for said in spoken
                for w in said.words
            ]
        if spoken and self._sensor.has_beams:
            reply["beams"] = [{"beam": said.beam, "text": said.text} for said in spoken]
        signal = self._stream.signal
        if signal.problem:
            reply["problem"] = signal.problem
        if self._pictures and signal.picture and signal is not self._shown:
            reply["echo"], self._shown = (10 * np.log10(signal.picture() + 1e-20)).round().tolist(), signal
        return reply


async def _in_turn(socket: WebSocket, work: Callable[..., dict[str, Any]], *arguments: bytes) -> dict[str, Any]:
    """Streams take turns on a few threads. Their steps are small, and more threads only fight for the interpreter."""
    return await asyncio.get_running_loop().run_in_executor(socket.app.state.service.readers, work, *arguments)


async def converse(socket: WebSocket) -> None:
    """Reading runs in a worker thread, and a client's next message waits for it, so nobody holds up the others."""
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
    session: Session | None = None
    while True:
        try:
            message = await asyncio.wait_for(socket.receive(), service.limits.idle_s)
        except TimeoutError as error:
            raise MouthedError(f"nothing came for {service.limits.idle_s:g} s. Connect again.") from error
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        order = {} if message.get("text") is None else _order(message["text"])
        if "config" in order and session:
            raise MouthedError("a config came after the stream began. Send it once, first.")
        session = session or await run_in_threadpool(Session, service, order.get("config", {}))
        if "config" not in order:
            reply = await (
                _in_turn(socket, session.finish) if order else _in_turn(socket, session.feed, message["bytes"])
            )
            await asyncio.wait_for(socket.send_json(reply), service.limits.idle_s)
        if "eof" in order:
            return


def _order(text: str) -> dict[str, Any]:
    if len(text) > _MAX_TEXT_CHARACTERS:
        raise MouthedError(f"a text message may have {_MAX_TEXT_CHARACTERS} characters. Send samples as binary.")
    with parsing("message", 'Send {"config": ...}, binary samples, or {"eof": 1}.'):
        order = json.loads(text)
        [name] = order.keys() & {"config", "eof", "reset"}
        return {name: order[name]}
