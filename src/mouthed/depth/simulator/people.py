"""Simulated people, each with a face and habits of their own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.depth.simulator.camera import Camera
from mouthed.depth.simulator.head import Head, draw_head
from mouthed.depth.simulator.scene import PLACEMENTS, Take, film
from mouthed.face.motion import Habits, speak


@dataclass(frozen=True)
class Person:
    head: Head
    habits: Habits

    @classmethod
    def draw(cls, rng: np.random.Generator, dialect: int = 0) -> Self:
        return cls(draw_head(rng), Habits.draw(rng, dialect))

    def say(
        self, text: str, placement: str, rng: np.random.Generator, fps: float = 30.0, camera: Camera | None = None
    ) -> Take:
        """Film them mouthing `text`. Empty text gives a few seconds of a face at rest."""
        motion = speak(text, self.habits, fps, rng, rest_s=0.4 if text else 1.2)
        return film(self.head, motion.articulators, PLACEMENTS[placement], rng, fps, camera)
