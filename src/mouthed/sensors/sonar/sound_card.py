"""A sound card that plays the probe and records its echoes."""

import queue
import re
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, require
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.emitter.emitter import USABLE_SHARE, probe_loop
from mouthed.sensors.sonar.probe import Probe

_BLOCK_S, _FADE_S = 0.04, 0.05
_BACKLOG_S, _TIMEOUT_S = 30, 5
_NAME = re.compile(r"((?:[^,]*hw:[^,]+,\d+[^,]*|[^,]*(?:,[A-Z]+=[^,]*)+|[^,]*)),")
_LOSSES = {
    "input_overflow": "dropped some of what it recorded",
    "input_underflow": "filled a gap in its recording with silence",
    "output_underflow": "left a gap in the probe",
    "output_overflow": "dropped some of the probe",
}
_BEHIND = "reading has fallen behind the sound card, so sound was dropped. Close other programs."


def sound_card(devices: str, probe: Probe, level_db: float) -> Generator[SonarClip]:
    """`devices` names one device, or an input and an output with a comma between. Empty means the default ones."""
    try:
        sounddevice = require("sounddevice", "sound")
    except OSError as error:
        raise MouthedError("PortAudio is not installed. On Debian: apt install libportaudio2") from error
    rate_hz = 48_000 if probe.high_hz <= USABLE_SHARE * 48_000 else 96_000
    player, (source, sink) = _Player(probe_loop(probe, rate_hz, level_db), rate_hz), device_names(devices)
    try:
        # A mono stream would reach both speakers, whose sounds would then interfere.
        channels = 1, min(sounddevice.query_devices(sink, "output")["max_output_channels"], 2)
        with sounddevice.Stream(
            rate_hz, round(_BLOCK_S * rate_hz), (source, sink), channels, "float32", "high", callback=player.exchange
        ):
            try:
                while True:
                    samples, problem = player.heard.get(timeout=_TIMEOUT_S)
                    yield replace(SonarClip.of(samples, rate_hz, probe), problem=problem)
            finally:
                player.wanted = 0.0
                sounddevice.sleep(round(3000 * _FADE_S))  # a probe that stops at once clicks
    except queue.Empty as error:
        raise MouthedError("the sound card stopped answering. Check its cable.") from error
    except (sounddevice.PortAudioError, ValueError) as error:
        raise MouthedError(f"{error}. List the devices with: python -m sounddevice") from error


def device_names(devices: str) -> tuple[int | str | None, int | str | None]:
    """Return the input and the output. The commas within an ALSA name, such as hw:1,0, do not separate them."""
    names = [int(name) if name.isdecimal() else name or None for name in map(str.strip, _NAME.findall(f"{devices},"))]
    if len(names) > 2:
        cause = f"'{devices}' names {len(names)} sound devices"
        raise MouthedError(f"{cause}. Give one, or an input and an output. List them with: python -m sounddevice")
    return names[0], names[-1]


class _Player:
    def __init__(self, loop: np.ndarray, rate_hz: int) -> None:
        self.heard: queue.Queue[tuple[np.ndarray, str | None]] = queue.Queue(round(_BACKLOG_S / _BLOCK_S))
        self.wanted, self._gain, self._played = 1.0, 0.0, 0
        self._loop, self._step, self._behind = loop, 1 / (_FADE_S * rate_hz), False

    def exchange(self, recorded: np.ndarray, out: np.ndarray, frames: int, _time: Any, status: Any) -> None:
        steps, starting = np.arange(frames), self._gain < 1
        gains = (self._gain + (2 * self.wanted - 1) * self._step * (steps + 1)).clip(0, 1)
        out[:, 0] = self._loop.take(self._played + steps, mode="wrap") * np.sin(np.pi / 2 * gains) ** 2
        out[:, 1:] = 0
        self._gain, self._played = gains[-1], (self._played + frames) % len(self._loop)
        # While its buffers fill at the start, a healthy card reports such things too.
        flag = None if starting else next((flag for flag in _LOSSES if getattr(status, flag)), None)
        problem = flag and f"the sound card {_LOSSES[flag]} ({flag.replace('_', ' ')}). Close other programs."
        try:
            self.heard.put_nowait((recorded.copy(), _BEHIND if self._behind else problem))
            self._behind = False
        except queue.Full:
            self._behind = True
