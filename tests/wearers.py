"""Simulated wearers, for the tests of vibration and verification."""

from functools import cache

import numpy as np

from mouthed.vibration.simulator.headset import Fitting
from mouthed.vibration.simulator.people import Person
from mouthed.vibration.simulator.speech import Script

SENTENCE = "how do i change my profile picture"


@cache
def wearer(number):
    return Person.draw(np.random.default_rng([77, number]))


@cache
def spoken(person, take, text=SENTENCE, motion="still"):
    """A log of one person, with the headset put on afresh for each take."""
    rng = np.random.default_rng([78, person, take])
    return Fitting.draw(rng).worn(wearer(person), Script.of(text, wearer(person).habits, rng), rng, motion)


def played(person, take):
    """That person's voice from a loudspeaker."""
    rng = np.random.default_rng([79, person, take])
    voice = wearer(person).voice(Script.of(SENTENCE, wearer(person).habits, rng), rng)
    return Fitting.draw(rng).replayed(voice, rng)
