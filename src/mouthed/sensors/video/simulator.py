"""Simulated people as a face tracker sees them. How each articulator moves the landmarks was fitted to real lips."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import Cells
from mouthed.sensors.face.motion import Habits, Motion, speak, sway
from mouthed.sensors.face.non_speech import move
from mouthed.sensors.simulation import SimulationConfig, TakeWriter, simulate_faces
from mouthed.sensors.video.canonical import canonical_face
from mouthed.sensors.video.clips import LandmarkClip
from mouthed.sensors.video.formats import write_landmarks
from mouthed.sensors.video.topology import INNER_LIPS

WIDTH, HEIGHT = 640, 480
_JITTER_MM = (0.08, 0.15)  # of each landmark alone, and of smooth patches of them
_PATCHES = 8
_FPS = 30.0
_MM_PER_DEGREE = 0.04  # a tracker misplaces the landmarks of a face that turns
_COVERED_MM = 2.5  # and guesses at those behind a hand


@dataclass(frozen=True)
class Person:
    rest: np.ndarray  # [468, 3] in millimetres
    articulation: np.ndarray  # [articulators, 468, 3]
    habits: Habits

    @classmethod
    def draw(cls, rng: np.random.Generator, dialect: int = 0) -> Self:
        face = canonical_face()
        rest = face.rest * rng.normal(1, 0.05, 3) + _patches(face.rest, rng) @ rng.normal(0, 1.5, (_PATCHES, 3))
        gains = np.exp(_patches(face.rest, rng) @ rng.normal(0, 0.2, (len(face.articulation), _PATCHES, 3)))
        return cls(rest, face.articulation * gains, Habits.draw(rng, dialect))

    def say(self, text: str, rng: np.random.Generator, fps: float = _FPS) -> LandmarkClip:
        """Track them mouthing `text` before a webcam. Empty text gives a few seconds of a face at rest."""
        return self.track(speak(text, self.habits, fps, rng, rest_s=0.4 if text else 1.2), rng, fps)

    def track(self, motion: Motion, rng: np.random.Generator, fps: float = _FPS) -> LandmarkClip:
        from scipy.spatial.transform import Rotation

        count = len(motion.articulators)
        points = _with_lips_apart(self.rest + np.tensordot(motion.articulators, self.articulation, 1))
        points += rng.normal(0, _JITTER_MM[0], points.shape)
        patches = _patches(self.rest, rng)
        points += patches @ rng.normal(0, _JITTER_MM[1], (count, _PATCHES, 3))
        if motion.head is not None:
            points += patches @ np.tensordot(motion.head[:, :3], rng.normal(0, _MM_PER_DEGREE, (3, _PATCHES, 3)), 1)
        if motion.hand is not None:
            covered = np.exp(-((motion.hand / 0.25) ** 2))[:, None, None]
            guesses = rng.normal(0, _COVERED_MM, (count // 3 + 1, _PATCHES, 3)).repeat(3, 0)[:count]
            points += covered * (patches @ guesses)
        wander = sway(count, fps, rng) * (1.5, 1.5, 1.5, 4, 4, 0)
        wander += 0 if motion.head is None else motion.head * (1, 1, 1, 1000, 1000, 0)
        turns = Rotation.from_rotvec(rng.normal(0, (8, 8, 4)) + wander[:, :3], degrees=True).as_matrix()
        centre = np.array([rng.normal(WIDTH / 2, 40), rng.normal(0.4 * HEIGHT, 20), 0]) + wander[:, None, 3:]
        pixels = points @ turns.mT * rng.uniform(0.9, 1.6) + centre
        return LandmarkClip((pixels / (WIDTH, HEIGHT, WIDTH)).astype(np.float32), WIDTH, HEIGHT, fps)

    def write_take(self, path: Path, text: str, rng: np.random.Generator) -> Cells:
        write_landmarks(path, self.say(text, rng) if text else self.track(move(_FPS, rng), rng))
        return {}


def _patches(rest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return smooth random functions [468, patches] of a landmark's place, whose squares add up to about 1."""
    return np.sin(rest @ rng.normal(0, 0.04, (3, _PATCHES)) + rng.uniform(0, 7, _PATCHES)) * (2 / _PATCHES) ** 0.5


def _with_lips_apart(points: np.ndarray) -> np.ndarray:
    """Lips that are pressed together meet, and do not pass through each other."""
    lower, upper = INNER_LIPS[1:10], INNER_LIPS[11:]
    overlap = (points[:, upper, 1] - points[:, lower, 1]).clip(0) / 2
    points[:, lower, 1] += overlap
    points[:, upper, 1] -= overlap
    return points


def simulate_video(folder: Path, config: SimulationConfig, progress: ProgressCallback) -> list[Cells]:
    return simulate_faces(_new_person, folder, config, progress)


def _new_person(rng: np.random.Generator, dialect: int) -> TakeWriter:
    return Person.draw(rng, dialect).write_take
