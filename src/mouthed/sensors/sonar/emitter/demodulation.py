"""Self-demodulation in a parametric loudspeaker, and the pre-distortion that corrects it.

The transducer is a resonator, and the air's nonlinearity squares the envelope of the ultrasound.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import fft

from mouthed.sensors.sonar.modulation import Modulation, envelope

Law = Literal["square", "berktay"]
_BERKTAY_HZ = 1000.0  # where the two laws are equally loud
STEPS = 2


@dataclass(frozen=True)
class DemodulationModel:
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


@dataclass(frozen=True)
class ForwardModel:
    """The forward model of one block: modulation, equaliser and transducer, then the squared envelope."""

    carriers: np.ndarray  # [beams, N] complex
    response: np.ndarray  # [N] of the equaliser and the transducer together
    audible: np.ndarray  # [N // 2 + 1] the share of each audio frequency that is carried
    modulation: Modulation

    def modulated(self, audio: np.ndarray) -> np.ndarray:
        """Return the spectra [beams, N] of the carriers with audio on them, given its spectra [beams, N // 2 + 1]."""
        return fft.fft(self.carriers * envelope(audio, self.carriers.shape[1], self.modulation), overwrite_x=True)

    def heard(self, audio: np.ndarray) -> np.ndarray:
        """Return the spectra that are demodulated from the audio's spectra, on the same scale."""
        pressure = fft.ifft(self.modulated(audio) * self.response, overwrite_x=True)
        return fft.rfft(0.5 * (pressure * pressure.conj()).real)


def predistort(target: np.ndarray, chain: ForwardModel, steps: int = STEPS) -> np.ndarray:
    """Return the spectra of audio that is heard as the spectra `target`.

    With the transducer equalised, the chain's Jacobian is nearly the identity. So the error itself is a Newton step,
    and needs neither a gradient nor a step size.
    """
    audio = target * chain.audible
    for _ in range(steps):
        audio += (target - chain.heard(audio)) * chain.audible
    return audio
