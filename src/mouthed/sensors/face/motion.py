"""How a simulated person's mouth moves through a text."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.text.visemes import ARTICULATORS, VISEMES, visemes

_DIALECT_SPREAD = 0.3


@dataclass(frozen=True)
class Habits:
    """One person's way of speaking."""

    pace: float  # above 1 is fast
    vigour: np.ndarray  # [articulators] how far each one travels
    accent: dict[str, np.ndarray]  # how each viseme's target differs from the usual one
    blending: float  # how far a sound reaches into its neighbours, in its own lengths
    pause_s: float  # between words

    @classmethod
    def draw(cls, rng: np.random.Generator, dialect: int = 0) -> Self:
        """Everyone of one `dialect` shares an accent, beside their own. Dialect 0 has none."""
        count = len(ARTICULATORS)
        shared = np.random.default_rng(dialect).normal(0, _DIALECT_SPREAD * bool(dialect), (len(VISEMES), count))
        return cls(
            pace=rng.uniform(0.85, 1.25),
            vigour=rng.uniform(0.75, 1.2) * rng.uniform(0.8, 1.2, count),
            accent=dict(zip(VISEMES, rng.normal(shared, 0.08), strict=True)),
            blending=rng.uniform(0.35, 0.6),
            pause_s=rng.uniform(0.0, 0.06),
        )


@dataclass(frozen=True)
class Motion:
    articulators: np.ndarray  # [T, articulators], 0 at rest and about 1 at full travel
    word_times_s: np.ndarray  # [words, 2]
    head: np.ndarray | None = None  # [T, 6]: turns about x, y and z in degrees, then shifts along them in metres
    hand: np.ndarray | None = None  # [T]: where a hand is before the mouth, from -1 to 1, at which it is out of view


def speak(text: str, habits: Habits, fps: float, rng: np.random.Generator, rest_s: float = 0.4) -> Motion:
    """Blend viseme targets by their dominance (Cohen and Massaro), with about `rest_s` of rest at each end."""
    names: list[str] = []
    spans, word_times = [], []
    now = rest_s * rng.uniform(0.6, 1.4)
    for word in text.split():
        start = now
        for name in visemes(word):
            length = VISEMES[name][2] / habits.pace * rng.lognormal(0, 0.12)
            names.append(name)
            spans.append((now + length / 2, length))
            now += length
        word_times.append((start, now))
        now += habits.pause_s * rng.uniform(0, 2)
    times = np.arange(round((now + rest_s * rng.uniform(0.6, 1.4)) * fps) + 1) / fps

    total = np.zeros((len(times), len(ARTICULATORS)))
    weight = np.full((len(times), 1), 0.05)  # a faint pull toward rest, which wins only in silence
    for name, (centre, length) in zip(names, spans, strict=True):
        target, dominance, _ = VISEMES[name]
        near = slice(*np.searchsorted(times, [centre - 1, centre + 1]))
        pull = dominance * np.exp(-((np.abs(times[near, None] - centre) / (habits.blending * length * 1.4)) ** 1.5))
        total[near] += pull * (target + habits.accent[name] + rng.normal(0, 0.04, len(target)))
        weight[near] += pull
    return Motion(total / weight * habits.vigour, np.reshape(word_times, (-1, 2)))


def sway(frames: int, fps: float, rng: np.random.Generator) -> np.ndarray:
    """Return six slow curves [frames, 6] with a standard deviation of 1: how a head turns and drifts."""
    phases = 2 * np.pi * (np.arange(frames)[:, None, None] / fps * rng.uniform(0.05, 0.7, (6, 4)) + rng.random((6, 4)))
    return np.sin(phases).sum(-1) / np.sqrt(2)
