"""The scattering model of a person: point reflectors, each with a range and a strength in every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from mouthed.core.kernels import kernel
from mouthed.sensors.face.motion import Motion

# Amplitudes against the face's, and how far behind the lips each lies.
_SKULL, _SKULL_BEHIND_M = 1.0, (0.01, 0.04)
_CHEST, _CHEST_BEHIND_M = 0.5, (0.0, 0.1)
_BREATH_M, _BREATH_HZ = 0.001, (0.2, 0.33)
_SWAY_M, _SWAY_HZ = 0.0003, (0.05, 0.6)  # rms
_POSE_DEG = 3.0  # the standard deviation of yaw and of pitch
_BELOW_DEG = 15.0  # how far below the face the device stands, as on a desk or a dashboard
_NECK_M, _BROW_M = (0, 0.04, 0.1), (0, -0.07, 0.01)  # about which the head turns, and where the rest of it echoes
_HAND, _HAND_BEFORE_M = 2.0, (0.04, 0.15)
_NEGLIGIBLE = 0.02  # of the strongest reflector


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
    leaning_m: np.ndarray | None = None  # [T] how far the rest of the head has moved away
    hand: np.ndarray | None = None  # [T] as in `Motion`

    @property
    def seconds(self) -> float:
        return len(self.points) / self.fps

    @classmethod
    def joined(cls, faces: Sequence[Self]) -> Self:
        """Return one person's movements, one after another."""
        leanings_m = [np.zeros(len(face.points)) if face.leaning_m is None else face.leaning_m for face in faces]
        hands = [np.ones(len(face.points)) if face.hand is None else face.hand for face in faces]
        hand = np.concatenate(hands) if any(face.hand is not None for face in faces) else None
        points = np.concatenate([face.points for face in faces])
        return cls(points, faces[0].fps, faces[0].triangles, np.concatenate(leanings_m), hand)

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

    def carried(self, motion: Motion) -> Self:
        """Add what a motion does beyond the mouth: it turns and shifts the head, and passes a hand before it."""
        if motion.head is None or not motion.head.any():
            return replace(self, hand=motion.hand)
        turns = Rotation.from_rotvec(motion.head[:, :3], degrees=True).as_matrix().astype(np.float32).mT
        shifts = (motion.head[:, None, 3:] + _NECK_M - np.array([_NECK_M]) @ turns).astype(np.float32)
        leaning_m = (np.array([_BROW_M]) @ turns + shifts)[:, 0, 2] - _BROW_M[2]
        return replace(self, points=self.points @ turns + shifts, leaning_m=leaning_m, hand=motion.hand)

    def reflectors(self, turn: Rotation) -> Reflectors:
        """Skin is smooth at these wavelengths, so a triangle counts by the area that it shows (physical optics)."""
        points = (self.points.reshape(-1, 3) @ turn.as_matrix().T.astype(np.float32)).reshape(self.points.shape)
        if self.triangles is None:
            return Reflectors(points[..., 2], np.ones_like(points[..., 2]), self.fps)
        # The patch fades toward its rim, which would otherwise echo as an edge does.
        x, y, _ = points[0, self.triangles[:, 0]].T
        depths, areas = _depths_and_areas(points, self.triangles)
        areas *= np.sign(areas.sum()) * np.exp(-((x / 0.04) ** 4) - ((y - 0.015) / 0.04) ** 4)
        kept = np.flatnonzero((largest := areas.max(0)) > _NEGLIGIBLE * largest.max())
        return Reflectors(depths.take(kept, 1), np.maximum(areas.take(kept, 1), 0), self.fps)


@kernel(fastmath=True)
def _depths_and_areas(points: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's mean z [T, M], and twice the signed area that it shows along z."""
    depths = np.empty((len(points), len(triangles)), np.float32)
    areas = np.empty_like(depths)
    for frame, p in enumerate(points):
        for index in range(len(triangles)):
            a, b, c = np.uint32(triangles[index, 0]), np.uint32(triangles[index, 1]), np.uint32(triangles[index, 2])
            depths[frame, index] = (p[a, 2] + p[b, 2] + p[c, 2]) * np.float32(1 / 3)
            areas[frame, index] = (p[b, 0] - p[a, 0]) * (p[c, 1] - p[a, 1]) - (p[c, 0] - p[a, 0]) * (p[b, 1] - p[a, 1])
    return depths, areas


def body(face: Face, seconds: float, rng: np.random.Generator, posture_deg: tuple[float, float]) -> list[Reflectors]:
    """Return a swaying face, the rest of its head, a breathing chest and any hand. The posture is a yaw and a pitch."""
    pose_deg = rng.normal(np.add(posture_deg, (0, _BELOW_DEG)), _POSE_DEG)
    lips = face.reflectors(Rotation.from_euler("yx", pose_deg, degrees=True))
    times_s = np.arange(int(seconds * face.fps) + 2)[:, None] / face.fps
    waves = np.sin(2 * np.pi * (times_s * rng.uniform(*_SWAY_HZ, 8) + rng.random(8)))
    sway_m = _SWAY_M / 2 * waves.sum(1, keepdims=True)
    breath_m = _BREATH_M * np.sin(2 * np.pi * (times_s * rng.uniform(*_BREATH_HZ) + rng.random()))
    held, whole = np.minimum(np.arange(len(times_s)), len(face.points) - 1), np.ones_like(sway_m)
    leaning_m = 0 if face.leaning_m is None else face.leaning_m[held, None]
    parts = [
        Reflectors(lips.ranges_m[held] + sway_m.astype(np.float32), lips.weights[held], face.fps),
        Reflectors(rng.uniform(*_SKULL_BEHIND_M) + sway_m + leaning_m, whole, face.fps, _SKULL),
        Reflectors(rng.uniform(*_CHEST_BEHIND_M) + sway_m + breath_m + leaning_m / 4, whole, face.fps, _CHEST),
    ]
    return parts if face.hand is None else [*parts, _hand(face.hand[held, None], face.fps, rng)]


def _hand(across: np.ndarray, fps: float, rng: np.random.Generator) -> Reflectors:
    """A hand passes on a slanted arc. It echoes only while it is in the beam."""
    ranges_m = rng.normal(0, 0.03) * across + rng.uniform(0, 0.06) * across**2 - rng.uniform(*_HAND_BEFORE_M)
    weights = np.cos(np.pi / 2 * across) ** 2
    return Reflectors(ranges_m, weights, fps, _HAND * np.sqrt(np.square(weights).mean()))
