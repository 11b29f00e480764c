"""The model that follows a person's list of takes.

The list is the source of truth. Whenever it or the model has changed on the disk, by whatever program, the model is
taught what it lacks and forgets what is no longer listed. So a kill between the two steps loses nothing.
"""

import shutil
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mouthed.api.recognition import TaughtModel, teach
from mouthed.core.errors import MouthedError, about
from mouthed.core.files import digest, set_aside
from mouthed.core.model import INFO
from mouthed.data.cache import cached_features, forget_features
from mouthed.data.dataset import Dataset
from mouthed.data.utterances import cached_utterances
from mouthed.recognition.recognizer import Recognizer
from mouthed.recognition.teaching import LEAST_EXAMPLES
from mouthed.server.studio.collection import Collection, Stamp, Take, stamp
from mouthed.server.studio.messages import for_page
from mouthed.text.normalize import phrase_key

_RETRY_S = 5


@dataclass(frozen=True)
class Base:
    """The model that teaching starts from."""

    recognizer: Recognizer
    named: bool = False  # by the user: it then reads by itself, and takes the place of an earlier base
    examples_of: str = ""  # the person who owns any examples that it was taught


@dataclass(frozen=True)
class Snapshot:
    takes: list[Take] = field(default_factory=list)
    recognizer: Recognizer | None = None  # None while there is nothing to read with
    taught: TaughtModel | None = None  # the same, if it has taught phrases
    elsewhere: Mapping[str, str] = field(default_factory=dict)  # the phrase of each example that has no take here
    problem: str | None = None  # why the model is behind the list

    def may_answer(self, text: str) -> bool:
        """A deleted phrase is not read, even while a full disk keeps it in the model."""
        return not self.problem or text in {*(take.text for take in self.takes), *self.elsewhere.values()}


