"""What `check` says about a depth recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.sensors.base import Inspection
from mouthed.sensors.depth.calibration import check_calibration
from mouthed.sensors.depth.clips import Clip, DepthClip
from mouthed.sensors.depth.features import utterance_features
from mouthed.sensors.depth.frontend import FrontEnd
from mouthed.sensors.depth.tracker import MOUTH, TrackedMouth
from mouthed.sensors.frames import missing_frames, time_gaps
from mouthed.sensors.frontend import MAX_BRIDGE_S


@dataclass(frozen=True)
class Trace:
    """The front end's work on a whole recording."""

    times_s: np.ndarray  # [S] of the frames in which the mouth was seen
    poses: np.ndarray  # [S, 4, 4]
    maps: np.ndarray  # [T, 2, H, W]


class _TracingFrontEnd(FrontEnd):
    def __init__(self) -> None:
        super().__init__()
        self.poses: list[tuple[float, np.ndarray]] = []

    def found(self, time_s: float, mouth: TrackedMouth) -> None:
        self.poses.append((time_s, mouth.pose))


def trace(clip: Clip) -> Trace:
    front_end = _TracingFrontEnd()
    maps = np.concatenate([front_end.push(clip), front_end.flush()])
    times_s, poses = [time_s for time_s, _ in front_end.poses], [pose for _, pose in front_end.poses]
    return Trace(np.array(times_s), np.reshape(poses, (-1, 4, 4)), maps)


def describe(clip: Clip, found: Trace) -> Inspection:
    mouth_m = np.median(found.poses[:, :3, 3], axis=0) if len(found.poses) else None
    facts: dict[str, Any] = {
        "kind": "depth" if isinstance(clip, DepthClip) else "points",
        "frames": len(clip.clock_s),
        "fps": round(clip.fps, 3),
        "missing_frames": missing_frames(clip.clock_s, clip.fps),
        "seconds": round(clip.seconds, 3),
        "mouth_m": None if mouth_m is None else mouth_m.round(4).tolist(),
        "mouth_seen": round(len(found.poses) / len(clip.clock_s), 3),
    }
    try:
        if isinstance(clip, DepthClip):
            facts["depth_scale"] = clip.depth_scale
            check_calibration(clip, (found.times_s[0], found.poses[0]) if len(found.poses) else None)
        moving = utterance_features(found.maps, {}).moving
    except NoSignalError as error:
        return Inspection(facts, [str(error)], usable=False)
    problems = [] if moving else ["the lips do not move, so it reads as empty text."]
    problems += filter(None, [time_gaps(clip.clock_s, clip.fps)])
    lost_s = np.diff([0, *found.times_s, clip.seconds]).max()
    if lost_s > max(MAX_BRIDGE_S, np.diff(clip.clock_s, prepend=0).max()):
        problems.append(f"the mouth is lost or covered for {lost_s:.1f} s, too long to bridge. Words there are missed.")
    if clip.fps < 14:
        problems.append(f"{clip.fps:.0f} frames/s misses quick sounds. Record at 25 or more.")
    pixel_m = mouth_m[2] / clip.intrinsics_at(0)[0, 0] if isinstance(clip, DepthClip) and mouth_m is not None else 0
    if pixel_m > MOUTH.cell_m:
        problems.append(f"a pixel covers {1000 * pixel_m:.1f} mm of the lips. Move closer.")
    return Inspection(facts | {"moving": moving}, problems)
