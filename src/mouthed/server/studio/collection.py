"""One person's takes from one sensor."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.data.cache import forget_features
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.data.profiles import ROOT, Location, ProfileStore, owner_of
from mouthed.data.takes import TakeFolder
from mouthed.sensors.base import Hints, LipSensor, Recording
from mouthed.server.studio.messages import for_page
from mouthed.text.normalize import normalize, phrase_key

type Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """Return what changes whenever a file does, or None if there is no file."""
    with suppress(OSError):
        return (found := path.stat()).st_ino, found.st_mtime_ns, found.st_size
    return None


@dataclass(frozen=True)
class Take:
    row: Row
    fingerprint: str = ""
    problem: str | None = None  # why it cannot be taught

    @property
    def name(self) -> str:
        return self.row.columns["path"]

    @property
    def text(self) -> str:
        """As it was typed. Empty text marks movement that is not a phrase."""
        return self.row.columns["text"]


@dataclass(frozen=True)
class Collection:
    store: ProfileStore
    person: str
    sensor: LipSensor

    def location(self) -> Location | None:
        profile = self.store.read().people.get(self.person)
        return profile.locations.get(self.sensor.name) if profile else None

    def located(self) -> Location:
        """Return the location, which is made if there is none yet."""
        if location := self.location():
            return location
        with self.store.changing() as profiles:
            return self.store.locate(profiles, self.person, self.sensor.name)

    def folder(self, location: Location) -> TakeFolder:
        return TakeFolder(self.store.folder / location.takes)

    def takes(self, *, everyone: bool = False) -> list[Take]:
        """Each phrase's takes come with one spelling. Only the studio's own folder can hold other people's too."""
        if not (location := self.location()):
            return []
        rows, shared = self.folder(location).rows(), location.takes == ROOT and not everyone
        rows = [row for row in rows if not shared or owner_of(row) == self.person]
        typed = [*(" ".join(row.columns["text"].split()) for row in rows), *self.store.read().of(self.person).phrases]
        spellings = {phrase_key(text): text for text in typed} | {"": ""}
        return [self._take(_saying(row, spellings[phrase_key(row.columns["text"])])) for row in rows]

    def source(self, row: Row) -> Source:
        return Source.of(row, Hints(sensor=self.sensor))

    def recording(self, take: Take) -> Recording:
        """Return a take in memory, so that it outlasts its file."""
        with about(take.name):
            opened = self.source(take.row).recording(take.row)
            return self.sensor.join(list(self.sensor.chunks(opened, opened.seconds)))

    def add(self, recording: Recording, text: str, replacing: str | None) -> str:
        """Return the take's name, once it is on the disk."""
        with self.store.locked():
            return self.folder(self.located()).add(self.sensor, recording, text, self.person, replacing)

    def add_all(self, takes: Iterable[tuple[Recording, Mapping[str, str]]]) -> None:
        with self.store.locked():
            mine = ((clip, {**cells, "speaker": self.person}) for clip, cells in takes)
            self.folder(self.located()).add_all(self.sensor, mine)

    def delete(self, takes: list[Take]) -> None:
        if takes:
            with self.store.locked():
                self.follow(take.fingerprint for take in takes)
                self.folder(self.located()).delete(*(take.name for take in takes))

    def follow(self, fingerprints: Iterable[str]) -> None:
        """From now on, the model holds these recordings only while they are in the list of takes."""
        location = self.location()
        if new := set(fingerprints) - {"", *(location.followed if location else ())}:
            with self.store.changing() as profiles:
                location = self.store.locate(profiles, self.person, self.sensor.name)
                location.followed = sorted({*location.followed, *new})

    def unfollow(self, fingerprints: set[str]) -> None:
        """The model has forgotten these, so the command line may teach them again."""
        if fingerprints:
            with self.store.changing() as profiles:
                location = self.store.locate(profiles, self.person, self.sensor.name)
                location.followed = sorted(set(location.followed) - fingerprints)

    def erase(self, location: Location) -> None:
        """Remove the takes, their cached features, and whatever a kill has left of others."""
        folder, takes = self.folder(location), self.takes()
        forget_features({*location.followed, *(take.fingerprint for take in takes)} - {""})
        if takes:
            folder.delete(*(take.name for take in takes))
        for pattern in () if folder.rows() else ("take-*", ".take-*", "probe.json", "manifest.csv", ".lock"):
            for path in folder.folder.glob(pattern):
                path.unlink()
        for name in {location.takes, Path(location.model).parent.as_posix()} - {ROOT}:
            with suppress(OSError):  # it holds something of the user's own
                (self.store.folder / name).rmdir()

    def _take(self, row: Row) -> Take:
        if not (found := stamp(row.path)):
            return Take(row, problem="its file is gone. Delete it.")
        try:
            return Take(row, _fingerprint(self.sensor, row.path, row.start_s, row.end_s, row.beam, found))
        except (MouthedError, OSError) as error:
            return Take(row, problem=for_page(error))


def _saying(row: Row, text: str) -> Row:
    return replace(row, text=normalize(text), columns={**row.columns, "text": text})


@lru_cache(2**16)
def _fingerprint(sensor: LipSensor, path: Path, start_s: float, end_s: float | None, beam: int | None, _: Stamp) -> str:
    """A file is hashed once, and not after every take."""
    row = Row(path, start_s=start_s, end_s=end_s, columns={} if beam is None else {"beam": str(beam)})
    return Source.of(row, Hints(sensor=sensor)).fingerprint(row)
