"""Features for liveness detection: the voice's loudness, and the movement that is most synchronous with it.

A jaw opens as the voice grows loud, so its acceleration resembles the second derivative of the loudness. That reference
steers a minimum-variance beamformer over the three axes, which suppresses the frequencies and directions of body
motion. Nothing here depends on the sensor's orientation or units.
"""

import math

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from mouthed.core.kernels import kernel
from mouthed.sensors.vibration.bands import FRAME_RATE_HZ

CHANNELS = 15
_JAW_S = 0.03  # the smoothing of the jaw's reference signal
_TOP_HZ = 33  # below where the band fades out
_SMOOTHING_HZ = 1.6
# Diagonal loading of the movement's cross-spectrum, for two views: one keeps faint detail, one only strong motion.
_DIAGONAL_LOADINGS = (2e-4, 3.0)
_TAPER = np.sin(np.linspace(0, np.pi / 2, 22)[1:-1]) ** 2


def synchrony(loudness: np.ndarray, movement: np.ndarray) -> np.ndarray:
    """Take loudness [T] and movement [T, 3], both in units of the voice's rms. Return [T, CHANNELS]."""
    frames, length = len(loudness), next_fast_len(len(loudness), real=True)
    spectra = rfft(_tapered(np.vstack([loudness, movement.T])), length) / np.sqrt(frames)
    signals = irfft(_beamformed(spectra, FRAME_RATE_HZ / length), length)[:, :frames] * np.float32(frames**0.5)
    heard, guesses, jerk = signals[:2], signals[4:8], signals[8:]
    guesses /= guesses.std(1, keepdims=True) + 1e-9
    rest = [loudness, np.log(np.abs(loudness) + 0.05), np.log((jerk**2).sum(0) + 1e-3) / 4]
    return np.arcsinh(np.vstack([signals[:8], heard * guesses[:2], heard * guesses[2:], *rest], dtype=np.float32)).T


@kernel()
def _beamformed(spectra: np.ndarray, step_hz: float) -> np.ndarray:
    """Fit the jaw's direction by generalised least squares, in the spectra [4, F] of the loudness and the axes.

    Return 11 spectra. For each of two views: the movement in that direction, whitened and then at its own level, and
    the jaw and the loudness under the same whitening. Then the jerk of each axis.
    """
    count = math.ceil(_TOP_HZ / step_hz - 1e-9)
    loud, moved, hz = spectra[0, :count], spectra[1:, :count], np.arange(count) * step_hz
    jaw = loud * (-((hz / 5) ** 2) * np.exp(-2 * (np.pi * hz * _JAW_S) ** 2))
    power = _cross_spectra(moved, max(round(_SMOOTHING_HZ / step_hz / 2), 3))
    out, inverse = np.zeros((11, spectra.shape[1]), np.complex64), np.empty((count, 3, 3))
    for view, loading in enumerate(_DIAGONAL_LOADINGS):
        normal, target = np.zeros((3, 3)), np.zeros(3)
        for f in range(count):
            _invert(power[f], loading, inverse[f])
            for i, j in np.ndindex(3, 3):
                normal[i, j] += inverse[f, i, j] * (jaw[f].real ** 2 + jaw[f].imag ** 2)
                target[i] += inverse[f, i, j] * (jaw[f].conjugate() * moved[j, f]).real
        _invert(normal, 1e-9, normal)
        direction = normal[0] * target[0] + normal[1] * target[1] + normal[2] * target[2] + 1e-12
        direction /= math.sqrt(direction[0] ** 2 + direction[1] ** 2 + direction[2] ** 2)
        for f in range(count):
            heard, gain = 0j, 0.0
            for i, j in np.ndindex(3, 3):
                heard += direction[i] * inverse[f, i, j] * moved[j, f]
                gain += direction[i] * inverse[f, i, j] * direction[j]
            out[view, f], out[2 + view, f] = heard / math.sqrt(gain), heard / gain
            out[4 + view, f], out[6 + view, f] = jaw[f] * math.sqrt(gain), loud[f] * math.sqrt(gain)
    for axis, f in np.ndindex(3, count):
        out[8 + axis, f] = moved[axis, f] * 0.1j * hz[f]
    return out


@kernel()
def _cross_spectra(moved: np.ndarray, reach: int) -> np.ndarray:
    """From [3, F] to the real cross-spectra [F, 3, 3], averaged over `reach` bins on each side."""
    count = moved.shape[1]
    power = np.zeros((count, 3, 3))
    for f, offset in np.ndindex(count, 2 * reach + 1):
        near = (f + offset - reach) % (2 * count)
        near = min(near, 2 * count - 1 - near)  # mirrored at the ends
        for i in range(3):
            for j in range(3):
                power[f, i, j] += (moved[i, near] * moved[j, near].conjugate()).real
    return power / (2 * reach + 1)


@kernel()
def _invert(matrix: np.ndarray, loading: float, out: np.ndarray) -> None:
    """Invert a symmetric [3, 3] matrix by its cofactors, after adding `loading` to its diagonal."""
    a, d, f = matrix[0, 0] + loading, matrix[1, 1] + loading, matrix[2, 2] + loading
    b, c, e = matrix[0, 1], matrix[0, 2], matrix[1, 2]
    scale = 1 / (a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d))
    out[0, 0], out[1, 1], out[2, 2] = scale * (d * f - e * e), scale * (a * f - c * c), scale * (a * d - b * b)
    out[0, 1] = out[1, 0] = scale * (c * e - b * f)
    out[0, 2] = out[2, 0] = scale * (b * e - c * d)
    out[1, 2] = out[2, 1] = scale * (b * c - a * e)


def _tapered(signals: np.ndarray) -> np.ndarray:
    """Taper the ends of [rows, T], against the spectral leakage of strong body motion."""
    signals = signals - signals.mean(1, dtype=float, keepdims=True)
    fade = _TAPER[: signals.shape[1] // 2]
    signals[:, : len(fade)] *= fade
    signals[:, -len(fade) :] *= fade[::-1]
    return signals
