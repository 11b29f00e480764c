"""Writing a corpus of simulated people, with its manifests."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.core.files import new_folder
from mouthed.core.progress import ProgressCallback
from mouthed.core.provenance import UNKNOWN
from mouthed.data.loading import Source
from mouthed.data.manifest import Row, write_manifest
from mouthed.data.provenance import most_sensitive, namings, write_derivation
from mouthed.sensors.base import Hints, Manifests, Sensor
from mouthed.sensors.simulation import RecordedMotion, SimulationConfig

_MAX_MOTION_S = 120


@dataclass(frozen=True)
class _RowMotion(RecordedMotion):
    row: Row


def simulate_corpus(sensor: Sensor, folder: Path, config: SimulationConfig, progress: ProgressCallback) -> Path:
    """Return manifest.csv, which is written last, so that a folder which has one is whole."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    new_folder(folder)
    try:
        manifests = sensor.simulate(folder, config, progress)
    except Exception:
        with suppress(OSError):  # options that are refused leave nothing behind; recordings that were written stay
            for each in made:
                each.rmdir()
        raise
    if followed := [motion.row for motion in config.options.get("motion", ())]:
        manifests = _derived_from(followed, folder, manifests)
    for name, rows in manifests.items():
        write_manifest(folder / name, rows)
    return folder / "manifest.csv"


def _derived_from(followed: Sequence[Row], folder: Path, manifests: Manifests) -> Manifests:
    """Real people's motion stays theirs, whatever renders it. A recording may hold several: the strictest counts."""
    files, [naming, *others] = {cells["path"] for rows in manifests.values() for cells in rows}, set(namings(followed))
    write_derivation(folder, "simulate", followed, files, UNKNOWN if others else naming)
    source = {"source": most_sensitive(followed)}
    return {name: [cells | source for cells in rows] for name, rows in manifests.items()}


def recorded_motion(rows: Sequence[Row]) -> list[RecordedMotion]:
    return [_RowMotion(row.text, row.speaker, partial(_tracks, row), row) for row in rows]


def _tracks(row: Row) -> tuple[np.ndarray, float]:
    """A point that is missing in some frames moves through them in a straight line."""
    from mouthed.sensors.depth.clips import PointClip

    with about(row.path):
        clip = Source.of(row, Hints()).recording(row)
        if not isinstance(clip, PointClip) or clip.seconds > _MAX_MOTION_S:
            raise MouthedError(
                f"--motion takes point clips of at most {_MAX_MOTION_S} s, with their points in one order."
            )
        tracks = np.array(list(clip.points), np.float32).transpose(1, 0, 2)
        seen, frames = np.isfinite(tracks.sum(2)), np.arange(tracks.shape[1])
        filled = [
            [np.interp(frames, frames[known], axis) for axis in track[known].T]
            for track, known in zip(tracks, seen, strict=True)
            if known.sum() >= 2
        ]
        if not filled:
            raise MouthedError("has no point that is seen twice. Remove it from the manifest.")
        return np.array(filled, np.float32).transpose(2, 0, 1), clip.fps
