"""Checking a recording's unit and intrinsics against the size of the face in it, and finding what is missing.

A few frames are searched for a face under each unit that cameras use, and under the intrinsics of a picture of the
frames' own size. A face scores the detector's log-odds, less a penalty if its head has an unnatural width. Heads and
hair vary, so units are told apart only if they differ about twofold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.depth.clips import Clip, DepthClip, PointClip
from mouthed.sensors.depth.face_detection import _look, find_face
from mouthed.sensors.depth.frontend import FrontEnd
from mouthed.sensors.depth.tracker import TrackedMouth
from mouthed.sensors.depth.views import DepthView, PointView
from mouthed.sensors.frames import frame_at

_UNITS_M = (1e-3, 5e-4, 2.5e-4, 1e-4, 1.0, 0.5, 0.25, 0.1, 1e-2)  # 0.25 is metres that took 0.25 mm for 1 mm
_POINT_UNITS_M = (1.0, 1e-3, 1e-2)
_MAX_FACE_WIDTH = 2.5  # points that spread farther may be a room in metres, or a face in another unit
_FRAMES, _TRIED_FRAMES = 3, 9
_CERTAIN, _NATURAL, _PLAUSIBLE = 8.7, 8.0, 6.0  # the detector gives at most 9
_TO_REPLACE, _TO_REFUSE = 0.2, 0.7  # by how much another calibration must beat one that is assumed, or stated
_HEAD_WIDTHS_M, _PENALTY = (0.115, 0.21), 6.0  # with hair; for each factor of e outside them
_HEAD_DEPTH_M, _CELL_M, _CELLS = 0.12, 0.006, 40


@dataclass(frozen=True)
class _Calibration:
    unit_m: float
    shrink: float  # of the intrinsics

    def intrinsics(self, stated: np.ndarray) -> np.ndarray:
        return stated * [[self.shrink], [self.shrink], [1]]


class CheckingFrontEnd(FrontEnd):
    """For one whole recording, whose calibration it checks when it first finds a face, or has found none."""

    def __init__(self, clip: Clip) -> None:
        super().__init__()
        self._unchecked = clip if isinstance(clip, DepthClip) else None

    def found(self, time_s: float, mouth: TrackedMouth) -> None:
        self._check((time_s, mouth.pose))

    def flush(self) -> np.ndarray:
        self._check(None)
        return super().flush()

    def _check(self, seen: tuple[float, np.ndarray] | None) -> None:
        clip, self._unchecked = self._unchecked, None
        if clip is not None:
            check_calibration(clip, seen)


def calibrated(clip: DepthClip, find_unit: bool) -> DepthClip | None:
    """Return the clip under the unit and intrinsics that its face calls for, or None if no unit can be found.

    The intrinsics of a picture of another size, as colour's often are, are scaled to the frames if both have one shape.
    """
    across, down = _picture_ratios(clip)
    other_size = min(across, down) > 1.25 or 0 < min(across, down) <= max(across, down) < 0.8
    if not other_size and (not find_unit or _score(_view(clip, 0)) >= _CERTAIN):
        return clip
    units_m, shrinks = _UNITS_M if find_unit else [clip.depth_scale], (1, 2 / (across + down)) if other_size else (1,)
    stated, same_shape = _Calibration(clip.depth_scale, 1), abs(across - down) < 0.05 * across
    scores = _scores(clip, [stated, *(_Calibration(*each) for each in product(units_m, shrinks))])

    def merit(each: _Calibration) -> float:
        """A crop seldom has its principal point just where a picture of the same shape would."""
        for_intrinsics = 0 if each.shrink == 1 else _TO_REPLACE if same_shape else -_TO_REFUSE
        return scores[each] + for_intrinsics + _TO_REPLACE * (each.unit_m == stated.unit_m)

    if scores[best := max(scores, key=merit)] < _PLAUSIBLE:
        return None if find_unit else clip
    if best.shrink != 1 and not same_shape:
        raise MouthedError(_other_picture(clip))
    return replace(clip, depth_scale=best.unit_m, intrinsics=best.intrinsics(clip.intrinsics))


def check_calibration(clip: DepthClip, seen: tuple[float, np.ndarray] | None) -> None:
    """Raise if the face has its natural size under another unit. `seen` is the time and pose of any that was found."""
    if seen and _score(_view(clip, int(np.searchsorted(clip.clock_s, seen[0]))), seen[1]) >= _NATURAL:
        return
    stated, (across, down) = _Calibration(clip.depth_scale, 1), _picture_ratios(clip)
    units_m = [unit_m for unit_m in _UNITS_M if not 2 / 3 < unit_m / clip.depth_scale < 3 / 2]
    shrunk = [_Calibration(clip.depth_scale, 2 / (across + down))] if min(across, down) > 1.25 else []
    scores = _scores(clip, [stated, *shrunk, *(_Calibration(unit_m, 1) for unit_m in units_m)])
    to_beat = max(scores[stated], _PLAUSIBLE) + _TO_REFUSE
    if shrunk and scores[shrunk[0]] > to_beat:
        raise NoSignalError(_other_picture(clip))
    if scores[best := max(scores, key=scores.__getitem__)] > to_beat:
        raise NoSignalError(
            f"with a unit of {clip.depth_scale:g} m, its face is {clip.depth_scale / best.unit_m:g} times the natural "
            f"size. Correct its depth_scale, or pass --depth-scale {best.unit_m:g}. Else check the intrinsics."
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
        row = [_score(DepthView(frame, each.unit_m, each.intrinsics(stated))) for each in calibrations]
        rows += [row] if any(row) else []
        if len(rows) == _FRAMES:
            break
    return dict(zip(calibrations, np.median(rows or [[0] * len(calibrations)], 0).tolist(), strict=True))


def _score(view: DepthView, pose: np.ndarray | None = None) -> float:
    if (pose := find_face(view) if pose is None else pose) is None:
        return 0.0
    if (log_odds := _look(view, [pose], "fine")[0][0]) >= _CERTAIN:
        return log_odds
    least_m, most_m = _head_width_m(view, pose[:3, 3])
    unnatural = max(np.log(_HEAD_WIDTHS_M[0] / most_m), np.log(least_m / _HEAD_WIDTHS_M[1]), 0)
    return max(log_odds, _look(view, [pose], "gaping")[0][0]) - _PENALTY * unnatural


def _head_width_m(view: DepthView, mouth_m: np.ndarray) -> list[float]:
    """Return the diameter of the largest circle that covers the mouth and lies within the head's outline.

    There are two, for a head that the frame cuts off: as if it ended there, and as if it went on.
    """
    from scipy import ndimage

    offsets_m, (height, width) = _CELL_M * np.arange(-_CELLS, _CELLS + 1), view.image.shape
    rays = (mouth_m[:2, None] + offsets_m) / mouth_m[2]
    columns, rows = np.rint(view.intrinsics[:2, :2] @ rays + view.intrinsics[:2, 2:]).astype(int)
    outside = ((rows < 0) | (rows >= height))[:, None] | (columns < 0) | (columns >= width)
    depth_m = view.image[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))] * view.depth_scale
    head = ndimage.binary_fill_holes((depth_m > 0) & (np.abs(depth_m - mouth_m[2]) < _HEAD_DEPTH_M) & ~outside)
    radii_m = (_CELL_M * ndimage.distance_transform_edt(np.pad(each, 1))[1:-1, 1:-1] for each in (head, head | outside))
    return [2 * each[each >= np.hypot(offsets_m, offsets_m[:, None])].max(initial=_CELL_M) for each in radii_m]


def _view(clip: DepthClip, index: int) -> DepthView:
    return DepthView(frame_at(clip.depth, index), clip.depth_scale, clip.intrinsics_at(index))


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
