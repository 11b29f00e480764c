"""What the page can read from: its webcam, its microphone, or a device that the server opens."""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from mouthed.core.errors import MouthedError, parsing
from mouthed.data.live import LiveSource
from mouthed.sensors.base import Recording
from mouthed.sensors.registry import lip_sensors, starter_of
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.emitter.emitter import USABLE_SHARE, probe_loop
from mouthed.sensors.sonar.probe import Probe
from mouthed.sensors.video import framing, topology
from mouthed.sensors.video.clips import LandmarkClip
from mouthed.sensors.video.frontend import Landmarker, as_chunks

WEBCAM, MICROPHONE = "webcam", "microphone"
_LONGEST_SIDE_PX, _FASTEST_HZ = 1920, 384_000
_LEVEL_DB = -20
_NOMINAL_STEP_S, _SMOOTHING = 1 / 30, 0.05


def sources(named: str | None) -> dict[str, str]:
    """Return the sensor of each source, by its name. `named` is the one that the server was started with."""
    browser = {WEBCAM: LandmarkClip.sensor, MICROPHONE: SonarClip.sensor}
    others = (sensor for sensor in lip_sensors() if starter_of(sensor) and sensor.name not in browser.values())
    devices = {source: sensor.name for sensor in others for source in sensor.sources}
    return ({named: LiveSource(named).sensor.name} if named else {}) | browser | devices


class Input(Protocol):
    def chunks(self, message: bytes) -> Iterator[Recording]: ...

    def guide(self) -> dict[str, Any]:
        """Return what the page should show about the latest chunk."""
        return {}

    def close(self) -> None:
        return


class Webcam(Input):
    """A message is a time in seconds, as a little-endian double, and a JPEG. Only its landmarks outlive it."""

    def __init__(self) -> None:
        self._landmarker, self._step_s = Landmarker(), _NOMINAL_STEP_S
        self._last_s: float | None = None
        self._guide: dict[str, Any] = {}
        self._landmarker.prepare()

    def chunks(self, message: bytes) -> Iterator[Recording]:
        time_s, picture = _decoded(message)
        [face] = self._landmarker.track([(time_s, picture)])
        before_s, self._last_s = time_s - _NOMINAL_STEP_S if self._last_s is None else self._last_s, time_s
        self._step_s += _SMOOTHING * (min(max(time_s - before_s, 1e-3), 0.2) - self._step_s)
        found = face.landmarks
        lips = [] if found is None else (found[topology.OUTER_LIPS, :2] / (face.width, face.height)).round(4).tolist()
        self._guide = {"advice": framing.advice(picture, found, 1 / self._step_s), "lips": lips}
        # It is taken to last as long as the one before, which saves waiting for the next.
        return as_chunks([replace(face, time_s=before_s), face])

    def guide(self) -> dict[str, Any]:
        return self._guide


def _decoded(message: bytes) -> tuple[float, np.ndarray]:
    with parsing("picture", "Reload the page."), Image.open(io.BytesIO(message[8:]), formats=["JPEG"]) as image:
        [time_s] = struct.unpack_from("<d", message)
        if max(image.size) > _LONGEST_SIDE_PX or not math.isfinite(time_s):
            raise MouthedError(
                f"a picture needs its time, and at most {_LONGEST_SIDE_PX} pixels a side. Reload the page."
            )
        return time_s, np.array(image.convert("RGB"))


class Microphone(Input):
    """A message is mono, 16-bit, little-endian samples at the rate of the browser's sound device."""

    def __init__(self, probe: Probe, rate_hz: int) -> None:
        if not probe.high_hz / USABLE_SHARE <= rate_hz <= _FASTEST_HZ:
            cause = f"the sound device runs at {rate_hz} Hz, which cannot carry a probe of {probe.high_hz:g} Hz"
            raise MouthedError(f"{cause}. Choose the built-in speaker and microphone, and not a headset.")
        self._probe, self._rate_hz = probe, rate_hz

    def loop(self) -> bytes:
        """Return one loop of the probe, as little-endian floats."""
        return probe_loop(self._probe, self._rate_hz, _LEVEL_DB).astype("<f4").tobytes()

    def chunks(self, message: bytes) -> Iterator[Recording]:
        if samples := len(message) // 2:
            yield SonarClip.of(np.frombuffer(message, "<i2", samples), self._rate_hz, self._probe)


class Device(Input):
    """Each message is empty, and asks for the next chunk. So the device stops when the page does."""

    def __init__(self, source: LiveSource) -> None:
        self._name, self._chunks = Path(source.name).name, source.chunks()

    def chunks(self, message: bytes) -> Iterator[Recording]:
        if (chunk := next(self._chunks, None)) is None:
            raise MouthedError(f"{self._name} has ended. Start it again.")
        yield chunk

    def close(self) -> None:
        self._chunks.close()
