"""What the routes share: the models, the folder of takes, and the limits."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.data.live import probe_to_play
from mouthed.data.takes import TakeFolder
from mouthed.recognition.decoders.few_shot import FewShotClassifier
from mouthed.recognition.recognizer import Recognizer
from mouthed.recognition.teaching import teach
from mouthed.sensors.sonar.probe import read_probe


class BusyError(MouthedError):
    """Every connection is taken."""


@dataclass(frozen=True)
class Limits:
    connections: int = 128
    idle_s: float = 30.0
    message_bytes: int = 8 * 2**20
    upload_bytes: int = 2**30
    take_s: float = 30.0


class Service:
    def __init__(
        self, model: Path | str, folder: Path, probe: Path | None = None, limits: Limits | None = None
    ) -> None:
        given = Recognizer.load(model)
        others = (Recognizer.load(f"starter:{name}") for name in {"depth", "sonar"} - {given.sensor.name})
        self.recognizers = {recognizer.sensor.name: recognizer for recognizer in (given, *others)}
        self.sensor, self.takes, self.limits = given.sensor.name, TakeFolder(folder), limits or Limits()
        self.probe_file, self.probe = probe, read_probe(probe) if probe else None
        self._untaught, self._teaching, self._open = self.recognizers["sonar"], Lock(), 0
        self.readers = ThreadPoolExecutor(2)
        earlier = folder / "probe.json"
        self.studio_probe = self.probe or (
            read_probe(earlier) if earlier.exists() else probe_to_play(self._untaught.info)
        )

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

    def teach(self) -> tuple[FewShotClassifier, list[str]]:
        """Teach the takes to the sonar model that the server started with, and serve the result from now on."""
        out, notices = self.takes.folder / "taught", list[str]()
        with self._teaching:
            book = teach(
                self._untaught.folder, self.takes.rows(), out, overwrite=True, progress=ProgressCallback(notices.append)
            )
            self.recognizers["sonar"] = Recognizer.load(out)
        return book, notices
