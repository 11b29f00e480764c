"""Features for liveness detection: the voice's loudness, and the movement that is most synchronous with it.

A jaw opens as the voice grows loud, so its acceleration resembles the second derivative of the loudness. That reference
steers a minimum-variance beamformer over the three axes, which suppresses the frequencies and directions of body
motion. Nothing here depends on the sensor's orientation or units.
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.ndimage import uniform_filter1d

from mouthed.sensors.vibration.bands import FRAME_RATE_HZ

CHANNELS = 15
_JAW_S = 0.03  # the smoothing of the jaw's reference signal
_TOP_HZ = 33  # below where the band fades out
_SMOOTHING_HZ = 1.6
# Diagonal loading of the movement's cross-spectrum, for two views: one keeps faint detail, one only strong motion.
_DIAGONAL_LOADINGS = np.array([[2e-4], [3.0]])
_ROWS, _COLUMNS = np.triu_indices(3)
_SQUARE = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # where each entry of a symmetric matrix is among its upper six
_TAPER = np.sin(np.linspace(0, np.pi / 2, 22)[1:-1]) ** 2


def synchrony(loudness: np.ndarray, movement: np.ndarray) -> np.ndarray:
    """Take loudness [T] and movement [T, 3], both in units of the voice's rms. Return [T, CHANNELS]."""
    frames, length = len(loudness), next_fast_len(len(loudness), real=True)
    hz = rfftfreq(length, 1 / FRAME_RATE_HZ)
    hz = hz[hz < _TOP_HZ]
    spectra = rfft(_tapered(np.vstack([loudness, movement.T])), length)[:, : len(hz)] / np.sqrt(frames)
    loud, moved = spectra[0], spectra[1:]
    jaw = loud * (-((hz / 5) ** 2) * np.exp(-2 * (np.pi * hz * _JAW_S) ** 2))
    bins = 2 * max(round(_SMOOTHING_HZ / hz[1] / 2), 3) + 1
    power = uniform_filter1d((moved[_ROWS] * moved[_COLUMNS].conj()).real, bins)
    stacked = np.concatenate([*_beamformed(moved, jaw, loud, power), moved * (0.1j * hz)], dtype=np.complex64)
    signals = irfft(stacked, length)[:, :frames] * np.float32(frames**0.5)
    heard, guesses, jerk = signals[:2], signals[4:8], signals[8:]
    guesses /= guesses.std(1, keepdims=True) + 1e-9
    rest = [loudness, np.log(np.abs(loudness) + 0.05), np.log((jerk**2).sum(0) + 1e-3) / 4]
    return np.arcsinh(np.vstack([signals[:8], heard * guesses[:2], heard * guesses[2:], *rest], dtype=np.float32)).T


def _beamformed(moved: np.ndarray, jaw: np.ndarray, loud: np.ndarray, power: np.ndarray) -> list[np.ndarray]:
    """Fit the jaw's direction in `moved` [3, F] by generalised least squares. Return four spectra [views, F].

    They are the movement in that direction, whitened and then at its own level, and the jaw and the loudness under
    the same whitening.
    """
    inverse = _inverse(power)
    normal = inverse @ np.abs(jaw) ** 2 + 1e-9 * np.eye(3)
    direction = np.linalg.solve(normal, (inverse * (jaw.conj() * moved).real).sum((2, 3))[..., None]) + 1e-12
    direction /= np.sqrt((direction**2).sum(1, keepdims=True))
    weights = (inverse * direction[..., None]).sum(1)
    gain = np.sqrt((weights * direction).sum(1))
    heard = (weights * moved).sum(1) / gain
    return [heard, heard / gain, jaw * gain, loud * gain]


def _inverse(power: np.ndarray) -> np.ndarray:
    """From the upper six entries [6, F] to [views, 3, 3, F]. Cofactors are far faster than a LAPACK call for each."""
    (a, d, f), (b, c, e) = power[[0, 3, 5], None] + _DIAGONAL_LOADINGS, power[[1, 2, 4]]
    upper = np.stack([d * f - e * e, c * e - b * f, b * e - c * d, a * f - c * c, b * c - a * e, a * d - b * b], 1)
    return (upper / (a * upper[:, 0] + b * upper[:, 1] + c * upper[:, 2])[:, None])[:, _SQUARE]


def _tapered(signals: np.ndarray) -> np.ndarray:
    """Taper the ends of [rows, T], against the spectral leakage of strong body motion."""
    signals = signals - signals.mean(1, dtype=float, keepdims=True)
    fade = _TAPER[: signals.shape[1] // 2]
    signals[:, : len(fade)] *= fade
    signals[:, -len(fade) :] *= fade[::-1]
    return signals
