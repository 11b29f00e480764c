"""A person in front of a camera, with a body below and a wall behind."""

from dataclasses import dataclass

import numpy as np

from mouthed.depth.clips import DepthClip
from mouthed.depth.pose import make_pose, rotation
from mouthed.depth.simulator.camera import Camera
from mouthed.depth.simulator.head import Head
from mouthed.depth.simulator.mesh import Mesh, ellipsoid, rasterize


@dataclass(frozen=True)
class Placement:
    distance_m: float
    below_deg: float  # how far below the mouth the camera sits
    spread_deg: float  # how much the angles differ between recordings
    sway: float  # how much they wander within one, in degrees; the position wanders 2 mm for each


PLACEMENTS = {
    "head": Placement(0.17, -12, 4, 0.3),
    "wrist": Placement(0.32, 25, 8, 1.6),
    "desk": Placement(0.50, 8, 8, 0.9),
    "handheld": Placement(0.22, 12, 7, 1.2),
}


@dataclass(frozen=True)
class Take:
    clip: DepthClip
    mouth_m: np.ndarray  # [T, 3] where the centre of the lips truly was


def draw_body(rng: np.random.Generator) -> Mesh:
    """Return shoulders and a chest, in the head's coordinates."""
    radii = rng.uniform((0.17, 0.2, 0.09), (0.25, 0.28, 0.14))
    return ellipsoid((0, radii[1] + rng.uniform(0.06, 0.11), rng.uniform(0.09, 0.13)), radii, rng, 0.06)


def render(scene: Mesh, pose: np.ndarray, camera: Camera, wall_m: float) -> np.ndarray:
    """Return true depths [H, W] of a mesh in face coordinates."""
    nearness = np.full(camera.size, 1 / wall_m, np.float32)
    rasterize(scene.vertices @ pose[:3, :3].T + pose[:3, 3], scene.triangles, camera.intrinsics, nearness)
    return 1 / nearness


def film(
    head: Head,
    articulators: np.ndarray,
    placement: Placement,
    rng: np.random.Generator,
    fps: float = 30.0,
    camera: Camera | None = None,
) -> Take:
    """Record a head that goes through `articulators` [T, articulators]."""
    camera = camera or Camera()
    distance_m = placement.distance_m * rng.uniform(0.85, 1.15)
    angles_deg = np.array([-placement.below_deg, 0, 0]) + rng.normal(0, placement.spread_deg, 3)
    position_m = distance_m * np.array([rng.normal(0, 0.03), rng.uniform(0, 0.12), 1])
    body, wall_m = draw_body(rng), distance_m + rng.uniform(0.4, 1.2)
    frames, mouths = [], []
    for shape, sway in zip(articulators, placement.sway * _wander(len(articulators), fps, rng), strict=True):
        pose = make_pose(rotation(np.radians(angles_deg + sway[:3])), position_m + 0.002 * sway[3:])
        vertices = head.vertices(shape)
        frames.append(camera.measure(render(Mesh(vertices, head.rest.triangles) + body, pose, camera, wall_m), rng))
        mouths.append(pose[:3, :3] @ vertices[head.lips].mean(0) + pose[:3, 3])
    return Take(DepthClip(np.array(frames), camera.unit_m, camera.intrinsics, fps), np.array(mouths))


def _wander(frames: int, fps: float, rng: np.random.Generator) -> np.ndarray:
    """Return six slow curves [frames, 6] with a standard deviation of 1."""
    phases = 2 * np.pi * (np.arange(frames)[:, None, None] / fps * rng.uniform(0.05, 0.7, (6, 4)) + rng.random((6, 4)))
    return np.sin(phases).sum(-1) / np.sqrt(2)
