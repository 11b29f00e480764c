"""What `check` says about a video, and draws of it. The plot shows landmarks, and never a picture."""

from array import array
from typing import TYPE_CHECKING, Any

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.sensors.base import RATE_HZ, Inspection
from mouthed.sensors.frames import time_gaps
from mouthed.sensors.frontend import MAX_BRIDGE_S, seen_frames, strays
from mouthed.sensors.video import topology
from mouthed.sensors.video.clips import LandmarkClip
from mouthed.sensors.video.features import NO_FACE, SPEECH_MM, lip_measures_mm
from mouthed.sensors.video.frontend import Clip, Face, FrontEnd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NARROWEST_MOUTH_PX = 24
_WIDEST_TURN_DEG = 35


class _TracingFrontEnd(FrontEnd):
    """Keeps a few numbers for each frame, so that an hour of video fits."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.first: Face | None = None
        self._found = array("f")

    def tracked(self, face: Face, points: np.ndarray | None) -> None:
        self.count += 1
        if points is not None and (pixels := face.landmarks) is not None:
            self.first = self.first or face
            left, right = pixels[topology.LEFT_MOUTH_CORNER], pixels[topology.RIGHT_MOUTH_CORNER]
            across = pixels[topology.RIGHT_EYE_CORNER] - pixels[topology.LEFT_EYE_CORNER]
            turn_deg = np.degrees(np.arctan2(abs(across[2]), np.hypot(*across[:2])))
            self._found.extend((face.time_s, *(left + right)[:2] / 2, np.linalg.norm(right - left), turn_deg))

    @property
    def found(self) -> np.ndarray:
        """For each frame with a face: its time, the mouth's x, y and width in pixels, and the head's turn."""
        return np.array(self._found, np.float64).reshape(-1, 5)


def inspect(clip: Clip, figure: Figure | None) -> Inspection:
    front_end = _TracingFrontEnd()
    lips_mm = np.fromiter(map(lip_measures_mm, front_end.frames(clip)), (np.float32, 5))
    found = front_end.found
    if figure is not None:
        _draw(figure, front_end.first, lips_mm)
    x, y, width_px, turn_deg = np.median(found[:, 1:], 0).round(1).tolist() if len(found) else [0.0] * 4
    facts: dict[str, Any] = {
        "kind": "landmarks" if isinstance(clip, LandmarkClip) else "video",
        "frames": len(clip.clock_s),
        "fps": round(clip.fps, 3),
        "seconds": round(clip.seconds, 3),
        "mouth_px": [x, y] if len(found) else None,
        "mouth_width_px": width_px or None,
        "mouth_seen": round(len(found) / max(front_end.count, 1), 3),
    }
    try:
        moving = strays(lips_mm[seen_frames(lips_mm, NO_FACE)] / SPEECH_MM)
    except NoSignalError as error:
        return Inspection(facts, [str(error)], usable=False)
    lost_s = np.diff([0, *found[:, 0], clip.seconds]).max()
    problems = {
        "the lips do not move, so it reads as empty text.": not moving,
        f"the face is lost for {lost_s:.1f} s, too long to bridge. Words there are missed.": lost_s > MAX_BRIDGE_S,
        f"{clip.fps:.0f} frames/s misses quick sounds. Add light, as webcams slow down in the dark.": clip.fps < 20,
        f"the mouth is only {width_px:.0f} pixels wide. Move closer.": width_px < _NARROWEST_MOUTH_PX,
        f"the head is turned by {turn_deg:.0f} degrees. Face the camera.": turn_deg > _WIDEST_TURN_DEG,
    }
    holding = [problem for problem, holds in problems.items() if holds]
    return Inspection(facts | {"moving": moving}, [*holding, *filter(None, [time_gaps(clip.clock_s, clip.fps)])])


def _draw(figure: Figure, face: Face | None, lips_mm: np.ndarray) -> None:
    figure.set_size_inches(11, 4)
    scene, motion = figure.subplots(1, 2, width_ratios=[1, 2])
    scene.set(title="The face that was found" if face else "No face found", aspect="equal")
    if face and face.landmarks is not None:
        scene.scatter(*face.landmarks[:, :2].T, 1, "grey")
        scene.scatter(*face.landmarks[topology.REFINED_LIPS, :2].T, 2, "red")
        scene.set(xlim=(0, face.width), ylim=(face.height, 0))
    motion.plot(np.arange(len(lips_mm)) / RATE_HZ, lips_mm[:, [0, -1]], label=["gap between the lips", "width"])
    motion.set(title="The mouth, on a face of the usual size", xlabel="seconds", ylabel="mm")
    motion.legend()
