"""What a listener hears: the transducer rings around one frequency, and the air squares the sound."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Law = Literal["square", "berktay"]
_BERKTAY_HZ = 1000.0  # where the two laws are equally loud


@dataclass(frozen=True)
class Air:
    """`law` is "square" for the envelope squared, or "berktay" for its second derivative, as in the far field."""

    law: Law = "square"
    quality: float = 5.0  # the transducer's Q; 0 is flat
    resonance_hz: float | None = None  # without it, the probe's centre

    def transducer(self, frequencies_hz: np.ndarray, centre_hz: float) -> np.ndarray:
        ratio = np.maximum(frequencies_hz, 1) / (self.resonance_hz or centre_hz)
        return 1 / (1 + 1j * self.quality * (ratio - 1 / ratio))

    def demodulation(self, audio_hz: np.ndarray) -> np.ndarray:
        """Return the gain from the squared envelope to what is heard."""
        return (audio_hz / _BERKTAY_HZ) ** 2 if self.law == "berktay" else np.ones_like(audio_hz)
