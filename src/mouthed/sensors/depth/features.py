"""The stage that needs a whole utterance: taking away the resting face, and judging whether anything moved."""

from functools import cache

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.base import EVERYTHING, Features, Settings
from mouthed.sensors.depth.tracker import MOUTH
from mouthed.sensors.depth.views import farthest_points, normals
from mouthed.sensors.frontend import seen_frames, strays

# Fixed, so that no statistic of anyone's recordings is stored. They bring both channels of speech to about 1.
_GAINS = np.array([0.7, 4.0], np.float32)[:, None, None]
_PAIRS = (np.eye(MOUTH.cells, dtype=np.float32) + np.eye(MOUTH.cells, k=1, dtype=np.float32)) / 2  # means of two cells
_POOLED_ROWS, _POOLED_COLUMNS = _GAINS * _PAIRS[4:16:2], _PAIRS[5:19:2].T.copy()  # of the lips
_LIP_ROWS, _LIP_COLUMNS = slice(3, 17), slice(9, 15)
_LEAST_SHAPE_CHANGE_MM = 3.0  # within 0.12 s; real sentences have 5.6 or more, and real phrases 3.3
_QUIET_RMS = 0.3  # a cell that moves less than this is mostly noise, and is not raised
CLOUD_UNIT_MM = 30.0

NO_FACE = (
    "no face found. Keep the nose and mouth in view, 0.15 to 1.5 m from the camera; "
    "check the units (--depth-scale; points are in metres, z away) and --intrinsics."
)


def utterance_features(maps: np.ndarray, settings: Settings) -> Features:
    """Turn the front end's maps [T, 2, H, W] into a network's input. Frames without a face count as resting.

    The setting `points` asks for clouds [T, points, 8]; without it the result is motion maps [T, 2, 18, 12].
    """
    seen = seen_frames(maps, NO_FACE)
    filled = maps if seen.all() else np.where(seen[:, None, None, None], maps, maps[seen].mean(0))
    if "points" in settings:
        frames = _clouds(filled, settings["points"])
    else:
        frames = filled if settings == EVERYTHING else motion_maps(filled)
    return Features(frames, is_moving(maps[seen]), closed=_is_closed(maps[seen]))


def motion_maps(maps: np.ndarray) -> np.ndarray:
    """Return the change from rest, smoothed and evened out: how far a cell moves tells of the face, not the word."""
    return (motion := smoothed_motion(maps, maps.mean(0))) / amplitude_of(motion)


def smoothed_motion(maps: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return _smoother(18, 0.7) @ ((maps - rest) * _GAINS) @ _smoother(12, 1.0).T


def amplitude_of(motion: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(motion).mean(0) + _QUIET_RMS**2)


@cache
def _smoother(cells: int, width: float) -> np.ndarray:
    """Return Gaussian weights that shrink one side of a map to `cells`."""
    centres = (np.arange(cells) + 0.5) * MOUTH.cells / cells - 0.5
    weights = np.exp(-0.5 * ((centres[:, None] - np.arange(MOUTH.cells)) / width) ** 2).round(3)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def pooled_lips(maps: np.ndarray) -> np.ndarray:
    """Return the lips in maps [..., 2, H, W] as vectors, in cells of twice the size."""
    return (_POOLED_ROWS @ maps @ _POOLED_COLUMNS).reshape(*maps.shape[:-3], -1)


def is_moving(maps: np.ndarray) -> bool:
    return len(maps) > 0 and strays(pooled_lips(maps))


def _is_closed(maps: np.ndarray) -> bool:
    """Lips that part or meet change the curvature of the face's profile. A face that only shifts does not."""
    profile = maps[:, 0, _LIP_ROWS, _LIP_COLUMNS].mean(2)
    curvature = profile[:, 4:] - 2 * profile[:, 2:-2] + profile[:, :-4]
    smoothed = (curvature[2:] + curvature[1:-1] + curvature[:-2]) / 3
    return bool(np.abs(smoothed[3:] - smoothed[:-3]).max(initial=0) < _LEAST_SHAPE_CHANGE_MM)


def _clouds(maps: np.ndarray, count: int) -> np.ndarray:
    """Return [T, count, 8]: position, normal, and the two channels of motion.

    The points are a farthest-point sample of the resting surface, and each is followed through time.
    """
    if not 16 <= count <= MOUTH.cells**2:
        raise MouthedError(f"a cloud cannot have {count} points. Choose 16 to {MOUTH.cells**2}.")
    x, y = (1000 * axis.ravel() for axis in np.meshgrid(*MOUTH.axes_m()))
    chosen = farthest_points(np.stack([x, y, maps[:, 0].mean(0).ravel()], 1), count)
    height, motion = maps[:, 0], (maps - maps.mean(0)) * _GAINS
    clouds = np.empty((len(motion), count, 8), np.float32)
    clouds[..., 0], clouds[..., 1] = x[chosen], y[chosen]
    clouds[..., 2] = height.reshape(len(motion), -1)[:, chosen]
    clouds[..., :3] /= CLOUD_UNIT_MM
    clouds[..., 3:6] = normals(height, 1000 * MOUTH.cell_m).reshape(len(motion), -1, 3)[:, chosen]
    clouds[..., 6:] = motion.reshape(len(motion), 2, -1)[..., chosen].transpose(0, 2, 1)
    return clouds
