"""Simulated people as a face tracker sees them. How each articulator moves the landmarks was fitted to real lips."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import Cells
from mouthed.sensors.face.motion import Habits, speak, sway
from mouthed.sensors.face.prompts import draw_prompt, prompt_grammar
from mouthed.sensors.simulation import SimulationConfig, record_all
from mouthed.sensors.video.canonical import canonical_face
from mouthed.sensors.video.clips import LandmarkClip
from mouthed.sensors.video.formats import write_landmarks
from mouthed.sensors.video.topology import INNER_LIPS

WIDTH, HEIGHT = 640, 480
_JITTER_MM = (0.08, 0.15)  # of each landmark alone, and of smooth patches of them
_PATCHES = 8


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

    def say(self, text: str, rng: np.random.Generator, fps: float = 30.0) -> LandmarkClip:
        """Track them mouthing `text` before a webcam. Empty text gives a few seconds of a face at rest."""
        from scipy.spatial.transform import Rotation

        articulators = speak(text, self.habits, fps, rng, rest_s=0.4 if text else 1.2).articulators
        points, count = (
            _with_lips_apart(self.rest + np.tensordot(articulators, self.articulation, 1)),
            len(articulators),
        )
        points += rng.normal(0, _JITTER_MM[0], points.shape)
        points += _patches(self.rest, rng) @ rng.normal(0, _JITTER_MM[1], (count, _PATCHES, 3))
        wander = sway(count, fps, rng)
        turns = Rotation.from_rotvec(rng.normal(0, (8, 8, 4)) + 1.5 * wander[:, :3], degrees=True).as_matrix()
        centre = np.array([rng.normal(WIDTH / 2, 40), rng.normal(0.4 * HEIGHT, 20), 0]) + wander[:, None, 3:] * (
            4,
            4,
            0,
        )
        pixels = points @ turns.mT * rng.uniform(0.9, 1.6) + centre
        return LandmarkClip((pixels / (WIDTH, HEIGHT, WIDTH)).astype(np.float32), WIDTH, HEIGHT, fps)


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
    """Write landmark clips, and grammar.jsgf or phrases.txt."""
    config.write_language(folder, prompt_grammar())
    return record_all(partial(_record, folder, config), range(config.speakers), progress)


def _record(folder: Path, config: SimulationConfig, speaker: int) -> list[Cells]:
    person, name, rows = Person.draw(config.rng(speaker), config.dialect), config.name(speaker), []
    for take in range(config.takes):
        rng, path = config.rng(speaker, take), f"{name}-{take:03}.npz"
        text = config.prompt(speaker, take) or draw_prompt(rng)
        write_landmarks(folder / path, person.say(text, rng))
        rows.append({"path": path, "text": text, "speaker": name})
    return rows
