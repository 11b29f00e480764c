"""Finding the audio that, once the transducer and the air have distorted it, sounds as it should."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from mouthed.sonar.modulation import Modulation, envelope

STEPS = 4


@dataclass(frozen=True)
class Chain:
    """One block's way from audio to the squared envelope at the listener."""

    carriers: np.ndarray  # [beams, N] complex
    response: np.ndarray  # [N] of the equaliser and the transducer together
    audible: np.ndarray  # [N // 2 + 1] the share of each audio frequency that is carried
    modulation: Modulation

    def spectra(self, audio: np.ndarray) -> np.ndarray:
        return fft.fft(self.carriers * envelope(audio, self.modulation))

    def heard(self, audio: np.ndarray) -> np.ndarray:
        """Return the spectra [beams, N // 2 + 1] that audio [beams, N] leaves, on its own scale."""
        pressure = fft.ifft(self.spectra(audio) * self.response)
        return fft.rfft(pressure.real**2 + pressure.imag**2) / 2


def predistort(target: np.ndarray, chain: Chain, steps: int = STEPS) -> np.ndarray:
    """Return audio [beams, N] that is heard as the spectra `target`.

    With the transducer equalised, the chain's Jacobian is nearly the identity. So the error itself is a Newton step,
    and needs neither a gradient nor a step size.
    """
    count = chain.carriers.shape[1]
    spectra = target * chain.audible
    for _ in range(steps):
        spectra = spectra + (target - chain.heard(fft.irfft(spectra, count))) * chain.audible
    return fft.irfft(spectra, count)
