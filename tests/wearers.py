"""Simulated wearers, for the tests of vibration and verification."""

from functools import cache

import numpy as np

from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.people import Person, Script
from mouthed.sensors.vibration.utterance import Utterance

SENTENCE = "how do i change my profile picture"


@cache
def wearer(number):
    return Person.draw(np.random.default_rng([77, number]))


@cache
def spoken(person, take, text=SENTENCE, motion="still"):
    """A log of one person, with the headset put on afresh for each take."""
    rng = np.random.default_rng([78, person, take])
    return HeadsetFit.draw(rng).worn(wearer(person), Script.of(text, wearer(person).habits, rng), rng, motion)


def played(person, take):
    """That person's voice from a loudspeaker."""
    rng = np.random.default_rng([79, person, take])
    voice = wearer(person).voice(Script.of(SENTENCE, wearer(person).habits, rng), rng)
    return HeadsetFit.draw(rng).replayed(voice, rng)


def typical(model, person):
    """Yield new logs that are much like the person's first six. Tests of the store should not hang on a close call."""
    template = model.scorer.enroll([model.embed(Utterance.of(spoken(person, take))) for take in range(6)])
    for take in range(10, 60):
        utterance = Utterance.of(log := spoken(person, take))
        score = model.scorer.score(template, model.embed(utterance))
        if score > model.calibration.threshold(4) and model.is_live(utterance):
            yield log
