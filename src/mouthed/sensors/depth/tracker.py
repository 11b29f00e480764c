"""Following a face from frame to frame, and reading the mouth's surface with the head's motion undone."""

from dataclasses import dataclass

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.sensors.depth.face_detection import find_face, is_face
from mouthed.sensors.depth.geometry import Grid, blur, front_surface, splat, undo
from mouthed.sensors.depth.icp import align_to_landmarks, align_to_surface
from mouthed.sensors.depth.views import View

MOUTH = Grid(24, 0.003, 0.009, -0.035, 0.05)
_FACE = Grid(36, 0.003, -0.04, -0.05, 0.05)
_MOUTH_SPACING_M, _FACE_SPACING_M = 0.0018, 0.005
_REACH_M = 0.014  # what is farther than this from the face as first seen is a hand, the neck or the throat
_MIN_FIT = 0.6
_MIN_VISIBLE = 0.55
_SEARCH_EVERY_S = 0.1
_FORGET_AFTER_S = 2.0
_CONFIRM_AFTER_S = (0.3, 0.6, 0.9)  # a new face must pass the verifier again at one of these times


@dataclass(frozen=True)
class TrackedMouth:
    pose: np.ndarray  # [4, 4]
    maps: np.ndarray  # [2, cells, cells]: the height in millimetres, and how much surface was seen, from 0 to 1


class Tracker:
    """Finds the face once, then aligns each frame to it. It searches again whenever that fails."""

    def __init__(self) -> None:
        self._reference: _Reference | None = None
        self._pose = np.eye(4)
        self._seen_s = self._searched_s = -np.inf
        self._confirm_s: list[float] = []

    def follow(self, view: View, time_s: float) -> TrackedMouth | None:
        """Return the mouth in this frame, or None when the face is lost or the mouth is covered."""
        mouth = self._reference.register(view, self._pose) if self._reference else None
        if mouth is None and time_s - self._searched_s >= _SEARCH_EVERY_S - 1e-6:
            self._searched_s = time_s
            mouth = self._search(view, time_s)
        if mouth is not None and self._confirm_s and time_s >= self._confirm_s[0] - 1e-6:
            mouth = self._confirmed(view, mouth)
        if mouth is not None:
            self._pose, self._seen_s = mouth.pose, time_s
        return mouth

    def _search(self, view: View, time_s: float) -> TrackedMouth | None:
        pose = find_face(view)
        if pose is None:
            return None
        mouth = self._reference.register(view, pose) if self._reference else None
        if mouth is None and time_s - self._seen_s > _FORGET_AFTER_S:
            reference = _Reference(view, pose)
            mouth = reference.register(view, pose)
            if mouth:
                self._reference, self._confirm_s = reference, [time_s + delay_s for delay_s in _CONFIRM_AFTER_S]
        return mouth

    def _confirmed(self, view: View, mouth: TrackedMouth) -> TrackedMouth | None:
        """Of the many frames of a room, one may pass for a face. It would then be followed as a real one is."""
        if is_face(view, mouth.pose):
            self._confirm_s = []
        elif not (later := self._confirm_s[1:]):
            self._reference, self._seen_s = None, -np.inf
            return None
        else:
            self._confirm_s = later
        return mouth


class _Reference:
    """A face as it was first seen."""

    def __init__(self, view: View, pose: np.ndarray) -> None:
        self._sparse = view.sparse
        points, _ = view.gather(pose, _FACE, _MOUTH_SPACING_M)
        height, weight = front_surface(points, _FACE)
        height = blur(height, 1)
        slope_y, slope_x = np.gradient(height, _FACE.cell_m)
        x, y = _FACE.axes_m()
        seen = (blur(np.minimum(weight * 4, 1), 2) > 0.8) & (np.hypot(slope_x, slope_y) < 2)
        self._surface = np.stack([height, slope_x, slope_y, _rigidity(x, y[:, None]) * seen], -1).astype(np.float32)
        self._landmarks, self._trust = points, _rigidity(points[:, 0], points[:, 1])

        points, _ = view.gather(pose, MOUTH, _MOUTH_SPACING_M)
        self._mouth = blur(front_surface(points, MOUTH)[0], 2)
        self._visible = 0.0

    def register(self, view: View, guess: np.ndarray) -> TrackedMouth | None:
        points, _ = view.gather(guess, _FACE, _FACE_SPACING_M)
        if self._sparse:
            motion, fit = align_to_landmarks(points, self._landmarks, self._trust)
        else:
            motion, fit = align_to_surface(points, self._surface, _FACE)
        if not fit >= _MIN_FIT:
            return None
        pose = undo(guess, motion)
        points, spacing_m = view.gather(pose, MOUTH, _MOUTH_SPACING_M)
        maps, visible = _mouth_maps(points, spacing_m, self._mouth, self._sparse)
        self._visible = self._visible or visible
        return TrackedMouth(pose, maps) if visible > max(_MIN_VISIBLE * self._visible, 0.03) else None


def _rigidity(x_m: np.ndarray, y_m: np.ndarray) -> np.ndarray:
    """How little speech moves each part of a face: 1 from the nose up, a trace on the upper lip, 0 below.

    The trace is what aligns a cloud that has been cut down to the mouth.
    """
    return np.interp(y_m - 0.25 * np.abs(x_m), (-0.030, -0.016, -0.010, -0.002), (1, 0.3, 0.05, 0))


def _mouth_maps(points: np.ndarray, spacing_m: float, first: np.ndarray, sparse: bool) -> tuple[np.ndarray, float]:
    """Return a `TrackedMouth`'s maps, and the mean of the second. A cell without points keeps its `first` height."""
    sums, maps = splat(points, MOUTH, first, _REACH_M), np.empty((2, MOUTH.cells, MOUTH.cells), np.float32)
    if sparse or spacing_m > MOUTH.cell_m:
        sums[:] = blur(sums, 1)
    # A surface saturates, so that its slope to the camera does not show. Landmarks do not: their crowding is the shape.
    full = 0.4 if sparse else 0.7 * (MOUTH.cell_m / spacing_m) ** 2
    return maps, _normalize(sums, first, full, (0.04 if sparse else 0.1) * full, np.inf if sparse else 1.0, maps)


@kernel(fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")
def _normalize(sums: np.ndarray, first: np.ndarray, full: float, prior: float, most: float, maps: np.ndarray) -> float:
    """Turn the sums of z and of weight into heights and shares of the `full` weight. Return the mean share."""
    visible = 0.0
    for row in range(MOUTH.cells):
        for column in range(MOUTH.cells):
            weight = sums[1, row, column]
            maps[0, row, column] = 1000 * (sums[0, row, column] + prior * first[row, column]) / (weight + prior)
            maps[1, row, column] = weight / full if weight / full < most else most
            visible += maps[1, row, column]
    return visible / (MOUTH.cells * MOUTH.cells)
