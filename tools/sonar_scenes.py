"""An endless supply of simulated sonar recordings, as varied as the simulator can make them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from mouthed.data.dataset import read_manifest
from mouthed.data.simulation import recorded_motion
from mouthed.sensors.face.head import Head, Speaker, draw_head
from mouthed.sensors.face.motion import Habits
from mouthed.sensors.face.prompts import SONAR_GRAMMAR
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Probe, Sweep, Tones, default_probe
from mouthed.sensors.sonar.simulator.bodies import Face
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, Scene, mouthing, moving
from mouthed.text.language import Language

_LIKE_SPEECH = (
    "twitch",
    "twitch",
    "cough",
    "lick",
    "grimace",
    "chew",
    "fidget",
    "exercise",
)  # so they are drawn more often
_GRAMMAR = Language("grammar", SONAR_GRAMMAR).automaton
_HEADS, _NEW_HEAD = 200, 0.2  # that are kept, and the chance that a turn draws another
_heads: list[Head] = []


@dataclass(frozen=True)
class Turn:
    """What one person does in one recording. Other movement has no text."""

    face: Face
    text: str = ""
    times_s: Sequence[float] = ()  # around each word


@cache
def recorded_turns(manifest: Path) -> list[Turn]:
    """Return the point clips of a manifest that has `word_times_s`, without the motion of the head."""
    rows = read_manifest(manifest)
    clips = (motion.load() for motion in recorded_motion(rows))
    faces = (Face(points - points.mean((0, 1)), fps).steadied() for points, fps in clips)
    return [Turn(face, row.text, row.word_times_s) for face, row in zip(faces, rows, strict=True)]


def spliced(turns: Sequence[Turn], rng: np.random.Generator) -> Turn:
    """Return a new sentence of one speaker: each word is from any sentence that has a word in that place."""
    rest, fps, turn = turns[0].face.points.mean(0), turns[0].face.fps, turns[rng.integers(len(turns))]
    count, pieces, words = len(turn.text.split()), [], []
    for place in range(count):
        turn = turns[rng.integers(len(turns))] if place and rng.random() < 0.4 else turn
        first, last = np.rint(np.multiply(turn.times_s[place : place + 2], fps)).astype(int)
        points = turn.face.points - turn.face.points.mean(0) + rest
        if not place:
            pieces.append(points[: max(first, 1)])
        piece = points[first : max(last, first + 1)]
        # What separates the two recordings at the join fades over the next frames.
        fading = np.exp(-np.arange(1, len(piece) + 1, dtype=np.float32) / 2.5)[:, None, None]
        pieces.append(piece + (pieces[-1][-1] - points[max(first - 1, 0)]) * fading)
        words.append(turn.text.split()[place])
    times_s = np.cumsum([len(piece) for piece in pieces]) / fps
    return Turn(Face(np.concatenate([*pieces, points[last:]]), fps), " ".join(words), times_s.tolist())


def recorded_turn(turns: Sequence[Turn], rng: np.random.Generator) -> Turn:
    turn = spliced(turns, rng) if rng.random() < 0.6 else turns[rng.integers(len(turns))]
    pace, rest = rng.lognormal(0, 0.08), turn.face.points.mean(0)
    shape = rest * rng.normal(1, 0.02, 3) + rng.normal(0, 0.00015, rest.shape)
    points = (shape + (turn.face.points - rest) * rng.normal(1, 0.07, 3)).astype(np.float32)
    return Turn(Face(points, turn.face.fps * pace), turn.text, np.divide(turn.times_s, pace).tolist())


def person(rng: np.random.Generator) -> Speaker:
    """Return somebody with new habits. A head takes long to draw, so each serves a few people."""
    if not _heads or rng.random() < _NEW_HEAD:
        _heads[:] = [draw_head(rng), *_heads[:_HEADS]]
    return Speaker(_heads[rng.integers(len(_heads))], Habits.draw(rng))


def simulated_turn(speaker: Speaker, rng: np.random.Generator, other: float, rest_s: float = 0.5) -> Turn:
    """With the chance `other`, the speaker does not speak."""
    if rng.random() < other:
        kind = str(rng.choice(_LIKE_SPEECH)) if rng.random() < 0.6 else None
        return Turn(moving(speaker, rng, kind) if rng.random() < 0.93 else mouthing(speaker, "", 1, rng, 1)[0])
    text, pace = _GRAMMAR.sample(rng), 1 if rng.random() < 0.6 else np.exp(rng.uniform(-0.35, 0.45))
    face, times_s = mouthing(speaker, text, pace, rng, rest_s)
    return Turn(face, text, times_s.tolist())


def draw_scene(rng: np.random.Generator, playing: float) -> Scene:
    """Most scenes are the paper's, with four people. The others have laptops, other seats and other probes."""
    users = rng.choice([1, 2, 3, 4], p=[0.36, 0.06, 0.03, 0.55])
    scene = Scene(default_probe(users), ANGLES_DEG[users - 1], rate_hz=48_000, playing=rng.random() < playing)
    if users == 1:
        far_m = np.exp(rng.uniform(np.log(0.25), np.log(2.5)))
        scene = replace(
            scene, probe=_lone_probe(rng), distances_m=(far_m,), playing=scene.playing and rng.random() < 0.3
        )
    elif rng.random() < 0.25:
        scene = replace(scene, distances_m=(rng.uniform(0.6, 2.2) * rng.uniform(0.85, 1.15, users)).tolist())
    posture_deg = rng.normal(0, (12, 9)) * (rng.random() < 0.3)
    return replace(scene, posture_deg=tuple(posture_deg), impaired=rng.random() < (0.4 if users == 1 else 0.12))


def _lone_probe(rng: np.random.Generator) -> Probe:
    low_hz, shape = rng.uniform(18_000, 20_000), rng.choice(["triangle", "sawtooth"])
    other = Sweep(str(shape), round(low_hz, -2), round(low_hz + 2000, -2), rng.choice([0.05, 0.1, 0.25]))
    return [LAPTOP_PROBE, default_probe(1), other, Tones((round(low_hz + 1000, -2),))][
        rng.choice(4, p=[0.5, 0.3, 0.1, 0.1])
    ]
