"""Checking a recording's unit and intrinsics against the size of the face in it, and finding what is missing.

The face detector is surest of a face of natural size. So it is shown a few frames under each unit that cameras use,
and under the intrinsics of a picture of the frames' own size. Units are told apart only if they differ about twofold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.depth.clips import DepthClip, PointClip
from mouthed.sensors.depth.face_detection import _look, find_face
from mouthed.sensors.depth.views import DepthView, PointView, View
from mouthed.sensors.frames import frame_at

_UNITS_M = (1e-3, 5e-4, 2.5e-4, 1e-4, 1.0, 0.5, 0.25, 0.1, 1e-2)  # 0.25 is metres that took 0.25 mm for 1 mm
_POINT_UNITS_M = (1.0, 1e-3, 1e-2)
_MAX_FACE_WIDTH = 2.5  # points that spread farther may be a room in metres, or a face in another unit
_FRAMES, _TRIED_FRAMES = 3, 9
# The detector's log-odds, which are about 8.8 for a face at its true size, and at most 7.7 for one at twice that.
_NATURAL, _PLAUSIBLE, _MARGIN = 8.5, 8.0, 0.2


@dataclass(frozen=True)
class _Calibration:
    unit_m: float
    shrink: float  # of the intrinsics

    def intrinsics(self, stated: np.ndarray) -> np.ndarray:
        return stated * [[self.shrink], [self.shrink], [1]]


def calibrated(clip: DepthClip, find_unit: bool) -> DepthClip | None:
    """Return the clip under the unit and intrinsics that its face calls for, or None if none shows a face.

    The intrinsics of a picture of another size, as colour's often are, are scaled to the frames if both have one shape.
    """
    across, down = _picture_ratios(clip)
    other_size = min(across, down) > 1.25 or 0 < min(across, down) <= max(across, down) < 0.8
    if not find_unit and not other_size:
        return clip
    stated, shrinks = _Calibration(clip.depth_scale, 1), (1, 2 / (across + down)) if other_size else (1,)
    if not other_size and _score(next(clip.views()), None) >= _NATURAL:
        return clip
    others = [_Calibration(*each) for each in product(_UNITS_M if find_unit else [clip.depth_scale], shrinks)]
    scores = _scores(clip, [stated, *others])
    best, same_shape = max(scores, key=scores.__getitem__), abs(across - down) < 0.1 * across
    if scores[best] < _PLAUSIBLE or scores[best] <= scores[stated] + (
        0 if best.shrink != 1 and same_shape else _MARGIN
    ):
        return clip if scores[stated] or not find_unit else None
    if best.shrink != 1 and not same_shape:
        raise MouthedError(_other_picture(clip))
    return replace(clip, depth_scale=best.unit_m, intrinsics=best.intrinsics(clip.intrinsics))


def check_calibration(clip: DepthClip, seen: tuple[float, np.ndarray] | None) -> None:
    """Raise if the face has its natural size under another unit. `seen` is the time and pose of any that was found."""
    if seen and _score(next(clip.cut(seen[0], None).views()), seen[1]) >= _NATURAL:
        return
    stated, (across, down) = _Calibration(clip.depth_scale, 1), _picture_ratios(clip)
    units_m = [unit_m for unit_m in _UNITS_M if not 2 / 3 < unit_m / clip.depth_scale < 3 / 2]
    shrunk = [_Calibration(clip.depth_scale, 2 / (across + down))] if min(across, down) > 1.25 else []
    scores = _scores(clip, [stated, *shrunk, *(_Calibration(unit_m, 1) for unit_m in units_m)])
    better = [each for each, score in scores.items() if score >= max(_PLAUSIBLE, scores[stated] + _MARGIN)]
    if shrunk and shrunk[0] in better:
        raise NoSignalError(_other_picture(clip))
    if better:
        unit_m = max(better, key=scores.__getitem__).unit_m
        raise NoSignalError(
            f"with a unit of {clip.depth_scale:g} m, its face is {clip.depth_scale / unit_m:.2g} times the natural "
            f"size. Correct its depth_scale, or pass --depth-scale {unit_m:g}. If that is right, check the intrinsics."
        )


def in_metres(clip: PointClip) -> PointClip:
    """Return points that were saved in millimetres or centimetres, as the size of their face shows, in metres."""
    for index in _spread(len(clip.points), _TRIED_FRAMES):
        points = PointView(frame_at(clip.points, index)).points
        if len(points) and np.ptp(points[:, 0]) < _MAX_FACE_WIDTH:
            break
        for unit_m in _POINT_UNITS_M if len(points) else ():
            if find_face(PointView(points * unit_m)) is not None:
                return clip if unit_m == 1 else clip.scaled(unit_m)
    return clip


def _scores(clip: DepthClip, calibrations: Sequence[_Calibration]) -> dict[_Calibration, float]:
    """Return the median score of each, over the first few frames in which any of them shows a face."""
    calibrations, rows = list(dict.fromkeys(calibrations)), []
    for index in _spread(len(clip.depth), _TRIED_FRAMES):
        frame, stated = frame_at(clip.depth, index), clip.intrinsics_at(index)
        row = [_score(DepthView(frame, each.unit_m, each.intrinsics(stated)), None) for each in calibrations]
        rows += [row] if any(row) else []
        if len(rows) == _FRAMES:
            break
    return dict(zip(calibrations, np.median(rows or [[0] * len(calibrations)], 0).tolist(), strict=True))


def _score(view: View, pose: np.ndarray | None) -> float:
    if (pose := find_face(view) if pose is None else pose) is None:
        return 0.0
    score = _look(view, [pose], "fine")[0][0]
    return score if score >= _NATURAL else max(score, _look(view, [pose], "gaping")[0][0])


def _spread(count: int, most: int) -> list[int]:
    return np.unique(np.linspace(0, count - 1, most).astype(int)).tolist()


def _picture_ratios(clip: DepthClip) -> tuple[float, float]:
    """Return the size of a picture with the principal point at its centre, over that of the frames: across and down."""
    (height, width), (cx, cy) = np.shape(frame_at(clip.depth, 0)), clip.intrinsics_at(0)[:2, 2]
    return 2 * cx / max(width - 1, 1), 2 * cy / max(height - 1, 1)


def _other_picture(clip: DepthClip) -> str:
    (height, width), (cx, cy) = np.shape(frame_at(clip.depth, 0)), clip.intrinsics_at(0)[:2, 2]
    return (
        f"its intrinsics are those of a picture of about {2 * cx:.0f} x {2 * cy:.0f}, perhaps the colour camera's, "
        f"and its frames are {width} x {height}. Give the depth camera's, or pass --intrinsics."
    )
