"""profiles.json: who uses a studio's folder, their phrases, and where their takes and models are.

Every change reads the file, alters it and replaces it under a lock, so two tabs never undo each other.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import RLock

import msgspec
from filelock import FileLock

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file, read_text
from mouthed.core.model import INFO, ModelInfo, read_metadata
from mouthed.data.manifest import Row
from mouthed.data.prompts import as_typed
from mouthed.data.takes import TakeFolder
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import sensor_for
from mouthed.text.normalize import normalize

FORMAT_VERSION = 1
PROFILES, ROOT, MODEL = "profiles.json", ".", "taught"
_FIRST_NAME, _LONGEST_NAME = "me", 60


@dataclass
class Location:
    """Where a person's takes from one sensor are, and their model. Paths are relative to the studio's folder."""

    takes: str
    model: str
    base: str = ""  # the digest of the MODEL that it was last taught from
    # The fingerprints of the takes, and of what was deleted and is yet to be forgotten. Such an example is in the model
    # only while it is in the list of takes. Any other was taught from the command line, and stays.
    followed: list[str] = field(default_factory=list)


@dataclass
class Profile:
    phrases: list[str] = field(default_factory=list)
    takes_each: int = 5
    sensor: str = ""  # that was last used
    locations: dict[str, Location] = field(default_factory=dict)  # by sensor


@dataclass
class Profiles:
    format_version: int = FORMAT_VERSION
    current: str = ""  # who used the studio last
    people: dict[str, Profile] = field(default_factory=dict)

    def of(self, name: str) -> Profile:
        if name not in self.people:
            raise MouthedError(f"there is no profile named '{name}'. Choose one of: {', '.join(self.people)}.")
        return self.people[name]

    def add(self, name: str) -> str:
        """Return the name as it is kept."""
        name = as_typed(name)
        if not normalize(name) or len(name) > _LONGEST_NAME:
            raise MouthedError(f"a profile needs a name of at most {_LONGEST_NAME} characters. Type one.")
        if self.has(name):
            raise MouthedError(f"there is already a profile named '{name}'. Choose it, or type another name.")
        self.people[name] = Profile()
        return name

    def remove(self, name: str) -> None:
        self.people.pop(name, None)
        self.current = self.current if self.current != name else ""

    def has(self, name: str) -> bool:
        return normalize(name) in map(normalize, self.people)

    def locations(self) -> Iterator[tuple[str, str, Location]]:
        return ((name, *entry) for name, profile in self.people.items() for entry in profile.locations.items())


def owner_of(row: Row) -> str:
    return row.speaker or _FIRST_NAME


class ProfileStore:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path, self.threads = folder, folder / PROFILES, RLock()
        self._processes = FileLock(folder / ".profiles.lock", mode=0o600)

    def read(self) -> Profiles:
        """Nothing is written until something changes, so a server that only reads leaves no folder behind."""
        profiles = self._stored() if self.path.exists() else Profiles()
        with suppress(MouthedError):  # one person's damaged manifest is reported to them, and locks nobody else out
            self._adopt(profiles)
        profiles.people = profiles.people or {_FIRST_NAME: Profile()}
        if profiles.current not in profiles.people:
            profiles.current = next(iter(profiles.people))
        return profiles

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.threads, self._processes:
            yield

    @contextmanager
    def changing(self) -> Iterator[Profiles]:
        with self.locked():
            yield (profiles := self.read())
            with atomic_file(self.path) as file:
                file.write(msgspec.json.format(msgspec.json.encode(profiles), indent=1) + b"\n")

    def locate(self, profiles: Profiles, name: str, sensor: str) -> Location:
        """Return a person's location for a sensor, or give them one. The first of all is the studio's own folder."""
        locations = profiles.of(name).locations
        if sensor not in locations:
            used = any(location.takes == ROOT for *_, location in profiles.locations())
            free = not (used or TakeFolder(self.folder).rows() or (self.folder / MODEL).exists())
            takes = ROOT if free else self._new_folder(profiles, name, sensor)
            locations[sensor] = Location(takes, Path(takes, MODEL).as_posix())
        return locations[sensor]

    def _stored(self) -> Profiles:
        text = read_text(self.path)
        with about(self.path), parsing("list of profiles", "Repair it, or put back a copy."):
            if (version := msgspec.json.decode(text)["format_version"]) > FORMAT_VERSION:
                raise MouthedError(f"has format version {version}, which is newer. Upgrade mouthed.")
            return msgspec.json.decode(text, type=Profiles)

    def _adopt(self, profiles: Profiles) -> None:
        """Take in what `record` and `teach` wrote to the studio's own folder. Each speaker there has a profile."""
        placed = {name for name, _, location in profiles.locations() if location.takes == ROOT}
        for row in TakeFolder(self.folder).rows():
            if (name := owner_of(row)) not in placed and row.path.exists():
                placed.add(name)
                self._settle(profiles, name, sensor_for(row.path, Hints()).name)
        if not placed and (self.folder / MODEL / INFO).exists():
            self._settle(
                profiles, profiles.current or _FIRST_NAME, read_metadata(self.folder / MODEL, ModelInfo).sensor
            )

    def _settle(self, profiles: Profiles, name: str, sensor: str) -> None:
        profile, taken = profiles.people.setdefault(name, Profile()), {each.model for *_, each in profiles.locations()}
        model = f"{self._new_folder(profiles, name, sensor)}/{MODEL}" if MODEL in taken else MODEL
        profile.locations.setdefault(sensor, Location(ROOT, model))
        profile.sensor = profile.sensor or sensor

    def _new_folder(self, profiles: Profiles, name: str, sensor: str) -> str:
        stem = re.sub(r"\W+", "-", f"{normalize(name)[:30]} {sensor}").strip("-")
        taken = {Path(location.model).parts[0] for *_, location in profiles.locations()}
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(each for each in names if each not in taken and not (self.folder / each).exists())
