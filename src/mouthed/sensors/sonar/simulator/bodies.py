"""The scattering model of a person: point reflectors, each with a range and a strength in every frame."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

# Amplitudes against the face's, and how far behind the lips each lies.
_SKULL, _SKULL_BEHIND_M = 1.0, (0.01, 0.04)
_CHEST, _CHEST_BEHIND_M = 0.5, (0.0, 0.1)
_BREATH_M, _BREATH_HZ = 0.001, (0.2, 0.33)
_SWAY_M, _SWAY_HZ = 0.0003, (0.05, 0.6)  # rms
_POSE_DEG = 3.0  # the standard deviation of yaw and of pitch
_BELOW_DEG = 15.0  # how far below the face the device stands, as on a desk or a dashboard


@dataclass(frozen=True)
class Reflectors:
    """Reflectors whose echoes add up to `level` times a mouth's, as the rms over a recording."""

    ranges_m: np.ndarray  # [T, N] beyond the person's own distance
    weights: np.ndarray  # [T, N]
    fps: float
    level: float = 1.0


@dataclass(frozen=True)
class Face:
    """Points [T, N, 3] in metres: x right, y down, z away, and the lips near the origin."""

    points: np.ndarray
    fps: float
    triangles: np.ndarray | None = None  # [M, 3]; without them every point reflects alike

    @property
    def seconds(self) -> float:
        return len(self.points) / self.fps

    def steadied(self) -> Self:
        """Remove rigid head motion by reweighted Procrustes alignment, on the points that move least."""
        points, rest, weights = self.points, self.points.mean(0), np.ones(self.points.shape[1])
        for _ in range(3):
            shares = weights / weights.sum()
            centred = self.points - (shares @ self.points)[:, None]
            left, _, right = np.linalg.svd((centred * shares[:, None]).mT @ (rest - shares @ rest))
            points = centred @ (left @ right) + shares @ rest
            misses = np.square(points - rest).sum(2).mean(0)
            weights = (misses + 0.2 * np.median(misses) + 1e-12) ** -2.0
        return replace(self, points=points.astype(np.float32))

    def reflectors(self, turn: Rotation) -> Reflectors:
        """Skin is smooth at these wavelengths, so a triangle counts by the area that it shows (physical optics)."""
        x, y, z = np.moveaxis(self.points @ turn.as_matrix().T.astype(np.float32), -1, 0)
        if self.triangles is None:
            return Reflectors(z, np.ones_like(z), self.fps)
        a, b, c = self.triangles.T
        areas = (x[:, b] - x[:, a]) * (y[:, c] - y[:, a]) - (x[:, c] - x[:, a]) * (y[:, b] - y[:, a])
        # The patch fades toward its rim, which would otherwise echo as an edge does.
        fading = np.exp(-((x[0, a] / 0.04) ** 4) - ((y[0, a] - 0.015) / 0.04) ** 4)
        return Reflectors(
            (z[:, a] + z[:, b] + z[:, c]) / 3, np.maximum(areas * np.sign(areas.sum()), 0) * fading, self.fps
        )


def body(face: Face, seconds: float, rng: np.random.Generator, posture_deg: tuple[float, float]) -> list[Reflectors]:
    """Return a swaying face, the rest of its head and a breathing chest. The posture is a yaw and a pitch."""
    pose_deg = rng.normal(np.add(posture_deg, (0, _BELOW_DEG)), _POSE_DEG)
    lips = face.reflectors(Rotation.from_euler("yx", pose_deg, degrees=True))
    times_s = np.arange(int(seconds * face.fps) + 2)[:, None] / face.fps
    waves = np.sin(2 * np.pi * (times_s * rng.uniform(*_SWAY_HZ, 8) + rng.random(8)))
    sway_m = _SWAY_M / 2 * waves.sum(1, keepdims=True)
    breath_m = _BREATH_M * np.sin(2 * np.pi * (times_s * rng.uniform(*_BREATH_HZ) + rng.random()))
    held, whole = np.minimum(np.arange(len(times_s)), len(face.points) - 1), np.ones_like(sway_m)
    return [
        Reflectors(lips.ranges_m[held] + sway_m, lips.weights[held], face.fps),
        Reflectors(rng.uniform(*_SKULL_BEHIND_M) + sway_m, whole, face.fps, _SKULL),
        Reflectors(rng.uniform(*_CHEST_BEHIND_M) + sway_m + breath_m, whole, face.fps, _CHEST),
    ]
