"""Simulated people who say several things, with rests between."""

import numpy as np

from mouthed.sensors.depth.simulator import PLACEMENTS, Person, film
from mouthed.sensors.face.motion import speak
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.sensors.sonar.simulator.bodies import Face, body
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, mouthing
from mouthed.sensors.sonar.simulator.room import Room, SeatedPerson, record

RATE = 48_000


def long_take(person, texts):
    """Return one depth clip, and when each text ends in it."""
    rng, motions, ends_s = np.random.default_rng(0), [], []
    for text in texts:
        motion = speak(text, person.habits, 30, rng, rest_s=1.1)
        ends_s.append(sum(map(len, motions)) / 30 + motion.word_times_s.max(initial=0))
        motions.append(motion.articulators)
    return film(person.head, np.concatenate(motions), PLACEMENTS["handheld"], rng, 30).clip, ends_s


def heard(turns, probe=LAPTOP_PROBE, seed=0, turn_s=3.2):
    """Return 16-bit samples of turns, each of which has a text for every beam."""
    rng, sitters, frames = np.random.default_rng(seed), [], round(50 * turn_s)
    for beam, angle in enumerate(ANGLES_DEG[len(probe.shifts_s) - 1]):
        person = Person.draw(np.random.default_rng(beam))
        faces = [mouthing(person, texts[beam], 1, rng, 0.9)[0] for texts in turns]
        points = np.concatenate([face.points[np.arange(frames).clip(0, len(face.points) - 1)] for face in faces])
        sitters.append(
            SeatedPerson(angle, 1.0, body(Face(points, 50, faces[0].triangles), len(turns) * turn_s, rng, (0, 0)))
        )
    return (2**15 * record(probe, sitters, len(turns) * turn_s, Room(RATE, 0.3), rng, None)).astype("<i2")
