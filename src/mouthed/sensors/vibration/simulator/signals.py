"""The simulator's signal processing: levels, resonators, spectra and band-limited noise."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

RATE_HZ = 1000


def rms(signal: np.ndarray) -> float:
    """Return the root mean square over time of the vector's length."""
    return float(np.sqrt((signal**2).sum() / len(signal)))


def at_level(signal: np.ndarray, level: float) -> np.ndarray:
    return signal * level / (rms(signal) or 1)


def resonance(hz: np.ndarray, centre_hz: np.ndarray | float, q: float) -> np.ndarray:
    """The complex response of a mass on a spring: 1 far below `centre_hz`, and `q` at it."""
    return 1 / (1 - (hz / centre_hz) ** 2 + 1j * hz / (centre_hz * q))


def peak(hz: np.ndarray, centre_hz: np.ndarray | float, q: float) -> np.ndarray:
    """A response of 1 at `centre_hz` that falls to 0 on both sides."""
    return resonance(hz, centre_hz, q) * 1j * hz / (centre_hz * q)


def spectrum(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies [F, 1] and the spectrum [F, axes], with room for a filter's tail."""
    length = 2 * next_fast_len(len(signal) // 2 + 200)
    return rfftfreq(length, 1 / RATE_HZ)[:, None], rfft(signal.reshape(len(signal), -1), length, axis=0)


def waveform(bins: np.ndarray, length: int) -> np.ndarray:
    return irfft(bins, axis=0)[:length]


def band_noise(length: int, axes: int, centre_hz: float, q: float, rng: np.random.Generator) -> np.ndarray:
    """Return [length, axes] with an rms of 1 over the axes together."""
    hz, bins = spectrum(rng.normal(size=(length + RATE_HZ, axes)))
    return at_level(waveform(bins * peak(hz, centre_hz, q) ** 2, length + RATE_HZ)[RATE_HZ:], 1)


def acceleration(position: np.ndarray) -> np.ndarray:
    return np.gradient(np.gradient(position, axis=0), axis=0) * RATE_HZ**2


def direction(rng: np.random.Generator) -> np.ndarray:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)
