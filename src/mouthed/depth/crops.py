"""The pose of a point cloud that its tracker has already cut down to the mouth, so that there is no nose to find."""

import numpy as np

from mouthed.depth.pose import from_axes

_MIN_POINTS = 16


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
