"""Erasing a person from manifests, recordings, the feature cache, taught models and the studio's profiles."""

import shutil
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import sweep_leftovers
from mouthed.core.model import INFO, ModelInfo, read_metadata
from mouthed.core.provenance import GIVEN, DataUse, Provenance
from mouthed.data.cache import forget_features
from mouthed.data.loading import Source, each_row
from mouthed.data.manifest import Row, edit_manifest, is_manifest, read_rows
from mouthed.data.profiles import PROFILES, ProfileStore
from mouthed.data.provenance import name_fingerprints
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import is_recording

Forget = Callable[[Path, Set[str], Provenance], int]
"""Rewrites a taught model without some recordings' examples, and returns how many went."""


@dataclass(frozen=True)
class Erasure:
    """What was erased, or in a dry run would be, and what is left."""

    rows: dict[Path, int]  # removed from each manifest
    recordings: list[Path]  # deleted
    examples: dict[Path, int]  # removed from each taught model
    profiles: list[Path]  # lists of the studio's profiles, from which their name and phrases were removed
    cache_entries: int
    kept: list[Path]  # recordings that also hold somebody else, or lie outside the places searched
    trained: list[Path]  # models that were fitted to the person without privacy; only training again removes that
    unknown: list[Path]  # models and checkpoints that keep no full list of whom they saw
    unreadable: list[Path]  # manifests and models that could not be searched

    def to_json(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {str(path): count for path, count in value.items()}
            return list(map(str, value)) if isinstance(value, list) else value

        return {name: plain(value) for name, value in asdict(self).items()}


def erase(speaker: str, places: Sequence[Path], forget: Forget, dry_run: bool = False) -> Erasure:
    """Erase everyone whose name is spelled like `speaker`. The lists change last, so a killed run can be repeated."""
    person = _person(speaker.strip())
    if not person.speaker:
        raise MouthedError("the speaker's name is empty. Give it as it is in the manifest.")
    found = _Search(places)
    theirs = {path: [r for r in rows if r.speaker_key == person.speaker_key] for path, rows in found.manifests.items()}
    rows = [row for some in theirs.values() for row in some]
    names = name_fingerprints(person).union(*map(name_fingerprints, rows))
    marks = {mark for _, mark in each_row(rows, Source.fingerprint, Hints()) if isinstance(mark, str)}
    uses = {folder: info.provenance.uses for folder, info in found.models.items()}
    marks |= {mark for some in uses.values() for use in some for mark, name in use.recordings.items() if name in names}
    taught = {folder: some for folder in uses if (some := _taught(uses[folder]) & marks)}
    files = sorted({file for row in rows for file in _files(row) if file.exists()})
    deleted = found.deletable(files, person)
    trained = [folder for folder, some in uses.items() if any(_has_seen(use, names, marks) for use in some)]
    unknown = [folder for folder, some in uses.items() if folder not in trained and any(map(_lists_not_all, some))]
    profiles = [(store, each.speaker) for store, each in found.profiles if each.speaker_key == person.speaker_key]

    examples, entries = {folder: len(some) for folder, some in taught.items()}, 0
    if not dry_run:
        sweep_leftovers()
        for folder, some in taught.items():
            examples[folder] = forget(folder, some, found.models[folder].provenance.untaught(names, some))
        entries = forget_features(marks, files)
        for file in deleted:
            with about(file):
                shutil.rmtree(file) if file.is_dir() else file.unlink()
        for manifest in filter(theirs.get, theirs):
            with FileLock(lock) if (lock := manifest.with_name(".lock")).exists() else nullcontext():  # the studio's
                edit_manifest(manifest, lambda row: row.speaker_key == person.speaker_key)
        for store, name in profiles:
            with store.changing() as stored:
                stored.remove(name)
    return Erasure(
        {path: len(some) for path, some in theirs.items() if some}, deleted, examples,
        [store.path for store, _ in profiles], entries, sorted({*files} - {*deleted}), trained,
        [*unknown, *found.checkpoints], found.unreadable,
    )  # fmt: skip


class _Search:
    """The manifests, models, checkpoints and profiles in some files and folders."""

    def __init__(self, places: Sequence[Path]) -> None:
        self.manifests, self.models = dict[Path, list[Row]](), dict[Path, ModelInfo]()
        self.checkpoints, self.unreadable = list[Path](), list[Path]()
        self.profiles = list[tuple[ProfileStore, Row]]()
        self._roots = [(place if place.is_dir() else place.parent).resolve() for place in places]
        for file in dict.fromkeys(file.resolve() for place in places for file in _files_in(place)):
            try:
                self._add(file)
            except MouthedError:
                # Other JSON and text files are seldom manifests.
                if file.name in (INFO, PROFILES) or file.suffix.lower() not in (".json", ".txt"):
                    self.unreadable.append(file)

    def _add(self, file: Path) -> None:
        if file.name == INFO:
            self.models[file.parent] = read_metadata(file.parent, ModelInfo)
        elif file.name == PROFILES:
            store = ProfileStore(file.parent)
            self.profiles += [(store, _person(name)) for name in store.read().people]
        elif file.suffix == ".checkpoint":
            self.checkpoints.append(file)
        elif is_manifest(file):
            self.manifests[file] = read_rows(file, need_text=False, may_be_empty=True)

    def deletable(self, files: Sequence[Path], person: Row) -> list[Path]:
        """A manifest can name any path. Only recordings within the places go, and none that holds anything else."""
        others = (row for rows in self.manifests.values() for row in rows if row.speaker_key != person.speaker_key)
        needed = {*self.manifests, *self.models, *self._roots, *(file for row in others for file in _files(row))}
        needed |= {parent for path in needed for parent in path.parents}
        inside = (file for file in files if file not in needed and any(map(file.is_relative_to, self._roots)))
        return [file for file in inside if _is_recording(file)]


def _person(name: str) -> Row:
    return Row(Path(), columns={"speaker": name})


def _files_in(place: Path) -> Iterator[Path]:
    with about(place):
        place.stat()
    for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(place).parts):
            yield path


def _files(row: Row) -> list[Path]:
    return [path.resolve() for path in (row.path, row.audio) if path]


def _is_recording(path: Path) -> bool:
    with suppress(MouthedError):
        return path.suffix.lower() in (".wav", ".flac", ".npz") or is_recording(path)
    return False


def _taught(uses: Sequence[DataUse]) -> set[str]:
    return {recording for use in uses if use.action == "teach" for recording in use.recordings}


def _has_seen(use: DataUse, names: Set[str], recordings: Set[str]) -> bool:
    return use.action != "teach" and not (names.isdisjoint(use.speakers) and recordings.isdisjoint(use.recordings))


def _lists_not_all(use: DataUse) -> bool:
    return bool(use.spends) or (use.exposes and use.naming != GIVEN)
