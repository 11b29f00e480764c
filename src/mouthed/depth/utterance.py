"""The stage that needs a whole utterance: taking away the resting face, and judging whether anything moved."""

import numpy as np

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.core.sensor import Features, Settings
from mouthed.depth.cloud import farthest_points, normals
from mouthed.depth.tracker import MOUTH

# Fixed, so that no statistic of anyone's recordings is stored. They bring both channels of speech to about 1.
_GAINS = np.array([0.7, 4.0], np.float32)[:, None, None]
_LIPS = np.s_[..., 4:16, 5:19]
_STILL_RMS = 0.5
_WINDOW_FRAMES = 5
_CLOUD_UNIT_MM = 30.0

NO_FACE = (
    "no face found. Keep the nose and mouth in view, 0.15 to 1.5 m from the camera; "
    "check the units (--depth-scale; points are in metres, z away) and --intrinsics."
)


def utterance_features(maps: np.ndarray, settings: Settings) -> Features:
    """Turn the front end's maps [T, 2, H, W] into a network's input. Frames without a face count as resting.

    The setting `points` asks for clouds [T, points, 8]; without it the result is motion maps [T, 2, H, W].
    """
    seen = ~np.isnan(maps[:, 0, 0, 0])
    if not seen.any():
        raise NoSignalError(NO_FACE)
    if seen.mean() < 0.25:
        raise NoSignalError(
            f"the mouth is in view for only {seen.mean():.0%} of the time. Cut that part out to read it."
        )
    resting = maps.mean(0) if seen.all() else maps[seen].mean(0)
    motion = (maps - resting) * _GAINS
    motion[~seen] = 0
    frames = _clouds(resting, motion, settings["points"]) if "points" in settings else _evened(motion, settings)
    return Features(frames, _is_moving(motion[_LIPS][seen]))


def _smoother(cells: int, width: float) -> np.ndarray:
    centres = (np.arange(cells) + 0.5) * MOUTH.cells / cells - 0.5
    weights = np.exp(-0.5 * ((centres[:, None] - np.arange(MOUTH.cells)) / width) ** 2)
    weights[weights < 1e-3] = 0
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _evened(motion: np.ndarray, s: Settings) -> np.ndarray:
    smooth = (
        _smoother(s.get("r", 18), s.get("wy", 70) / 100) @ motion @ _smoother(s.get("c", 12), s.get("wx", 100) / 100).T
    )
    return smooth / (np.square(smooth).mean(0) + 0.3**2) ** (s.get("p", 50) / 100)


def _is_moving(lips: np.ndarray) -> bool:
    """Say whether the lips stray from rest, over any fifth of a second, by more than noise would explain."""
    if len(lips) < 3:
        return False
    rows = lips[..., ::2, :] + lips[..., 1::2, :]
    pooled = (rows[..., ::2] + rows[..., 1::2]).reshape(len(lips), -1) / 4
    window = min(_WINDOW_FRAMES, len(lips))
    peak = np.convolve((pooled**2).mean(1), np.ones(window) / window, "valid").max()
    changes = np.sort((np.diff(pooled, axis=0) ** 2).mean(1))
    return bool(peak > _STILL_RMS**2 + 1.5 * changes[len(changes) // 5])


def _clouds(resting: np.ndarray, motion: np.ndarray, count: int) -> np.ndarray:
    """Return [T, count, 8]: position, normal, and the two channels of motion.

    The points are a farthest-point sample of the resting surface, and each is followed through time.
    """
    if not 16 <= count <= MOUTH.cells**2:
        raise MouthedError(f"a cloud cannot have {count} points. Choose 16 to {MOUTH.cells**2}.")
    x, y = (1000 * axis.ravel() for axis in np.meshgrid(*MOUTH.axes_m()))
    chosen = farthest_points(np.stack([x, y, resting[0].ravel()], 1), count)
    height = resting[0] + motion[:, 0] / _GAINS[0]
    clouds = np.empty((len(motion), count, 8), np.float32)
    clouds[..., 0], clouds[..., 1] = x[chosen], y[chosen]
    clouds[..., 2] = height.reshape(len(motion), -1)[:, chosen]
    clouds[..., :3] /= _CLOUD_UNIT_MM
    clouds[..., 3:6] = normals(height, 1000 * MOUTH.cell_m).reshape(len(motion), -1, 3)[:, chosen]
    clouds[..., 6:] = motion.reshape(len(motion), 2, -1)[..., chosen].transpose(0, 2, 1)
    return clouds
