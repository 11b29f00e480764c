"""What is said: SAFARI's 30 commands and its 11 visemes, laid out in time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.face.motion import Habits, speak
from mouthed.face.visemes import VISEMES, visemes

RATE_HZ = 1000
COMMANDS = (
    "open facebook dot com", "what's my battery", "open beat saber", "how do i change my profile picture",
    "show me my packages", "send a message", "call my mother", "set the volume to full", "turn off bluetooth",
    "teleport", "take a picture", "shut down", "disable airplane mode", "turn on airplane mode",
    "what's the weather next week", "find some racing games", "show my favorite videos", "show me events",
    "go to photoshop", "use with gaze", "hide menu", "thank you", "hey facebook", "open library",
    "lower the volume to three", "reset view", "reset guardian", "turn on airlink", "restart", "show me my alarms",
)  # fmt: skip

# Each of the 11: the mouth shapes of `face.visemes` that it joins, how strongly it is voiced, and its first formant.
ELEVEN = {
    "JCH": (("sh",), 0.1, 300), "PMB": (("p",), 0.2, 250), "FV": (("f",), 0.1, 300), "RW": (("r", "w"), 0.6, 330),
    "DTS": (("t", "s", "th"), 0.1, 300), "GKN": (("k", "l"), 0.35, 300),
    "A": (("a",), 1.0, 720), "E": (("e",), 1.0, 540), "I": (("i",), 1.0, 320), "O": (("o",), 1.0, 520),
    "U": (("u",), 1.0, 350),
}  # fmt: skip
_OF_SHAPE = {shape: name for name, (shapes, _, _) in ELEVEN.items() for shape in shapes}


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
            _, voicing[span], formant_hz[span] = ELEVEN[name]
        return voicing, formant_hz
