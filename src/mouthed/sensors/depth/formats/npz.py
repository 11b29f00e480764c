"""Depth clips and point clips in NumPy's .npz, and Watch Your Mouth's clouds."""

from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file
from mouthed.sensors.arrays import StoredArray, open_archive
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.calibration import in_metres
from mouthed.sensors.depth.clips import Clip, DepthClip, PointClip
from mouthed.sensors.depth.formats.common import Metadata, as_matrix
from mouthed.sensors.depth.formats.frame_times import in_seconds
from mouthed.sensors.frames import LazyFrames

_CLOUD_COLUMNS, _CLOUD_FPS = 6, 30.0  # position and normal; TrueDepth's rate
_MOUTH_RADIUS_M = 0.04


def read_npz(path: Path, hints: Hints) -> Clip:
    with parsing(".npz file"):
        archive = open_archive(path)
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        small = {
            name: StoredArray.within(archive, name).whole()
            for name in {"intrinsics", "depth_scale", "fps", "times_s", "timestamps"}.intersection(names)
        }
        metadata = Metadata(
            intrinsics=as_matrix(small["intrinsics"]) if "intrinsics" in small else None,
            times_s=small.get("times_s", _timestamps(small)),
            **{name: float(small[name].item()) for name in small.keys() & {"depth_scale", "fps"}},
        )
        if "depth" in names:
            return metadata.clip(StoredArray.within(archive, "depth").frames(), hints)
        if "points" in names:
            return metadata.points(StoredArray.within(archive, "points").frames(), hints)
        if names and not small and StoredArray.within(archive, names[0]).shape[1:] == (_CLOUD_COLUMNS,):
            return _clouds(archive, names, hints)
    raise MouthedError(f"has no array named 'depth' or 'points' (it has {sorted(names)[:8]}). Rename the frames.")


def _timestamps(arrays: dict[str, np.ndarray]) -> np.ndarray | None:
    """Other programs' times, in whatever unit."""
    clock = arrays.get("timestamps", np.empty(0)).ravel()
    return in_seconds(clock.astype(float), float(arrays["fps"].item()) if "fps" in arrays else None)


def _clouds(archive: ZipFile, names: list[str], hints: Hints) -> PointClip:
    """An array [N, 6] for each frame, in the order in which they were stored."""

    def positions(index: int) -> np.ndarray:
        with about(f"frame {index}"), parsing("point cloud"):
            return StoredArray.within(archive, names[index]).frame()[:, :3]

    unit_m = hints.depth_scale or (_MOUTH_RADIUS_M if _fills_unit_ball(positions(0)) else 1.0)
    return in_metres(PointClip(LazyFrames(positions, range(len(names))), hints.fps or _CLOUD_FPS).scaled(unit_m))


def _fills_unit_ball(points: np.ndarray) -> bool:
    """Clouds that were made ready for a point network have lost their size, so they get that of a usual mouth."""
    points = points[np.isfinite(points).all(1)]
    return bool(len(points) and np.abs(points.mean(0)).max() < 0.1 and 0.5 < np.linalg.norm(points, axis=1).max() < 1.5)


def write_npz(path: Path, clip: Clip, *, compress: bool = False, durable: bool = False) -> None:
    """Save a clip. Sensor noise hardly compresses, and trying doubles the time."""
    arrays: dict[str, Any] = {} if np.allclose(np.diff(clip.clock_s), 1 / clip.fps) else {"times_s": clip.clock_s}
    if isinstance(clip, DepthClip):
        arrays |= {"depth": np.array(list(clip.depth)), "depth_scale": clip.depth_scale, "intrinsics": clip.intrinsics}
    else:
        frames = list(clip.points)
        arrays["points"] = np.full((len(frames), max(map(len, frames)), 3), np.nan, np.float32)
        for padded, points in zip(arrays["points"], frames, strict=True):
            padded[: len(points)] = points
    with atomic_file(path, durable=durable) as file:
        (np.savez_compressed if compress else np.savez)(file, fps=clip.fps, **arrays)
