"""What the routes share: the models, the folder of takes, and the limits."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from mouthed.api.recognition import TaughtModel, teach
from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.data.takes import TakeFolder
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Hints
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.sensor import probe_to_play
from mouthed.server.scheduler import Scheduler


class BusyError(MouthedError):
    """Every connection is taken."""


@dataclass(frozen=True)
class Limits:
    connections: int = 256
    workers: int = 1  # processes that read the Vosk clients' streams; with 1, a thread of the server does
    idle_s: float = 30.0
    message_bytes: int = 8 * 2**20
    upload_bytes: int = 2**30
    take_s: float = 30.0


class Service:
    def __init__(
        self, model: Path | str, folder: Path, probe: Path | None = None, limits: Limits | None = None
    ) -> None:
        given = Recognizer.load(model)
        self._recognizers = {given.sensor.name: given}
        self.sensor, self.takes, self.limits = given.sensor.name, TakeFolder(folder), limits or Limits()
        self.hints, self.readers = Hints(probe=probe), ThreadPoolExecutor(2)
        self.scheduler = Scheduler(self.limits.workers)
        self._untaught, self._teaching, self._open = self.recognizer(SonarClip.sensor), Lock(), 0
        earlier = folder / "probe.json"
        self.studio_probe = probe_to_play(
            self._untaught.info.front_end, probe or (earlier if earlier.exists() else None)
        )

    def recognizer(self, sensor: str) -> Recognizer:
        """Return the model that is served for a sensor: the one that was given, or else its starter."""
        if sensor not in self._recognizers:
            self._recognizers[sensor] = Recognizer.load(f"starter:{sensor}")
        return self._recognizers[sensor]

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

    def teach(self) -> tuple[TaughtModel, list[str]]:
        """Teach the takes to the sonar model that the server started with, and serve the result from now on."""
        out, notices = self.takes.folder / "taught", list[str]()
        with self._teaching:
            taught = teach(
                self._untaught, self.takes.manifest, out=out, overwrite=True, progress=ProgressCallback(notices.append)
            )
            self._recognizers[SonarClip.sensor] = taught.recognizer
        return taught, notices
