"""A profile as one ZIP file: profile.json, and a folder for each sensor with its manifest, takes and model."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

import msgspec

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import MAX_TEXT_BYTES, atomic_file, atomic_folder, check_packing, read_text
from mouthed.core.model import CARD, INFO, TAUGHT, WEIGHTS
from mouthed.data.manifest import Row
from mouthed.data.profiles import FORMAT_VERSION, MODEL
from mouthed.data.takes import is_take, lasting_cells
from mouthed.recognition.metadata import GRAPH
from mouthed.recognition.recognizer import Recognizer
from mouthed.server.studio.collection import Take
from mouthed.server.studio.personal_model import PersonalModel
from mouthed.server.studio.studio import Studio

_PROFILE, _MANIFEST, _PROBE = "profile.json", "manifest.jsonl", "probe.json"
_MODEL_FILES = INFO, CARD, WEIGHTS, TAUGHT, f"{GRAPH}.onnx"
_REMEDY = "Choose a file that the studio's Export button made."


@dataclass(frozen=True)
class _Description:
    format_version: int
    name: str
    phrases: list[str]
    takes_each: int
    sensor: str
    sensors: list[str]


def export_profile(studio: Studio, person: str, file: BinaryIO) -> None:
    with studio.store.threads, ZipFile(file, "w") as archive:
        profile = studio.store.read().of(person)
        described = _Description(
            FORMAT_VERSION, person, profile.phrases, profile.takes_each, profile.sensor, list(profile.locations)
        )
        archive.writestr(_PROFILE, msgspec.json.encode(described))
        for model in studio.models(person):
            _pack(archive, model)


def _pack(archive: ZipFile, model: PersonalModel) -> None:
    """A file that the user listed by hand may hold pictures or sound, so it travels only as an example in the model."""
    snapshot, collection = model.refresh(), model.collection
    if snapshot.problem:  # the model may hold what was deleted
        raise MouthedError(snapshot.problem)
    takes, sensor = [take for take in snapshot.takes if take.fingerprint and is_take(take.name)], collection.sensor.name
    rows = (json.dumps({"path": take.name} | lasting_cells(take.row), ensure_ascii=False) + "\n" for take in takes)
    archive.writestr(f"{sensor}/{_MANIFEST}", "".join(rows))
    files = {take.name: take.row.path for take in takes}
    files |= {_PROBE: collection.folder(collection.located()).folder / _PROBE}
    files |= {f"{MODEL}/{name}": Path(model.path or "", name) for name in _MODEL_FILES}
    for name, path in files.items():
        if path.exists():
            archive.write(path, f"{sensor}/{name}")


def import_profile(studio: Studio, path: Path) -> str:
    """Return the name of the new profile. It never replaces one, and on any failure nothing of it is left."""
    with parsing("profile", _REMEDY):
        archive = ZipFile(path)
    with archive:
        described = _described(archive, path.stat().st_size)
        taken = studio.store.read().has
        names = (described.name if number == 1 else f"{described.name[:50]} {number}" for number in count(1))
        person = studio.create(next(name for name in names if not taken(name)))
        try:
            studio.add_phrases(person, described.phrases)
            for sensor in described.sensors:
                _unpack(archive, studio.model(person, sensor), path.parent)
            studio.choose(person, described.sensor, described.takes_each)
        except BaseException:
            studio.erase(person)
            raise
    return person


def _described(archive: ZipFile, size: int) -> _Description:
    with parsing("profile", _REMEDY):
        check_packing(sum(member.file_size for member in archive.infolist()), size)
        with archive.open(_PROFILE) as file:
            content = json.loads(file.read(MAX_TEXT_BYTES))
        if content["format_version"] > FORMAT_VERSION:
            raise MouthedError("this profile is from a newer version. Upgrade mouthed.")
        if damaged := archive.testzip():
            raise MouthedError(f"{damaged} in it is damaged. Copy or export it again.")
        return msgspec.convert(content, _Description)


def _unpack(archive: ZipFile, model: PersonalModel, scratch: Path) -> None:
    """Takes are read and written again, so they hold only what a take may, under names that the server chose."""
    collection, folder = model.collection, Path(tempfile.mkdtemp(dir=scratch))
    prefix = f"{collection.sensor.name}/"
    names = {member.removeprefix(prefix) for member in archive.namelist() if member.startswith(prefix)}
    for name in filter(lambda name: is_take(name) or name in (_MANIFEST, _PROBE), names):
        _extract(archive, prefix + name, folder / name)
    with parsing("profile", _REMEDY):
        rows = msgspec.json.Decoder(dict[str, str]).decode_lines(read_text(folder / _MANIFEST))
        if missing := [cells["path"] for cells in rows if not (is_take(cells["path"]) and cells["path"] in names)]:
            raise MouthedError(f"{missing[0]} is missing from it. Export it again.")
    takes = [Take(Row(folder / cells["path"], columns={"text": ""} | cells)) for cells in rows]
    with collection.store.locked():
        if takes:
            collection.add_all((collection.recording(take), lasting_cells(take.row)) for take in takes)
            collection.follow(collection.source(take.row).fingerprint(take.row) for take in takes)
        if f"{MODEL}/{INFO}" in names:
            with about("its model"), atomic_folder(collection.store.folder / collection.located().model) as draft:
                for name in (name for name in _MODEL_FILES if f"{MODEL}/{name}" in names):
                    _extract(archive, f"{prefix}{MODEL}/{name}", draft / name)
                Recognizer.load(draft)


def _extract(archive: ZipFile, member: str, path: Path) -> None:
    with archive.open(member) as packed, atomic_file(path) as file:
        shutil.copyfileobj(packed, file)
