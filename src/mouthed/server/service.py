"""What the routes share: the models, the studio, and the limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mouthed.core.errors import MouthedError
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import ModelName
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.probe import Probe
from mouthed.sensors.sonar.sensor import probe_to_play
from mouthed.server.scheduler import Scheduler
from mouthed.server.studio.inputs import sources
from mouthed.server.studio.personal_model import Base
from mouthed.server.studio.studio import Studio


class BusyError(MouthedError):
    """Every connection is taken."""


@dataclass(frozen=True)
class Limits:
    connections: int = 256
    workers: int = 1  # processes that read the Vosk clients' streams; with 1, a thread of the server does
    idle_s: float = 30.0
    message_bytes: int = 8 * 2**20
    upload_bytes: int = 2**30


class Service:
    def __init__(
        self,
        model: ModelName | None,
        folder: Path,
        probe: Path | None = None,
        limits: Limits | None = None,
        *,
        threshold: float | None = None,
        profile: str | None = None,
        source: str | None = None,
    ) -> None:
        self.limits, self.hints, self.threshold = limits or Limits(), Hints(probe=probe), threshold
        self.scheduler, self._open = Scheduler(self.limits.workers), 0
        self.studio, self.sources = Studio(folder, self._base, threshold), sources(source)
        self._bases: dict[str, Base] = {}
        self._person = profile
        if profile:
            self.studio.choose(profile)
        named = self._take_in(Recognizer.load(model, threshold=threshold)) if model else None
        self.sensor = named or SonarClip.sensor  # which settles an upload that several sensors could read
        self.first_sensor = self.sources[source] if source else named  # that the page offers
        if probe:
            self.probe_for(self.person)  # so that a bad file is refused now

    def _take_in(self, given: Recognizer) -> str:
        """A MODEL that is a profile's own stands for that profile. Return its sensor."""
        for person, _, location in self.studio.store.read().locations():
            if (self.studio.store.folder / location.model).resolve() == given.folder.resolve():
                self._person = self._person or person
                return given.sensor.name
        self._bases[given.sensor.name] = Base(given, named=True, examples_of=self.person)
        return given.sensor.name

    @property
    def person(self) -> str:
        """Whose models serve the clients other than the page: the one that was named, or who used the studio last."""
        profiles = self.studio.store.read()
        return self._person if self._person in profiles.people else profiles.current

    def recognizer(self, sensor: str, person: str | None = None) -> Recognizer:
        """Return the model that is served for a sensor: MODEL, or else the person's own, or else the starter.

        For a `person` that the page names, their own comes first. This may block while a model is taught.
        """
        if (base := self._base(sensor)).named and not person:
            return base.recognizer
        return self.studio.model(person or self.person, sensor).refresh().recognizer or base.recognizer

    def _base(self, sensor: str) -> Base:
        if sensor not in self._bases:
            self._bases[sensor] = Base(Recognizer.load(f"starter:{sensor}", threshold=self.threshold))
        return self._bases[sensor]

    def sensor_of(self, source: str) -> str:
        if source not in self.sources:
            raise MouthedError(f"the server has no source named '{source}'. Reload the page.")
        return self.sources[source]

    def probe_for(self, person: str) -> Probe:
        """Return what the page plays: the probe that was named, or that of the person's takes, or the model's."""
        collection = self.studio.model(person, SonarClip.sensor).collection
        earlier = (location := collection.location()) and collection.folder(location).folder / "probe.json"
        named = self.hints.probe or (earlier if earlier and earlier.exists() else None)
        return probe_to_play(self.recognizer(SonarClip.sensor, person).info.front_end, named)

    @contextmanager
    def connection(self) -> Iterator[None]:
        """Only the event loop's thread calls this."""
        if self._open >= self.limits.connections:
            raise BusyError(f"all {self.limits.connections} connections are in use. Try again, or raise --connections.")
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
