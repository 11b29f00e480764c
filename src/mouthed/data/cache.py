"""The feature cache. Features are biometric data, so only their owner reads them, and they go with the recording."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mouthed.core.errors import about
from mouthed.core.files import atomic_file, cache_root
from mouthed.data.cache_index import CacheIndex, index_of
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.base import Features, Settings

_ENTRY_VERSION = 3


def cache_folder() -> Path:
    return cache_root() / "features"


def cached_features(source: Source, row: Row, settings: Settings) -> Features:
    return cache_entry(source, row, settings)[0]


def cache_entry(source: Source, row: Row, settings: Settings) -> tuple[Features, Path | None]:
    """Return a row's features and their file. They are filed by content, so a changed recording is never mistaken."""
    return cached_part(source, row, settings, lambda: source.sensor.features(source.recording(row), settings))


def cached_part(
    source: Source, row: Row, settings: Settings, compute: Callable[[], Features], *part: object
) -> tuple[Features, Path | None]:
    """Return the features of a piece of a row's recording, and their file. `part` is JSON that tells pieces apart."""
    if not source.cached:
        return compute(), None
    sensor, mark = source.sensor, source.fingerprint(row)
    key = [sensor.name, sensor.version, _ENTRY_VERSION, dict(settings), mark, source.context(row), *part]
    with suppress(OSError):
        index_of(cache_folder()).add(_entry(key), mark, source.path)
    return cached(key, compute)


def forget_features(fingerprints: Iterable[str] = (), paths: Iterable[Path] = ()) -> int:
    """Delete the features of these recordings, under any settings, and of all deleted ones. Return how many entries."""
    with about(cache_folder()):
        return CacheIndex(cache_folder()).forget(fingerprints, paths)


def _entry(key: list[object]) -> Path:
    return cache_folder() / f"{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()}.npz"


def cached(key: list[object], compute: Callable[[], Features]) -> tuple[Features, Path | None]:
    """There is no file if the cache is full or read-only, which costs time and memory, and nothing else."""
    path = _entry(key)
    if features := read_entry(path):
        return features, path
    features = compute()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_file(path, durable=False) as draft:
            np.savez(draft, allow_pickle=False, **vars(features) | {"speech": features.speech or ()})
        return features, path
    return features, None


def read_entry(path: Path) -> Features | None:
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        stored = np.load(file)
        speech, kind = tuple(stored["speech"].tolist()) or None, str(stored["kind"])
        return Features(stored["frames"], bool(stored["moving"]), speech, kind, bool(stored["closed"]))
    return None
