"""The streaming front end: pictures or landmarks in, evenly spaced frames of the aligned mouth out.

A picture is dropped as soon as its landmarks have been found.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from mouthed.sensors.frames import with_rates
from mouthed.sensors.frontend import FrameFrontEnd
from mouthed.sensors.video.canonical import aligned, canonical_face
from mouthed.sensors.video.clips import LandmarkClip, VideoClip
from mouthed.sensors.video.formats import VideoFile
from mouthed.sensors.video.topology import APPEARANCE_VALUES, LANDMARKS, MOUTH, RIGID

if TYPE_CHECKING:
    from mouthed.sensors.video.tracker import FaceTracker

type Clip = VideoFile | VideoClip | LandmarkClip

_NO_APPEARANCE = np.zeros(APPEARANCE_VALUES, np.float32)
_MOUTH = np.array(MOUTH)


@dataclass(frozen=True)
class Face:
    """What is kept of one picture."""

    time_s: float
    landmarks: np.ndarray | None  # [468, 3] in pixels, or None while the face is lost
    appearance: np.ndarray
    width: float  # of the picture
    height: float


class Landmarker:
    """Gives the faces of consecutive chunks. The tracker and its models are loaded only if there are pictures."""

    @cached_property
    def _tracker(self) -> FaceTracker:
        from mouthed.sensors.video.tracker import FaceTracker

        return FaceTracker()

    def prepare(self) -> None:
        """Load the models and compile the kernels now, and not at the first picture."""
        from mouthed.sensors.video.tracker import FaceTracker

        FaceTracker().follow(np.zeros((64, 64, 3), np.uint8), 0.0)

    def faces(self, chunk: Clip, start_s: float = 0.0) -> Iterator[Face]:
        if not isinstance(chunk, LandmarkClip):
            return self.track((start_s + time_s, picture) for time_s, picture in chunk.pictures())
        appearances = repeat(_NO_APPEARANCE) if chunk.appearance is None else np.nan_to_num(chunk.appearance)
        each = zip((start_s + chunk.clock_s).tolist(), chunk.pixels(), appearances, strict=False)
        return (Face(time_s, pixels, appearance, chunk.width, chunk.height) for time_s, pixels, appearance in each)

    def track(self, pictures: Iterable[tuple[float, np.ndarray]]) -> Iterator[Face]:
        from mouthed.sensors.video.appearance import describe_mouth

        for time_s, picture in pictures:
            landmarks = self._tracker.follow(picture, time_s)
            appearance = _NO_APPEARANCE if landmarks is None else describe_mouth(picture, landmarks)
            yield Face(time_s, landmarks, appearance, picture.shape[1], picture.shape[0])


def as_chunks(faces: Iterable[Face]) -> Iterator[LandmarkClip]:
    """Yield a clip of one frame for each face but the last."""
    for face, fps in with_rates((face.time_s, face) for face in faces):
        pixels = np.full((LANDMARKS, 3), np.nan) if face.landmarks is None else face.landmarks
        shares = pixels / (face.width, face.height, face.width)
        yield LandmarkClip(shares[None], face.width, face.height, fps, appearance=face.appearance[None])


class FrontEnd(FrameFrontEnd):
    """A frame holds the mouth's landmarks on the canonical face, in millimetres, and then its appearance."""

    shape = (3 * len(MOUTH) + APPEARANCE_VALUES,)

    def __init__(self) -> None:
        super().__init__()
        self._landmarker, self._template = Landmarker(), canonical_face().rest[RIGID]

    def measure(self, chunk: Clip, start_s: float) -> Iterator[tuple[float, np.ndarray | None]]:
        for face in self._landmarker.faces(chunk, start_s):
            points = None if face.landmarks is None else aligned(face.landmarks, self._template)
            self.tracked(face, points)
            yield face.time_s, None if points is None else np.concatenate([points[_MOUTH].ravel(), face.appearance])

    def tracked(self, face: Face, points: np.ndarray | None) -> None:
        """Called for each frame, with the aligned landmarks if it shows a face."""
