"""Transmit beamforming on a uniform linear array: zero-forcing weights steer a beam to each listener."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.sonar.probe import SOUND_M_S

_DIAGONAL_LOADING = 1e-4  # keeps the weights finite at a frequency where two listeners look alike to the array
_MAX_POWER_RATIO = 4.0  # times the power of a beam without nulls


@dataclass(frozen=True)
class LinearArray:
    """Angle 0 is straight ahead. A positive angle is on the side of the last channel."""

    elements: int = 8
    spacing_m: float = 0.0082

    def response(self, angles_deg: Sequence[float] | np.ndarray, frequencies_hz: np.ndarray) -> np.ndarray:
        """Return the far-field steering vectors [frequencies, angles, elements]."""
        places_m = (np.arange(self.elements) - (self.elements - 1) / 2) * self.spacing_m
        leads_s = np.sin(np.radians(angles_deg))[:, None] * places_m / SOUND_M_S
        return np.exp(2j * np.pi * frequencies_hz[:, None, None] * leads_s)

    def weights(self, angles_deg: Sequence[float], frequencies_hz: np.ndarray, nulls: bool = True) -> np.ndarray:
        """Return [frequencies, elements, beams]. A beam has a gain of 1 at its listener, and nulls at the others."""
        response = self.response(angles_deg, frequencies_hz)
        steered = response.conj().mT / self.elements
        if not nulls:
            return steered
        return steered @ np.linalg.inv(response @ steered + _DIAGONAL_LOADING * np.eye(len(angles_deg)))

    def pattern(self, weights: np.ndarray, angles_deg: np.ndarray, frequency_hz: float) -> np.ndarray:
        """Return the gains [angles, beams] of one frequency's weights [elements, beams]."""
        return self.response(angles_deg, np.array([frequency_hz]))[0] @ weights

    def check(self, angles_deg: Sequence[float], frequency_hz: float) -> None:
        if not all(abs(angle) < 90 for angle in angles_deg):
            raise MouthedError("an angle is not in front of the array. Give degrees between -90 and 90.")
        weights = self.weights(angles_deg, np.array([frequency_hz]))[0]
        gains = np.abs(self.pattern(weights, np.array(angles_deg), frequency_hz).diagonal())
        if gains.min() < 0.9 or self.elements * np.square(np.abs(weights)).sum(0).max() > _MAX_POWER_RATIO:
            cause = (
                f"{self.elements} elements cannot keep listeners at {', '.join(f'{a:g}' for a in angles_deg)} degrees"
            )
            raise MouthedError(f"{cause} apart. Spread them further, or use more elements.")
