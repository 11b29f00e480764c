"""The feature cache. Features are biometric data, so only their owner can read them."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mouthed.core.files import atomic_file, cache_root
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.base import Features, Settings

_ENTRY_VERSION = 2


def cache_folder() -> Path:
    return cache_root() / "features"


def cached_features(source: Source, row: Row, settings: Settings) -> Features:
    return cache_entry(source, row, settings)[0]


def cache_entry(source: Source, row: Row, settings: Settings) -> tuple[Features, Path | None]:
    """Return a row's features and their file. They are filed by content, so a changed recording is never mistaken."""
    sensor = source.sensor
    if not source.cached:
        return sensor.features(source.recording(row), settings), None
    key = [sensor.name, sensor.version, _ENTRY_VERSION, dict(settings), source.fingerprint(row), source.context(row)]
    return cached(key, lambda: sensor.features(source.recording(row), settings))


def cached(key: list[object], compute: Callable[[], Features]) -> tuple[Features, Path | None]:
    """There is no file if the cache is full or read-only, which costs time and memory, and nothing else."""
    path = cache_folder() / f"{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()}.npz"
    if features := read_entry(path):
        return features, path
    features = compute()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_file(path, durable=False) as draft:
            np.savez(
                draft, frames=features.frames, moving=features.moving, speech=features.speech or (), kind=features.kind
            )
        return features, path
    return features, None


def read_entry(path: Path) -> Features | None:
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        stored = np.load(file)
        return Features(
            stored["frames"], bool(stored["moving"]), tuple(stored["speech"].tolist()) or None, str(stored["kind"])
        )
    return None
