"""The feature cache. Features are biometric data, so only their owner can read them."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import platformdirs

from mouthed.core.files import atomic_file
from mouthed.core.sensor import Features, Settings
from mouthed.corpus.batch import Source
from mouthed.corpus.manifest import Row


def cache_folder() -> Path:
    return Path(os.environ.get("MOUTHED_CACHE") or platformdirs.user_cache_dir("mouthed")) / "features"


def cached_features(source: Source, row: Row, settings: Settings) -> Features:
    """Return a row's features. They are filed by the recording's content, so a changed file is never mistaken."""
    sensor = source.sensor
    key = [sensor.name, sensor.version, dict(settings), source.fingerprint(row), source.context(row)]
    path = cache_folder() / f"{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file:
        stored = np.load(file)
        return Features(stored["frames"], bool(stored["moving"]), tuple(stored["speech"].tolist()) or None)
    features = sensor.features(source.recording(row), settings)
    with suppress(OSError):  # a cache that is full or read-only costs time, and nothing else
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_file(path, durable=False) as draft:
            np.savez(draft, frames=features.frames, moving=features.moving, speech=features.speech or ())
    return features
