"""Everything that the page can do to a studio's folder."""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path

from mouthed.core.errors import MouthedError
from mouthed.data.live import Cut
from mouthed.data.profiles import ProfileStore
from mouthed.data.prompts import typed_phrases
from mouthed.data.takes import lasting_cells
from mouthed.sensors.base import Recording
from mouthed.server.studio.collection import Collection, Take
from mouthed.server.studio.personal_model import Base, PersonalModel
from mouthed.text.normalize import phrase_key

MAX_PHRASES, MAX_TAKES_EACH = 1000, 50
_HELD_UTTERANCES, _HELD_DELETIONS = 10, 20


@dataclass
class Heard:
    """A live utterance, which may yet become a take."""

    person: str
    sensor: str
    cut: Cut
    saved_as: str | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True)
class Deletion:
    """What is needed to undo one. It is only in memory, so that what was deleted is gone from the disk at once."""

    person: str
    text: str
    take: str | None  # its name, or None for the whole phrase
    takes: Mapping[str, list[tuple[Recording, Mapping[str, str]]]]  # with their cells, by sensor
    id: str = field(default_factory=lambda: secrets.token_hex(8))


class Studio:
    """Methods may be called from any thread. Each returns once its change is on the disk."""

    def __init__(self, folder: Path, base_for: Callable[[str], Base], threshold: float | None = None) -> None:
        self.store, self._base_for, self._threshold = ProfileStore(folder), base_for, threshold
        self._models: dict[tuple[str, str], PersonalModel] = {}
        self._heard, self._deletions = deque[Heard](maxlen=_HELD_UTTERANCES), deque[Deletion](maxlen=_HELD_DELETIONS)

    def model(self, person: str, sensor: str) -> PersonalModel:
        if (person, sensor) not in self._models:
            base = self._base_for(sensor)
            made = PersonalModel(Collection(self.store, person, base.recognizer.sensor), base, self._threshold)
            self._models.setdefault((person, sensor), made)
        return self._models[person, sensor]

    def models(self, person: str) -> list[PersonalModel]:
        return [self.model(person, sensor) for sensor in self.store.read().of(person).locations]

    # Profiles

    def create(self, name: str) -> str:
        with self.store.changing() as profiles:
            return profiles.add(name)

    def choose(self, person: str, sensor: str | None = None, takes_each: int | None = None) -> None:
        """Remember who is using the studio, and how."""
        if takes_each is not None and not 2 <= takes_each <= MAX_TAKES_EACH:
            raise MouthedError(f"a phrase needs from 2 to {MAX_TAKES_EACH} takes. Five is a good number.")
        # A full disk must not keep anybody from their own profile.
        with suppress(*() if takes_each else (OSError,)), self.store.changing() as profiles:
            profile, profiles.current = profiles.of(person), person
            profile.sensor, profile.takes_each = sensor or profile.sensor, takes_each or profile.takes_each

    def erase(self, person: str) -> None:
        """The profile goes last, so that after a kill it is still there to be erased again."""
        with self.store.locked():
            profiles = self.store.read()
            for sensor, location in profiles.of(person).locations.items():
                sharing = [name for name, _, other in profiles.locations() if other.takes == location.takes]
                for name in set(sharing) - {person}:  # `mouthed teach` may have put this person into their model
                    self.model(name, sensor).refresh()
                (model := self.model(person, sensor)).erase()
                model.collection.erase(location)
            with self.store.changing() as profiles:
                profiles.remove(person)
            self._heard = deque((each for each in list(self._heard) if each.person != person), _HELD_UTTERANCES)
            self._deletions = deque((each for each in self._deletions if each.person != person), _HELD_DELETIONS)

    # Phrases and takes

    def add_phrases(self, person: str, lines: Iterable[str]) -> None:
        with self.store.changing() as profiles:
            profile = profiles.of(person)
            profile.phrases = typed_phrases([*profile.phrases, *lines])
            if len(profile.phrases) > MAX_PHRASES:
                raise MouthedError(f"a profile holds at most {MAX_PHRASES} phrases. Add fewer.")

    def hold(self, person: str, sensor: str, cut: Cut) -> str:
        self._heard.append(heard := Heard(person, sensor, cut))
        return heard.id

    def keep(self, utterances: Sequence[str], text: str, replacing: str | None = None) -> str:
        """Make live utterances one take, and return its name. Keeping the first of them again replaces that take."""
        text = " ".join(typed_phrases([text]))
        with self.store.locked():
            pieces = [each for each in list(self._heard) if each.id in utterances]
            if len(pieces) != len(utterances) or len({(each.person, each.sensor) for each in pieces}) != 1:
                raise MouthedError("that movement is no longer in memory. Mouth it again.")
            first = pieces[0]
            if phrase_key(text) not in map(phrase_key, ["", *self.store.read().of(first.person).phrases]):
                self.add_phrases(first.person, [text])
            collection = self.model(first.person, first.sensor).collection
            whole = reduce(partial(Cut.then, sensor=collection.sensor), (each.cut for each in pieces))
            first.saved_as = collection.add(whole.recording, text, first.saved_as or replacing)
            return first.saved_as

    def delete_take(self, person: str, sensor: str, name: str) -> None:
        """A take that is already gone is no error: another tab, or a second click, was first."""
        with self.store.locked():
            collection = self.model(person, sensor).collection
            if takes := [take for take in collection.takes() if take.name == name]:
                deletion = Deletion(person, takes[0].text, name, {sensor: _in_memory(collection, takes)})
                collection.delete(takes)
                self._deletions.append(deletion)

    def delete_phrase(self, person: str, sensor: str, text: str) -> None:
        """Delete it for every sensor, with its takes and any examples that were taught from the command line."""
        with self.store.locked():
            kept, key, listed = {}, phrase_key(text), text in self.store.read().of(person).phrases
            for model in {self.model(person, sensor), *self.models(person)}:
                snapshot, collection = model.refresh(), model.collection
                collection.follow(mark for mark, phrase in snapshot.elsewhere.items() if phrase_key(phrase) == key)
                if takes := [take for take in snapshot.takes if phrase_key(take.text) == key]:
                    kept[collection.sensor.name] = _in_memory(collection, takes)
                    collection.delete(takes)
                model.refresh()
            if kept or listed:
                self._deletions.append(Deletion(person, text, None, kept))
            with self.store.changing() as profiles:
                profile = profiles.of(person)
                profile.phrases = [phrase for phrase in profile.phrases if phrase != text]

    def deletions(self, person: str) -> list[Deletion]:
        return [each for each in list(self._deletions) if each.person == person]

    def restore(self, person: str, deletion_id: str) -> None:
        with self.store.locked():
            for deletion in (each for each in self.deletions(person) if each.id == deletion_id):
                self.add_phrases(person, [deletion.text])
                for sensor, takes in deletion.takes.items():
                    if takes:
                        self.model(person, sensor).collection.add_all(takes)
                        takes.clear()  # so that a second try, after a full disk, adds them only once
                self._deletions.remove(deletion)


def _in_memory(collection: Collection, takes: list[Take]) -> list[tuple[Recording, Mapping[str, str]]]:
    loaded: list[tuple[Recording, Mapping[str, str]]] = []
    for take in takes:
        with suppress(MouthedError):  # a damaged take can be deleted too
            loaded.append((collection.recording(take), lasting_cells(take.row)))
    return loaded
