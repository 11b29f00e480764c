"""Simulated speakers: a source-filter voice, a head that conducts it, and a face that moves the headset.

They say SAFARI's 30 commands, in its 11 visemes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mouthed.sensors.face.motion import Habits, speak
from mouthed.sensors.vibration.simulator.signals import RATE_HZ, acceleration, band_noise, peak, resonance
from mouthed.text.visemes import VISEMES, visemes

COMMANDS = (
    "open facebook dot com", "what's my battery", "open beat saber", "how do i change my profile picture",
    "show me my packages", "send a message", "call my mother", "set the volume to full", "turn off bluetooth",
    "teleport", "take a picture", "shut down", "disable airplane mode", "turn on airplane mode",
    "what's the weather next week", "find some racing games", "show my favorite videos", "show me events",
    "go to photoshop", "use with gaze", "hide menu", "thank you", "hey facebook", "open library",
    "lower the volume to three", "reset view", "reset guardian", "turn on airlink", "restart", "show me my alarms",
)  # fmt: skip

# Each of the 11: the mouth shapes of `text.visemes` that it joins, how strongly it is voiced, and its first formant.
SAFARI_VISEMES = {
    "JCH": (("sh",), 0.1, 300), "PMB": (("p",), 0.2, 250), "FV": (("f",), 0.1, 300), "RW": (("r", "w"), 0.6, 330),
    "DTS": (("t", "s", "th"), 0.1, 300), "GKN": (("k", "l"), 0.35, 300),
    "A": (("a",), 1.0, 720), "E": (("e",), 1.0, 540), "I": (("i",), 1.0, 320), "O": (("o",), 1.0, 520),
    "U": (("u",), 1.0, 350),
}  # fmt: skip
_OF_SHAPE = {shape: name for name, (shapes, _, _) in SAFARI_VISEMES.items() for shape in shapes}
_HARMONICS = np.arange(1, 8)
_TISSUE_S = 0.02  # how much the cheeks smooth a movement on its way to the headset
# How far the jaw, and then each of the other articulators, moves the headset. Lips and tongue barely reach it.
_REACH = np.array([1, 0.2, 0.2, 0.15, 0.05, 0.05])


@dataclass(frozen=True)
class Script:
    """One utterance, before any voice or headset. Arrays have a row for each millisecond."""

    articulators: np.ndarray  # [N, articulators]
    spans: list[tuple[str, float, float]]  # each viseme, its start and its end in seconds

    @classmethod
    def of(cls, text: str, habits: Habits, rng: np.random.Generator) -> Self:
        motion = speak(text, habits, RATE_HZ, rng)
        spans: list[tuple[str, float, float]] = []
        for word, (start_s, end_s) in zip(text.split(), motion.word_times_s, strict=True):
            if shapes := visemes(word):
                ends = np.cumsum([0, *(VISEMES[shape][2] for shape in shapes)])
                edges_s = (start_s + (end_s - start_s) * ends / ends[-1]).tolist()
                spans += zip(map(_OF_SHAPE.__getitem__, shapes), edges_s, edges_s[1:], strict=False)
        return cls(motion.articulators, spans)

    @classmethod
    def expression(cls, name: str) -> Self:
        """A "smile" or a "yawn": the face moves, and there is no voice."""
        target = {"smile": (0.1, 0.6, 1.3, -0.3, 0, 0), "yawn": (1.8, 0.8, 0, 0, 0, 0)}[name]
        time_s = np.arange(3 * RATE_HZ) / RATE_HZ
        return cls(np.outer(np.tanh((time_s - 0.8) / 0.1) - np.tanh((time_s - 2.2) / 0.15), target) / 2, [])

    def sounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the strength of voicing [N] and the first formant [N] in Hz, as steps."""
        voicing, formant_hz = np.zeros(len(self.articulators)), np.full(len(self.articulators), 450.0)
        for name, start_s, end_s in self.spans:
            span = slice(round(start_s * RATE_HZ), round(end_s * RATE_HZ))
            _, voicing[span], formant_hz[span] = SAFARI_VISEMES[name]
        return voicing, formant_hz


@dataclass(frozen=True)
class Person:
    habits: Habits
    pitch_hz: float
    melody: float  # the spread of pitch within an utterance, as a share
    glottis: np.ndarray  # [harmonics] complex: the shape of one pulse of the vocal folds
    formants: float  # above 1 is a short vocal tract
    skull_hz: np.ndarray  # [2] resonances between the throat and the face
    cheeks: np.ndarray  # [articulators, 3] where each articulator pushes the headset

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        high = rng.random() < 0.5
        shape = rng.normal(0, 0.25, len(_HARMONICS)) + 1j * rng.normal(-0.8 * _HARMONICS, 0.6)
        cheeks = rng.normal(0, 0.6, (len(_REACH), 3))
        cheeks[0] = rng.normal([0, 0.8, 0.6], 0.25)
        return cls(
            habits=Habits.draw(rng),
            pitch_hz=(205 if high else 118) * rng.lognormal(0, 0.13),
            melody=rng.uniform(0.04, 0.12),
            glottis=np.exp(shape) * _HARMONICS ** -rng.uniform(0.6, 1.8),
            formants=(1.1 if high else 0.95) * rng.lognormal(0, 0.05),
            skull_hz=rng.uniform([120, 280], [280, 460]),
            cheeks=cheeks * _REACH[:, None],
        )

    def mimicking(self, victim: Person, rng: np.random.Generator) -> Self:
        """Take on all that can be seen or heard of how the victim speaks. The throat and the head stay one's own."""
        pitch_hz = victim.pitch_hz * rng.lognormal(0, 0.03)
        return replace(self, habits=victim.habits, pitch_hz=pitch_hz, melody=victim.melody)

    def voice(self, script: Script, rng: np.random.Generator) -> np.ndarray:
        """Return the vibration [N] that reaches the face, at no particular level."""
        voicing, formant_hz = (gaussian_filter1d(steps, 0.012 * RATE_HZ) for steps in script.sounds())
        length = len(voicing)
        tune = self.melody * (band_noise(length, 1, 1.2, 1, rng)[:, 0] + np.linspace(1, -1, length))
        jitter = 0.01 * band_noise(length, 1, 30, 0.7, rng)[:, 0]
        pitch_hz = self.pitch_hz * np.exp(rng.normal(0, 0.04) + tune + jitter)
        hz = pitch_hz[:, None] * _HARMONICS
        response = resonance(hz, self.formants * formant_hz[:, None], 4) * np.clip((RATE_HZ / 2 - hz) / 30, 0, 1)
        response *= 1 + 1.5 * sum(peak(hz, centre_hz, 3) for centre_hz in self.skull_hz)
        effort = np.exp(rng.normal(0, 0.1, len(_HARMONICS)) + 1j * rng.normal(0, 0.15, len(_HARMONICS)))
        harmonics = self.glottis * effort * response * np.exp(2j * np.pi * np.cumsum(hz, 0) / RATE_HZ)
        stress = np.exp(0.2 * band_noise(length, 1, 2, 1, rng)[:, 0])
        return harmonics.real.sum(1) * voicing * stress * (0.5 + script.articulators[:, 0].clip(0))

    def movement(self, script: Script) -> np.ndarray:
        """Return the acceleration [N, 3] that the face gives the headset, at no particular level."""
        return acceleration(gaussian_filter1d(script.articulators @ self.cheeks, _TISSUE_S * RATE_HZ, axis=0))