class PersonalModel:
    def __init__(self, collection: Collection, base: Base, threshold: float | None) -> None:
        self.collection, self.base, self._threshold = collection, base, threshold
        self.snapshot = Snapshot()  # replaced whole, so that streams read it without a lock
        self._seen: object = None
        self._loaded: tuple[Stamp, Recognizer | None] = None, None
        self._retry_at = 0.0

    @property
    def path(self) -> Path | None:
        location = self.collection.location()
        return self.collection.store.folder / location.model if location else None

    def refresh(self) -> Snapshot:
        """Bring the model up to date with the list, if anything has changed."""
        with self.collection.store.threads:
            listed = self._list_stamp()
            overdue = self.snapshot.problem and time.monotonic() > self._retry_at
            if overdue or self._seen != (listed, self._file_stamps()):
                self.snapshot = self._synchronized()
                # The list as it was before, so that a take that another program adds meanwhile is not missed.
                self._seen, self._retry_at = (listed, self._file_stamps()), time.monotonic() + _RETRY_S
            return self.snapshot

    def erase(self) -> None:
        self.snapshot, self._seen, self._loaded = Snapshot(), None, (None, None)
        if path := self.path:
            _remove(path)

    def _list_stamp(self) -> object:
        profile = self.collection.store.read().people.get(self.collection.person)
        if not (profile and (location := profile.locations.get(self.collection.sensor.name))):
            return None
        return profile.phrases, location.takes, stamp(self.collection.folder(location).manifest)

    def _file_stamps(self) -> object:
        model = (stamp(path / INFO), len(self._followed())) if (path := self.path) else None
        return model, [stamp(take.row.path) for take in self.snapshot.takes]

    def _synchronized(self) -> Snapshot:
        takes, problem = self.snapshot.takes, None
        try:
            takes = self.collection.takes()
            takes = self._taught(takes)
        except (MouthedError, OSError) as error:
            problem = for_page(error, "Delete the takes that were added last.")
        try:
            recognizer = own if (own := self._own()) and examples_of(own) else self._base_alone()
        except MouthedError as error:
            return Snapshot(takes, problem=for_page(error))
        taught = TaughtModel.of(recognizer) if recognizer and examples_of(recognizer) else None
        return Snapshot(takes, recognizer, taught, self._elsewhere(recognizer, takes), problem)

    def _taught(self, takes: list[Take]) -> list[Take]:
        """Teach and forget. Return the takes, with a problem on each that cannot be taught."""
        in_folder = {take.fingerprint for take in self.collection.takes(everyone=True)}
        self.collection.follow(in_folder)
        start = self._start()
        have, elsewhere = examples_of(start), self._elsewhere(start, takes)
        takes = [take if take.problem or take.fingerprint in have else self._checked(take, start) for take in takes]
        usable = {take.fingerprint: take for take in takes if not take.problem}
        counts = Counter(map(phrase_key, [*(take.text for take in usable.values()), *elsewhere.values()]))
        ready = {key for key, count in counts.items() if count >= LEAST_EXAMPLES or not key}
        wanted = {mark: take for mark, take in usable.items() if phrase_key(take.text) in ready}
        new = [take for mark, take in wanted.items() if have.get(mark) != take.text]
        forget = [mark for mark in have if mark not in wanted and mark not in elsewhere]
        if (new or forget) and any(ready):
            self._write(start, new, forget)
        elif (own := self._own()) and (own is not start or new or forget):
            _remove(self.path or own.folder)
        if gone := self._followed() - in_folder:
            forget_features(gone)
            self.collection.unfollow(gone - examples_of(self.base.recognizer).keys())  # or the base brings them back
        return takes

    def _checked(self, take: Take, start: Recognizer) -> Take:
        """The features go into the cache, where teaching finds them."""
        try:
            with about(take.name):
                asked = self.collection.source(take.row), take.row, start.info.front_end
                heard = cached_utterances(*asked)
                moving = any(found.features.moving for found in heard) or cached_features(*asked).moving
        except MouthedError as error:
            return replace(take, problem=for_page(error, "Record it again."))
        return take if moving or not take.text else replace(take, problem="nothing moves in it. Record it again.")

    def _write(self, start: Recognizer, new: list[Take], forget: list[str]) -> None:
        store = self.collection.store
        with store.locked():
            rows = Dataset(tuple(take.row for take in new)) if new else None
            teach(start, rows, out=store.folder / self.collection.located().model, forget=forget, overwrite=True)
            if self.base.named and start is self.base.recognizer:
                with store.changing() as profiles:
                    store.locate(profiles, self.collection.person, start.sensor.name).base = digest(start.folder / INFO)

    def _start(self) -> Recognizer:
        """Return the person's own model, unless another MODEL has been named, and no example would be lost."""
        own, location, base = self._own(), self.collection.location(), self.base.recognizer
        if not (own and location):
            return base
        renewed = self.base.named and location.base != digest(base.folder / INFO)
        return base if renewed and self._elsewhere(own, []).keys() <= self._elsewhere(base, []).keys() else own

    def _own(self) -> Recognizer | None:
        """Return the person's model as it is on the disk."""
        if not (path := self.path):
            return None
        if (found := stamp(path / INFO) or stamp(set_aside(path) / INFO)) != self._loaded[0]:
            self._loaded = found, Recognizer.load(path, threshold=self._threshold) if found else None
        if (own := self._loaded[1]) and own.sensor.name != (ours := self.collection.sensor.name):
            raise MouthedError(f"{path}: reads {own.sensor.name}, and these takes are {ours}. Move it elsewhere.")
        return own

    def _base_alone(self) -> Recognizer | None:
        """A starter never reads here: it knows none of this person's phrases, and would answer with its own."""
        base = self.base.recognizer
        return base if self.base.named and examples_of(base) == self._elsewhere(base, []) else None

    def _followed(self) -> set[str]:
        return set(location.followed) if (location := self.collection.location()) else set()

    def _elsewhere(self, model: Recognizer | None, takes: list[Take]) -> dict[str, str]:
        """Return the examples that this person taught from the command line, and has not deleted."""
        if not model or (model is self.base.recognizer and self.base.examples_of != self.collection.person):
            return {}
        followed = self._followed() | {take.fingerprint for take in takes}
        return {mark: phrase for mark, phrase in examples_of(model).items() if mark not in followed}


def examples_of(model: Recognizer) -> dict[str, str]:
    """Return the phrase of each taught example, by its recording's fingerprint."""
    taught = model.info.inference.taught
    return dict(zip(taught.recordings, taught.phrases, strict=True)) if taught else {}


def _remove(model: Path) -> None:
    """With any draft that a kill has left beside it. It is renamed first, so that a kill leaves no half of a model."""
    for draft in model.parent.glob(f".{model.name}.*"):
        shutil.rmtree(draft)
    if model.exists():
        shutil.rmtree(model.rename(model.with_name(f".{model.name}.removed")))
