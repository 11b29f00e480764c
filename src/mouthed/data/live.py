"""Naming a live source: a device that a sensor opens, or a recording that is played at its own pace."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.base import LipSensor, LiveOptions, Recording
from mouthed.sensors.registry import lip_sensor, lip_sensors, sensor_for

_FILE_CHUNK_S = 0.2


@dataclass(frozen=True)
class LiveSource:
    """`name` is one of a sensor's `sources`, perhaps with `:DEVICE`, or else a path."""

    name: str
    options: LiveOptions = field(default_factory=LiveOptions)

    @cached_property
    def sensor(self) -> LipSensor:
        wanted = [lip_sensor(self.options.hints.sensor)] if self.options.hints.sensor else []
        for sensor in chain(wanted, lip_sensors()):
            if self._kind in sensor.sources:
                return sensor
        if not Path(self.name).exists():
            known = ", ".join(source for sensor in lip_sensors() for source in sensor.sources)
            raise MouthedError(f"{self.name}: no such source. Give {known}, or a recording.")
        with about(self.name):
            return lip_sensor(sensor_for(Path(self.name), self.options.hints))

    @property
    def _kind(self) -> str:
        return self.name.partition(":")[0]

    def chunks(self) -> Generator[Recording]:
        """Open the source. Closing the generator closes the device."""
        with about(self.name):
            if self._kind in self.sensor.sources:
                yield from self.sensor.open_source(self._kind, self.name.partition(":")[2], self.options)
            else:
                yield from self._played(Row(Path(self.name)))

    def _played(self, row: Row) -> Iterator[Recording]:
        recording, due = Source.of(row, self.options.hints).recording(row), time.monotonic()
        for chunk in self.sensor.chunks(recording, _FILE_CHUNK_S):
            due += chunk.seconds
            time.sleep(max(due - time.monotonic(), 0) * self.options.paced)
            yield chunk
