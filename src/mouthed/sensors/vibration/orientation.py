"""Undoing inverted axes. iOS and Android report opposite signs, and the sign of the voice is part of its embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.sensors.vibration.gait import coupling, jaw_reference
from mouthed.sensors.vibration.utterance import Utterance

_ONE_INVERTED = 1 - 2 * np.eye(3)
_CLEARLY_BETTER = 0.2  # in cosine: fittings of one headset differ by less
_OPPOSITE = -0.5  # a cosine that no posture of a speaking head gives
_MIN_JAW_LOGS, _MIN_JAW_AGREEMENT = 3, 0.7  # the length of the mean direction, without which it may be chance


@dataclass(frozen=True)
class Orientation:
    """Mean directions on the sensor's axes. One that was not seen is zero."""

    gravity: list[float]
    voice: list[float]  # its sign means nothing
    jaw: list[float]  # stands in for gravity, in logs without it

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> Self:
        """Take logs that agree with each other, as `agreeing` returns them."""
        voices = np.array([one.voice_axis for one in utterances])
        jaw = np.mean(list(map(_jaw, utterances)), 0)
        agreed = len(utterances) >= _MIN_JAW_LOGS and np.linalg.norm(jaw) > _MIN_JAW_AGREEMENT
        means = [sum(_unit(one.gravity) for one in utterances), np.sign(voices @ voices[0]) @ voices, jaw * agreed]
        return cls(*(_unit(np.asarray(mean, float)).round(3).tolist() for mean in means))

    def align(self, utterance: Utterance) -> Utterance:
        """Return the utterance with its axes signed as they are here.

        The voice's direction tells whether one axis is inverted against the others, and gravity whether all are.
        """
        fits = np.abs(_ONE_INVERTED * utterance.voice_axis @ self.voice)
        mirrored = fits.max() > abs(utterance.voice_axis @ self.voice) + _CLEARLY_BETTER
        signs = _ONE_INVERTED[fits.argmax()] if mirrored else np.ones(3)
        if any(self.gravity) and utterance.gravity.any():
            inverted = signs * _unit(utterance.gravity) @ self.gravity < _OPPOSITE
        else:
            inverted = any(self.jaw) and signs * _jaw(utterance) @ self.jaw < _OPPOSITE - _CLEARLY_BETTER
        return utterance.with_signs(-signs if inverted else signs) if mirrored or inverted else utterance


def agreeing(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Sign the axes of logs from several devices alike, as most of them have it."""
    some = utterances[:: max(len(utterances) // 9, 1)]
    candidates = (Orientation.of([one]) for one in some)
    usual = max(candidates, key=lambda orientation: sum(orientation.align(one) is one for one in some))
    return list(map(usual.align, utterances))


def _jaw(utterance: Utterance) -> np.ndarray:
    if utterance.is_moving:
        return np.zeros(3)
    return _unit(coupling(jaw_reference(utterance.signal), utterance.bands.movement))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)
