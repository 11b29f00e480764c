"""Amplitude modulation of audio onto a carrier: upper sideband (SSB), double sideband (DSB) or square-root AM."""

from typing import Literal

import numpy as np
from scipy import fft

Modulation = Literal["upper", "double", "root"]


def envelope(spectra: np.ndarray, count: int, modulation: Modulation) -> np.ndarray:
    """Return the envelope [..., count] of audio between -1 and 1, from its spectra. Its square is about 1 + 2 audio."""
    if modulation == "upper":
        return 1 + analytic(spectra, count)
    audio = fft.irfft(spectra, count)
    return 1 + audio if modulation == "double" else np.sqrt(np.maximum(1 + 2 * audio, 0))


def analytic(spectra: np.ndarray, count: int) -> np.ndarray:
    """Return audio plus j times its Hilbert transform, from the spectra of audio without a constant part."""
    return fft.ifft(2 * spectra, count)
