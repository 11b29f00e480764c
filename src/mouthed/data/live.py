"""Naming a source: a sound card, a depth camera, or a file that is played at its own pace."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.core.model import ModelInfo
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.base import Hints, Recording
from mouthed.sensors.registry import lip_sensor
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Probe, probe_from_json, read_probe

Chunks = Generator[Recording]
_FILE_CHUNK_S = 0.2


@dataclass(frozen=True)
class Input:
    """`name` is sound, sound:DEVICE, sound:INPUT,OUTPUT, realsense, realsense:FILE.bag, record3d, or a path."""

    name: str
    hints: Hints = field(default_factory=Hints)
    probe: Probe = LAPTOP_PROBE  # what a sound card plays, unless the hints name one
    level_db: float = -20.0
    paced: bool = True

    @property
    def sensor(self) -> str:
        kind = self.name.partition(":")[0]
        if kind in ("sound", "realsense", "record3d"):
            return "sonar" if kind == "sound" else "depth"
        if not Path(self.name).exists():
            raise MouthedError(f"{self.name}: no such source. Give sound, realsense, record3d, or a recording.")
        with about(self.name):
            return lip_sensor(Source(Path(self.name), self.hints).sensor.name).name

    def chunks(self) -> Chunks:
        """Open the source. Closing the generator closes the device."""
        kind, _, which = self.name.partition(":")
        with about(self.name):
            if kind == "sound":
                from mouthed.sensors.sonar.sound_card import sound_card

                yield from sound_card(
                    which, read_probe(self.hints.probe) if self.hints.probe else self.probe, self.level_db
                )
            elif kind in ("realsense", "record3d"):
                from mouthed.sensors.depth import cameras

                yield from cameras.realsense(which, self.paced) if kind == "realsense" else cameras.record3d()
            else:
                yield from self._played(Source(Path(self.name), self.hints).recording(Row(Path(self.name))))

    def _played(self, recording: Recording) -> Chunks:
        began = time.monotonic()
        for chunk, end_s in pieces(recording, _FILE_CHUNK_S):
            time.sleep(max(began + end_s - time.monotonic(), 0) * self.paced)
            yield chunk


def probe_to_play(info: ModelInfo) -> Probe:
    """Return the model's own probe if one speaker can play it, since that is what it knows best."""
    own = probe_from_json(info.front_end["probe"]) if "probe" in info.front_end else LAPTOP_PROBE
    return own if len(own.shifts_s) == 1 else LAPTOP_PROBE


def pieces(recording: Recording, seconds: float) -> Generator[tuple[Recording, float]]:
    """Yield consecutive parts, each with the time at which it ends. Where frames were dropped, a part is longer."""
    start_s = 0.0
    for index in count(1):
        last = index * seconds >= recording.seconds - 1e-6
        try:
            part = recording.cut(start_s, None if last else index * seconds)
        except MouthedError:  # no frame lies in it
            pass
        else:
            start_s = index * seconds
            yield part, min(start_s, recording.seconds)
        if last:
            return
