"""A sound card that plays the probe and records its echoes."""

import queue
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, require
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.emitter.emitter import USABLE_SHARE, probe_loop
from mouthed.sensors.sonar.probe import Probe

_BLOCK_S, _FADE_S = 0.05, 0.05
_BACKLOG_S, _TIMEOUT_S = 30, 5


def sound_card(devices: str, probe: Probe, level_db: float) -> Generator[SonarClip]:
    """`devices` names one device, or an input and an output with a comma between. Empty means the default ones."""
    try:
        sounddevice = require("sounddevice", "sound")
    except OSError as error:
        raise MouthedError("PortAudio is not installed. On Debian: apt install libportaudio2") from error
    rate_hz = 48_000 if probe.high_hz <= USABLE_SHARE * 48_000 else 96_000
    player, chosen = (
        _Player(probe_loop(probe, rate_hz, level_db), rate_hz),
        [_device(name) for name in devices.split(",")],
    )
    try:
        with sounddevice.Stream(
            rate_hz, round(_BLOCK_S * rate_hz), (chosen[0], chosen[-1]), 1, "float32", "high", callback=player.exchange
        ):
            try:
                while True:
                    yield SonarClip.of(player.heard.get(timeout=_TIMEOUT_S), rate_hz, probe)
            finally:
                player.wanted = 0.0
                sounddevice.sleep(round(3000 * _FADE_S))  # a probe that stops at once clicks
    except queue.Empty as error:
        raise MouthedError("the sound card stopped answering. Check its cable.") from error
    except (sounddevice.PortAudioError, ValueError) as error:
        raise MouthedError(f"{error}. List the devices with: python -m sounddevice") from error


def _device(name: str) -> int | str | None:
    return int(name) if name.strip().isdecimal() else name.strip() or None


class _Player:
    def __init__(self, loop: np.ndarray, rate_hz: int) -> None:
        self.heard: queue.Queue[np.ndarray] = queue.Queue(round(_BACKLOG_S / _BLOCK_S))
        self.wanted, self._gain, self._played = 1.0, 0.0, 0
        self._loop, self._step = loop, 1 / (_FADE_S * rate_hz)

    def exchange(self, recorded: np.ndarray, out: np.ndarray, frames: int, *_: Any) -> None:
        steps = np.arange(frames)
        gains = (self._gain + (2 * self.wanted - 1) * self._step * (steps + 1)).clip(0, 1)
        out[:, 0] = self._loop.take(self._played + steps, mode="wrap") * np.sin(np.pi / 2 * gains) ** 2
        self._gain, self._played = gains[-1], (self._played + frames) % len(self._loop)
        with suppress(queue.Full):  # to the receiver, that is a dropped buffer
            self.heard.put_nowait(recorded.copy())
