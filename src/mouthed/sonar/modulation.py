"""Ways to put audio on a carrier. Each gives the complex envelope that multiplies it."""

from typing import Literal

import numpy as np
from scipy import fft

Modulation = Literal["upper", "double", "root"]


def envelope(audio: np.ndarray, modulation: Modulation) -> np.ndarray:
    """Return the envelope of audio [..., samples] between -1 and 1. Its square is about 1 + 2 * audio."""
    if modulation == "double":
        return 1 + audio
    if modulation == "root":
        return np.sqrt(np.maximum(1 + 2 * audio, 0))
    return 1 + analytic(audio)


def analytic(audio: np.ndarray) -> np.ndarray:
    """Return audio [..., samples] plus j times its Hilbert transform, for audio without a constant part."""
    return fft.ifft(2 * fft.rfft(audio), audio.shape[-1])
