"""Face tracking: detect the largest face once, then follow it by cropping each picture around its last landmarks."""

from dataclasses import dataclass
from itertools import cycle
from typing import Self

import numpy as np

from mouthed.sensors.video import topology
from mouthed.sensors.video.face_models import face_models
from mouthed.sensors.video.regions import bounds, crop_feature_map, crop_picture, direction, region, to_picture

_DETECTOR_CELLS, _MESH_CELLS, _LIPS_CELLS = 128, 192, 16
_FEATURE_STRIDE = 4  # pixels of the mesh's input for each cell of its feature map
_MARGIN = 1.5  # how much larger than the face, or the lips, the networks expect their crops to be
_SEARCH_EVERY_S = 0.1
_SMALLEST_CROP_PX = 48
_SAME_FACE, _DRIFT_PER_S = 0.6, 0.15  # in `FaceBox.distance`: how far a lost face may be when it is found again


@dataclass(frozen=True)
class FaceBox:
    """The square around a face, in pixels."""

    x: float
    y: float
    side: float
    angle: float

    @classmethod
    def around(cls, landmarks: np.ndarray) -> Self:
        angle = direction(landmarks[topology.LEFT_EYE_CORNER], landmarks[topology.RIGHT_EYE_CORNER])
        x, y, width, height = bounds(landmarks, angle)
        return cls(x, y, _MARGIN * max(width, height), angle)

    def region(self, cells: int) -> np.ndarray:
        return region(self.x, self.y, self.side, self.side, self.angle, cells)

    def distance(self, other: Self) -> float:
        """How far apart two boxes are, in their own sides, plus how much their sizes differ."""
        return np.hypot(self.x - other.x, self.y - other.y) / self.side + 2 * abs(np.log(self.side / other.side))


class FaceTracker:
    """While its face is lost, it takes no other for it: only one of about its size, near where it was."""

    def __init__(self) -> None:
        self._models = face_models()
        self._box: FaceBox | None = None
        self._lost = True
        self._seen_s = self._searched_s = -np.inf
        self._turns = cycle((np.pi / 2, -np.pi / 2, np.pi))

    def follow(self, picture: np.ndarray, time_s: float) -> np.ndarray | None:
        """Return the landmarks [468, 3] in pixels of an RGB picture [H, W, 3], or None without the face."""
        landmarks = self._landmarks(picture, self._box) if self._box and not self._lost else None
        if landmarks is None and time_s - self._searched_s >= _SEARCH_EVERY_S - 1e-6:
            self._searched_s = time_s
            landmarks = self._search(picture, time_s)
        self._lost = landmarks is None
        if landmarks is not None:
            self._box, self._seen_s = FaceBox.around(landmarks), time_s
        return landmarks

    def _search(self, picture: np.ndarray, time_s: float) -> np.ndarray | None:
        """Look at the whole picture; then at its parts, for a distant face; then at it turned."""
        height, width = picture.shape[:2]
        side, reach = max(height, width), _SAME_FACE + _DRIFT_PER_S * (time_s - self._seen_s)
        whole = [FaceBox(width / 2, height / 2, side, 0.0)]
        parts = [FaceBox(x * width / 4, y * height / 4, side / 2, 0.0) for x in (1, 2, 3) for y in (1, 2, 3)]
        turned = [FaceBox(width / 2, height / 2, side, next(self._turns))]
        for windows in (whole, parts, turned):
            found = [box for window in windows for box in self._detect(picture, window)]
            faces = [face for box in found if (face := self._settled(picture, box)) is not None]
            if ours := [face for face in faces if not self._box or self._box.distance(FaceBox.around(face)) < reach]:
                return max(ours, key=lambda face: FaceBox.around(face).side)
        return None

    def _settled(self, picture: np.ndarray, box: FaceBox) -> np.ndarray | None:
        """A detector's box is rough, so the landmarks are found again within their own."""
        rough = self._landmarks(picture, box)
        return None if rough is None else self._landmarks(picture, FaceBox.around(rough))

    def _detect(self, picture: np.ndarray, window: FaceBox) -> list[FaceBox]:
        """Return BlazeFace's detections after non-maximum suppression."""
        within = window.region(_DETECTOR_CELLS)
        outputs = self._models.detector.run(None, {"picture": 2 * crop_picture(picture, within, _DETECTOR_CELLS) - 1})
        scored = []
        for [scores], [offsets] in zip(outputs[:2], outputs[2:], strict=True):
            stride = _DETECTOR_CELLS / scores.shape[1]
            for anchor, row, column in np.argwhere(scores > 0):
                centre, size, *eyes = offsets[16 * anchor : 16 * anchor + 8, row, column].reshape(4, 2)
                (x, y), *eyes = to_picture(within, np.array([centre, *eyes]) + stride * (np.array([column, row]) + 0.5))
                side = _MARGIN * float(size.max()) * window.side / _DETECTOR_CELLS
                scored.append((scores[anchor, row, column], FaceBox(x, y, side, direction(*eyes))))
        kept: list[FaceBox] = []
        for _, box in sorted(scored, key=lambda pair: -pair[0]):
            if all(np.hypot(box.x - other.x, box.y - other.y) > other.side / 3 for other in kept):
                kept.append(box)
        return kept

    def _landmarks(self, picture: np.ndarray, box: FaceBox) -> np.ndarray | None:
        if box.side < _SMALLEST_CROP_PX:
            return None
        within = box.region(_MESH_CELLS)
        mesh, feature_map, presence = self._models.mesh.run(
            None, {"picture": crop_picture(picture, within, _MESH_CELLS)}
        )
        if presence.item() < 0:
            return None
        mesh = mesh.reshape(topology.LANDMARKS, 3)
        mesh[topology.REFINED_LIPS, :2] = self._refined_lips(mesh, feature_map)
        mesh[:, :2] = to_picture(within, mesh[:, :2])
        mesh[:, 2] *= box.side / _MESH_CELLS
        return mesh

    def _refined_lips(self, mesh: np.ndarray, feature_map: np.ndarray) -> np.ndarray:
        angle = direction(mesh[topology.LEFT_MOUTH_CORNER], mesh[topology.RIGHT_MOUTH_CORNER])
        x, y, width, height = bounds(mesh[topology.REFINED_LIPS] / np.float32(_FEATURE_STRIDE), angle)
        within = region(x, y, _MARGIN * width, _MARGIN * height, angle, _LIPS_CELLS)
        [lips] = self._models.lips.run(None, {"feature_map": crop_feature_map(feature_map, within, _LIPS_CELLS)})
        return lips.reshape(-1, 2) @ within[:, :2].T + _FEATURE_STRIDE * within[:, 2]
