"""Finding the mouth, and the way the face is turned, in one frame of depth.

Whatever sticks out like a nose is a seed. A coarse network looks at the surface around each seed, says whether it
is a face and guesses its pose. A fine network then looks from that pose and corrects it, a few times over. A
third takes its place where the mouth gapes, which hides the lips' usual shape. Last, a verifier looks at the whole
head from that pose and from two nearby: it tells a face of a face's size from the furniture that fooled the others.

A point cloud that its tracker has already cut down to the mouth has no nose to find, and is fitted with a quadric.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.onnx import open_graph
from mouthed.sensors.depth.geometry import Grid, from_axes, front_surface
from mouthed.sensors.depth.views import PointView, View

GRAPHS = Path(__file__).with_name("graphs")
STAGES = {"coarse": Grid(32, 0.007, 0.0, -0.06, 0.11), "fine": Grid(32, 0.0045, -0.015, -0.06, 0.08)}
STAGES["gaping"] = STAGES["fine"]
OFFSET_UNIT_M = 0.02
_SEEDS_AT_ONCE = 12
_TRIES = 3  # of each lot of seeds
_REFINEMENTS = 3
_PLAUSIBLE = -2.0
_SURE = 5.0  # log-odds: real and rendered faces score above 8, and a mug has scored 4
_MIN_POINTS = 16
_VERIFIED = -3.5  # mean log-odds; real faces, unlike the simulated ones that it learned from, fall below 0 at times
_NUDGES = [from_axes(np.array([0.08 * way, 1, 0]), np.eye(3)[2], np.array([0, 0.004 * way, 0])) for way in (0, 1, -1)]


def patch(view: View, pose: np.ndarray, stage: str) -> np.ndarray:
    """Return what a stage's network sees from `pose`: heights, and where there were points [2, cells, cells]."""
    grid = STAGES[stage]
    height, weight = front_surface(view.gather(pose, grid, 0.7 * grid.cell_m)[0], grid)
    return np.array([height * np.float32(1 / 0.03), np.minimum(weight, 1)])


def find_face(view: View) -> np.ndarray | None:
    """Return the pose of a face in view, or None. Of several, it prefers the nearest."""
    if isinstance(view, PointView) and is_crop(view.points):
        return crop_pose(view.points)
    return next((pose for pose in candidates(view, _SURE) if is_face(view, pose)), None)


def is_face(view: View, pose: np.ndarray) -> bool:
    """A few hundred points, or a crop of the mouth, come from a face tracker, which has already decided that."""
    if view.sparse or (isinstance(view, PointView) and is_crop(view.points)):
        return True
    patches = np.array([head_patch(view, pose @ nudge) for nudge in _NUDGES])
    return bool(_network("verifier").run(None, {"patches": patches})[0][:, 0].mean() > _VERIFIED)


def head_patch(view: View, pose: np.ndarray) -> np.ndarray:
    return np.concatenate([patch(view, pose, "fine"), patch(view, pose, "coarse")])


def candidates(view: View, least_log_odds: float) -> Iterator[np.ndarray]:
    """Yield the poses on which the networks settle."""
    seeds = view.seeds()
    for first in range(0, len(seeds), _SEEDS_AT_ONCE):
        guesses = sorted(_look(view, seeds[first : first + _SEEDS_AT_ONCE], "coarse"), key=lambda guess: -guess[0])
        likely = [pose for logit, pose in guesses if logit > _PLAUSIBLE]
        for pose in sorted(likely, key=lambda pose: round(pose[2, 3] / 0.15))[:_TRIES]:
            if (face := _either_mouth(view, pose, least_log_odds)) is not None:
                yield face


def _either_mouth(view: View, guess: np.ndarray, least_log_odds: float) -> np.ndarray | None:
    ordinary = _refine(view, guess, "fine", least_log_odds)
    for start in (guess, ordinary):
        if start is not None and not view.sparse:
            [(logit, closer)] = _look(view, [start], "gaping")
            if logit > _PLAUSIBLE and (gaping := _refine(view, closer, "gaping", least_log_odds)) is not None:
                return gaping
    return ordinary


def _refine(view: View, pose: np.ndarray, stage: str, least_log_odds: float) -> np.ndarray | None:
    for _ in range(_REFINEMENTS):
        before = pose
        [(logit, pose)] = _look(view, [pose], stage)
    settled = np.abs(pose[:3, 3] - before[:3, 3]).max() < 0.004
    return pose if logit > least_log_odds and settled else None


def _look(view: View, poses: list[np.ndarray], stage: str) -> list[tuple[float, np.ndarray]]:
    """Return, for each pose, the log-odds of a face and the corrected pose."""
    [answers] = _network(stage).run(None, {"patches": np.array([patch(view, pose, stage) for pose in poses])})
    return [
        (answer[0], pose @ from_axes(answer[4:7], answer[7:10], answer[1:4] * OFFSET_UNIT_M))
        for answer, pose in zip(answers.astype(np.float64), poses, strict=True)
    ]


@cache
def _network(stage: str) -> Any:
    return open_graph(GRAPHS / f"{stage}.onnx")


def is_crop(points: np.ndarray) -> bool:
    return len(points) < _MIN_POINTS or bool((np.ptp(points[:, :2], axis=0) < (0.18, 0.115)).all())


def crop_pose(points: np.ndarray) -> np.ndarray | None:
    """Return the pose of an upright crop [N, 3], or None unless it is a surface that bulges as a mouth does.

    Trackers crowd their landmarks on the lips, so crowded points count most. Even sampling gives the crop's centre.
    """
    if len(points) < _MIN_POINTS or np.ptp(points[:, 0]) < 0.025:
        return None
    points = points[:: len(points) // 600 + 1]
    crowding = np.exp(-((points[:, None] - points) ** 2).sum(-1) / 0.008**2).sum(1) ** 2
    centre = np.average(points, 0, crowding)
    x, y, z = (points - centre).T
    near = np.exp(-(x**2 + y**2) / 0.04**2)
    terms = np.stack([x, y, x * x, x * y, y * y, np.ones_like(x)], 1)
    fit = np.linalg.lstsq(terms * near[:, None], z * near, rcond=None)[0]
    roughness_m = np.median(np.abs(terms @ fit - z))
    if roughness_m > 0.005 or fit[2] < 2:  # 2 per metre is a radius of 25 cm; lips have about 3 cm
        return None
    spread, axes = np.linalg.eigh(np.cov(x, y, aweights=crowding))
    across_lips = axes[:, 0] * np.sign(axes[1, 0])
    down = across_lips if spread[1] > 1.5 * spread[0] and across_lips[1] > 0.8 else (0, 1)
    return from_axes(np.array([*down, 0.0]), np.array([-fit[0], -fit[1], 1]), centre)
