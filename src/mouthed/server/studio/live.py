"""The page's WebSocket. The server says when it is ready, and then gives one reply to each binary message."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from functools import partial, reduce
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.websockets import WebSocket, WebSocketDisconnect

from mouthed.core.errors import MouthedError, parsing
from mouthed.data.live import REST_AFTER_TAKE_S, Cut, LiveSource, TakeCutter
from mouthed.recognition.stream import UtteranceReader
from mouthed.sensors.base import Features, LiveOptions, Signal, Utterance
from mouthed.sensors.endpointing import MAX_JOINED
from mouthed.server.service import Service
from mouthed.server.studio.inputs import MICROPHONE, WEBCAM, Device, Input, Microphone, Webcam
from mouthed.server.studio.messages import for_page
from mouthed.text.transcript import Transcript


class Session:
    """The listener lives on while the model changes with each take."""

    def __init__(self, service: Service, asked: QueryParams) -> None:
        self._studio, self._person, source = service.studio, asked.get("profile", ""), asked.get("source", "")
        self._studio.store.read().of(self._person)
        self._model = self._studio.model(self._person, service.sensor_of(source))
        start = self._model.refresh().recognizer or self._model.base.recognizer
        start.stream()  # refuses a model that may not read live
        self._sensor, self._settings = start.sensor, start.info.front_end
        self._cutter, self._shown = TakeCutter(self._sensor, self._settings), Signal(None)
        self._reader, self._cuts = UtteranceReader(self._decode), deque[Cut](maxlen=MAX_JOINED + 1)
        self._input: Input
        if source == WEBCAM:
            self._input = Webcam()
        elif source == MICROPHONE:
            self._input = microphone(service, asked)
        else:
            self._input = Device(LiveSource(source, LiveOptions(service.hints, self._settings)))

    def feed(self, message: bytes) -> dict[str, Any]:
        found = [each for chunk in self._input.chunks(message) for each in self._cutter.push(chunk)]
        signal = self._cutter.listener.signal
        reply = {"at_s": self._cutter.seconds, "problem": signal.problem, "said": [self._read(*each) for each in found]}
        if signal.picture and signal is not self._shown:
            reply["echo"], self._shown = (10 * np.log10(signal.picture() + 1e-20)).round().tolist(), signal
        return reply | self._input.guide()

    def close(self) -> None:
        self._input.close()

    def _decode(self, features: Features) -> Transcript:
        recognizer = self._model.snapshot.recognizer
        return recognizer.decode(features) if recognizer else Transcript()

    def _read(self, found: Utterance, cut: Cut | None) -> dict[str, Any]:
        """A final result has an `id` if anything moved, by which it can be kept as a take."""
        said, snapshot = self._reader.read(found), self._model.snapshot
        if cut:
            start_s = said.span_s[0] if said.words and said.span_s else cut.start_s  # an answer may span a pause
            self._cuts.append(cut)
            pieces = [each for each in self._cuts if each.start_s > start_s - 0.01]
            cut = reduce(partial(Cut.then, sensor=self._sensor), pieces)
        return {
            "id": cut and self._studio.hold(self._person, self._sensor.name, cut),
            "final": found.final,
            "text": said.text if snapshot.may_answer(said.text) else "",
            "confidence": said.confidence,
            "alternatives": [asdict(each) for each in said.alternatives if snapshot.may_answer(each.text)],
            "span_s": [found.start_s, found.end_s],
            "moved_s": found.start_s + found.features.span[0] / self._sensor.rate_hz(self._settings),
        }


def microphone(service: Service, asked: QueryParams) -> Microphone:
    with parsing("rate", "Reload the page."):
        rate_hz = int(asked["rate"])
    return Microphone(service.probe_for(asked.get("profile", "")), rate_hz)


async def converse(socket: WebSocket) -> None:
    service: Service = socket.app.state.service
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            with service.connection():
                await _exchange(socket, await run_in_threadpool(Session, service, socket.query_params))
        except (MouthedError, OSError) as error:
            await socket.send_json({"error": for_page(error, "Close other tabs of the studio, and start it again.")})
        await socket.close()


async def _exchange(socket: WebSocket, session: Session) -> None:
    idle_s = socket.app.state.service.limits.idle_s
    try:
        await socket.send_json({"ready": True, "rest_s": REST_AFTER_TAKE_S})
        while (message := await asyncio.wait_for(socket.receive(), idle_s))["type"] == "websocket.receive":
            reply = await run_in_threadpool(session.feed, message.get("bytes") or b"")
            await asyncio.wait_for(socket.send_json(reply), idle_s)
        raise WebSocketDisconnect
    except TimeoutError as error:
        raise MouthedError(f"nothing came from the page for {idle_s:g} s. Start it again.") from error
    finally:
        await run_in_threadpool(session.close)
