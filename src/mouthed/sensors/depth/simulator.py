"""A simulated depth camera, and corpora of simulated people in front of it.

Each person has a face and habits of their own, a body below and a wall behind. The camera has a real one's faults:
blur, noise, quantisation, and holes at edges and at random.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import Cells
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.geometry import blur, make_pose, rotation
from mouthed.sensors.face.head import Head, Speaker
from mouthed.sensors.face.mesh import Mesh, ellipsoid, rasterize
from mouthed.sensors.face.motion import Motion, speak, sway
from mouthed.sensors.face.non_speech import move
from mouthed.sensors.simulation import SimulationConfig, TakeWriter, simulate_faces

_FPS = 30.0
_HAND_RADII_M = (0.045, 0.07, 0.018)


@dataclass(frozen=True)
class Camera:
    size: tuple[int, int] = (176, 176)  # height, width
    focal_px: float = 220.0
    noise_m: float = 0.0003  # standard deviation at the lens
    noise_at_1m: float = 0.0025  # what distance adds to that; it grows with the square
    unit_m: float = 0.0001
    blur_passes: int = 0
    steepest: float = 5.5  # a surface with more slope than this returns nothing
    dropout: float = 0.004

    @property
    def intrinsics(self) -> np.ndarray:
        height, width = self.size
        return np.array([[self.focal_px, 0, (width - 1) / 2], [0, self.focal_px, (height - 1) / 2], [0, 0, 1]])

    def measure(self, depth_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return what the camera reports for true depths [H, W]: uint16 in `unit_m`, with 0 for a hole."""
        down, across = np.gradient(depth_m)
        valid = (down**2 + across**2) * self.focal_px**2 < (self.steepest * depth_m) ** 2
        if self.blur_passes:
            smooth = blur(depth_m * valid, self.blur_passes) / (blur(valid.astype("f4"), self.blur_passes) + 1e-9)
            depth_m = np.where(np.abs(smooth - depth_m) < 0.02, smooth, depth_m)
        grain = blur(rng.standard_normal(depth_m.shape, np.float32), 1) / 0.375
        units = np.rint((depth_m + grain * (self.noise_m + self.noise_at_1m * depth_m**2)) / self.unit_m)
        valid &= (rng.random(depth_m.shape, np.float32) >= self.dropout) & (units < 2**16)
        return np.where(valid, units, 0).astype(np.uint16)


@dataclass(frozen=True)
class Placement:
    distance_m: float
    below_deg: float  # how far below the mouth the camera sits
    spread_deg: float  # how much the angles differ between recordings
    sway: float  # how much they wander within one, in degrees; the position wanders 2 mm for each
    freedom: float = 1.0  # how much of a turn or a lean shows; a camera that is worn on the head follows it


PLACEMENTS = {
    "head": Placement(0.17, -12, 4, 0.3, 0.1),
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
    motion: Motion | np.ndarray,
    placement: Placement,
    rng: np.random.Generator,
    fps: float = _FPS,
    camera: Camera | None = None,
) -> Take:
    """Record a head in `motion`, which may be just its articulators [T, articulators]."""
    motion = motion if isinstance(motion, Motion) else Motion(motion, np.empty((0, 2)))
    camera = camera or Camera()
    distance_m = placement.distance_m * rng.uniform(0.85, 1.15)
    angles_deg = np.array([-placement.below_deg, 0, 0]) + rng.normal(0, placement.spread_deg, 3)
    position_m = distance_m * np.array([rng.normal(0, 0.03), rng.uniform(0, 0.12), 1])
    body, wall_m = draw_body(rng), distance_m + rng.uniform(0.4, 1.2)
    frames, mouths = [], []
    drifts = placement.sway * sway(len(motion.articulators), fps, rng) * (1, 1, 1, 0.002, 0.002, 0.002)
    drifts += 0 if motion.head is None else motion.head * placement.freedom
    for at, (shape, drift) in enumerate(zip(motion.articulators, drifts, strict=True)):
        pose = make_pose(rotation(np.radians(angles_deg + drift[:3])), position_m + drift[3:])
        scene = Mesh(vertices := head.vertices(shape), head.rest.triangles) + body
        if motion.hand is not None:
            scene += ellipsoid((0.3 * motion.hand[at], 0.03, -0.05), _HAND_RADII_M)
        frames.append(camera.measure(render(scene, pose, camera, wall_m), rng))
        mouths.append(pose[:3, :3] @ vertices[head.lips].mean(0) + pose[:3, 3])
    return Take(DepthClip(np.array(frames), camera.unit_m, camera.intrinsics, fps), np.array(mouths))


class Person(Speaker):
    """Somebody before a depth camera."""

    def say(
        self, text: str, placement: str, rng: np.random.Generator, fps: float = _FPS, camera: Camera | None = None
    ) -> Take:
        """Film them mouthing `text`. Empty text gives a few seconds of a face at rest."""
        motion = speak(text, self.habits, fps, rng, rest_s=0.4 if text else 1.2)
        return film(self.head, motion, PLACEMENTS[placement], rng, fps, camera)

    def write_take(self, path: Path, text: str, rng: np.random.Generator) -> Cells:
        device = str(rng.choice(list(PLACEMENTS)))
        take = self.say(text, device, rng) if text else film(self.head, move(_FPS, rng), PLACEMENTS[device], rng)
        write_npz(path, take.clip)
        return {"device": device}


def simulate_depth(folder: Path, config: SimulationConfig, progress: ProgressCallback) -> list[Cells]:
    return simulate_faces(_new_person, folder, config, progress)


def _new_person(rng: np.random.Generator, dialect: int) -> TakeWriter:
    return Person.draw(rng, dialect).write_take
