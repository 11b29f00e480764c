"""Live sources, which are devices or recordings played at their own pace, and cutting takes from them."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.base import LipSensor, LiveOptions, Recording, Settings, Utterance
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.registry import lip_sensor, lip_sensors, sensor_for

REST_AFTER_TAKE_S = 1.0  # within which more movement shows that the speaker only paused
_FILE_CHUNK_S = 0.2
_SLACK_S = 3.0  # more than passes between an utterance's start and the listener's first word of it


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


@dataclass(frozen=True)
class Cut:
    """An utterance, with the rest around it, as it was cut from a stream."""

    recording: Recording
    start_s: float
    end_s: float

    def then(self, later: Cut, sensor: LipSensor) -> Cut:
        """Return both as one take, of a phrase whose speaker paused within it."""
        if later.start_s <= self.start_s:
            return later
        first = self.recording.cut(0, later.start_s - self.start_s) if later.start_s < self.end_s else self.recording
        whole, beam = sensor.join([first, later.recording]), getattr(first, "beam", None)
        return Cut(whole if beam is None else whole.on_beam(beam), self.start_s, later.end_s)  # type: ignore[attr-defined]


class TakeCutter:
    """Finds utterances in a stream, and holds just enough of it to cut each one out."""

    def __init__(self, sensor: LipSensor, settings: Settings) -> None:
        self.listener, self.seconds = sensor.listener(settings), 0.0
        self.busy = set[int | None]()  # the beams on which an utterance is known to be going on
        self._sensor, self._held = sensor, deque[tuple[float, Recording]]()

    def push(self, chunk: Recording) -> Iterator[tuple[Utterance, Cut | None]]:
        """Yield each utterance, with its cut once it is final and if anything moved in it."""
        self._held.append((self.seconds, chunk))
        self.seconds += chunk.seconds
        yield from self._with_cuts(self.listener.push(chunk))
        needed_s = self.seconds - _SLACK_S - (MAX_UTTERANCE_S if self.busy else 0)
        while self._held[0][0] + self._held[0][1].seconds < needed_s:
            self._held.popleft()

    def flush(self) -> Iterator[tuple[Utterance, Cut | None]]:
        return self._with_cuts(self.listener.flush())

    def _with_cuts(self, utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, Cut | None]]:
        for found in utterances:
            (self.busy.discard if found.final else self.busy.add)(found.beam)
            yield found, self._cut(found) if found.final and found.features.moving else None

    def _cut(self, found: Utterance) -> Cut:
        whole, first_s = self._sensor.join([chunk for _, chunk in self._held]), self._held[0][0]
        end_s = found.end_s or self.seconds
        take = whole.cut(max(found.start_s - first_s, 0), end_s - first_s)
        return Cut(take if found.beam is None else take.on_beam(found.beam), found.start_s, end_s)  # type: ignore[attr-defined]
