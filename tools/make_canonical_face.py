"""Make video's canonical face, and fit how each articulator moves it: python tools/make_canonical_face.py MANIFEST.

The manifest lists videos of speech, with `word_times_s`. A new face changes the features: raise `VideoSensor.version`.
"""

from pathlib import Path
from string import ascii_lowercase

import numpy as np
import typer
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import mouthed
from mouthed.core.files import atomic_file
from mouthed.data.manifest import Row
from mouthed.sensors.face.motion import Habits, speak
from mouthed.sensors.video import topology
from mouthed.sensors.video.canonical import FILE, aligned
from mouthed.sensors.video.frontend import Landmarker

_EYES_MM = 90.0  # between their outer corners
_FPS = 100.0
# `visemes` goes by spelling, so GRID's letters and irregular words are spelled as they sound.
_LETTERS = "ay bee see dee ee ef jee aych igh jay kay el em en ow pee kew ar es tee ew vee dubbelew ex wigh zed"
_SPELLING = {"one": "wan", "two": "too", "four": "fo", "eight": "ate", "by": "bigh"}
_SPELLING |= dict(zip(ascii_lowercase, _LETTERS.split(), strict=True))


def _upright(landmarks: np.ndarray) -> np.ndarray:
    across = landmarks[topology.RIGHT_EYE_CORNER] - landmarks[topology.LEFT_EYE_CORNER]
    size, down = np.linalg.norm(across), landmarks[topology.CHIN_TIP] - landmarks[10]
    x, y = across / size, down - across * (across @ down) / size**2
    axes = np.array([x, y / np.linalg.norm(y), np.cross(x, y) / np.linalg.norm(y)])
    return (landmarks - landmarks[topology.RIGID].mean(0)) @ axes.T * _EYES_MM / size


def _articulators(row: Row, times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return what a simulated person would do at those times, if they said each word when the real one did."""
    spelled = (_SPELLING.get(word, word) for word in row.text.split())
    motion = speak(" ".join(spelled), Habits.draw(rng), _FPS, rng)
    real, own = row.word_times_s, [*motion.word_times_s[:, 0], motion.word_times_s[-1, 1]]
    frames = _FPS * np.interp(times_s, [real[0] - 1, *real, real[-1] + 1], [own[0] - 1, *own, own[-1] + 1])
    return motion.articulators[frames.round().astype(int).clip(0, len(motion.articulators) - 1)]


def main(manifest: Path) -> None:
    rng, template, faces, articulators = np.random.default_rng(0), None, [], []
    for row in mouthed.read_manifest(manifest):
        found = [face for face in Landmarker().faces(mouthed.read(row.path)) if face.landmarks is not None]
        template = _upright(found[0].landmarks)[topology.RIGID] if template is None else template
        faces += [aligned(face.landmarks.astype(float), template) for face in found]
        articulators.append(_articulators(row, np.array([face.time_s for face in found]), rng))
    known = np.c_[np.ones(len(faces)), np.concatenate(articulators)]
    fit = np.linalg.lstsq(known, np.reshape(faces, (len(faces), -1)))[0].reshape(-1, topology.LANDMARKS, 3)
    fit[0] = _upright(fit[0])
    # Each landmark is averaged with its twin across the midline, which takes away what is lopsided in this one face.
    mirrored = fit * (-1, 1, 1)
    twins = linear_sum_assignment(cdist(fit[0] + fit[1], mirrored[0] + mirrored[1], "sqeuclidean"))[1]
    rest, *articulation = (fit + mirrored[:, twins]) / 2
    with atomic_file(FILE) as file:
        shapes = {"rest": rest - rest[topology.RIGID].mean(0), "articulation": articulation}
        np.savez_compressed(file, **{name: np.array(shape, np.float32) for name, shape in shapes.items()})


if __name__ == "__main__":
    typer.run(main)
