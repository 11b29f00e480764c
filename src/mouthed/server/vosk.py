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
from mouthed.sensors.base import Recording
from mouthed.sensors.depth.clips import MAX_FRAME_VALUES, DepthClip
from mouthed.sensors.depth.formats.common import camera_matrix
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.probe import probe_from_json
from mouthed.server.service import BusyError, Service
from mouthed.text.language import Language
from mouthed.text.transcript import Transcript

DEFAULT_RATE_HZ = 48_000
_MAX_TEXT_CHARACTERS = 2**17
_LEAST_FRAME_VALUES = 16 * 16
_UNKNOWN = "[unk]"


class Session:
    """One client's stream. A message may end anywhere, also within a sample or a depth frame."""

    def __init__(self, service: Service, config: dict[str, Any]) -> None:
        with parsing("config", "See docs/live.md."):
            self._camera, self._rate_hz = config.get("depth"), float(config.get("sample_rate", DEFAULT_RATE_HZ))
            recognizer = service.recognizers["depth" if self._camera else "sonar"]
            if phrases := config.get("phrase_list"):
                kind = "commands" if _UNKNOWN in phrases else "grammar"
                recognizer = recognizer.under(Language(kind, "\n".join(p for p in phrases if p != _UNKNOWN)))  # type: ignore[arg-type]
            if "path" in config.get("probe", ()):
                raise MouthedError("a probe from a file cannot be named by a client. Start the server with --probe.")
            self._probe = probe_from_json(config["probe"]) if "probe" in config else service.probe
            self._values = int(self._camera["width"]) * int(self._camera["height"]) if self._camera else 1
            if self._camera and not _LEAST_FRAME_VALUES <= self._values <= MAX_FRAME_VALUES:
                raise MouthedError("width and height are too small or too large. Give those of the camera.")
            recognizer.stream().push(
                self._chunk(bytes(2 * self._values))
            )  # so that a config that cannot work is refused now
        self._stream, self._pictures = recognizer.stream(), bool(config.get("echo"))
        self._waiting, self._partial, self._shown = b"", dict[int | None, Transcript](), self._stream.signal

    def feed(self, data: bytes) -> dict[str, Any]:
        data = self._waiting + data
        whole = len(data) - len(data) % (2 * self._values)
        self._waiting = data[whole:]
        return self._reply(self._stream.push(self._chunk(data[:whole])) if whole else [], ending=False)

    def finish(self) -> dict[str, Any]:
        return self._reply(self._stream.flush(), ending=True)

    def _chunk(self, data: bytes) -> Recording:
        if not (camera := self._camera):
            return SonarClip.of(np.frombuffer(data, "<i2"), self._rate_hz, self._probe)
        frames = np.frombuffer(bytearray(data), "<u2").reshape(-1, int(camera["height"]), int(camera["width"]))
        intrinsics = camera_matrix(*map(float, camera["intrinsics"]))
        return DepthClip(frames, float(camera["depth_scale"]), intrinsics, float(camera["fps"]))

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
        if spoken and not self._camera:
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
