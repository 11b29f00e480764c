"""What the face check looks at: the loudness of the voice, beside the movement that keeps time with it best.

A jaw opens as the voice grows loud, so its acceleration resembles the second derivative of the loudness. That guess
steers a beamformer over the three axes, which turns down whatever frequencies and directions the body fills.
Nothing here depends on how the sensor is turned, or on its units.
"""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.ndimage import uniform_filter1d

from mouthed.vibration.bands import FRAME_RATE_HZ

CHANNELS = 15
_JAW_S = 0.03  # how sluggish the guessed jaw is
_TOP_HZ = 33  # below where the band fades out
_SMOOTHING_HZ = 1.6
_FLOORS = (2e-4, 3.0)  # added to the movement's spectrum: one view hears faint detail, the other only what is strong
_TAPER = np.sin(np.linspace(0, np.pi / 2, 22)[1:-1]) ** 2


def synchrony(loudness: np.ndarray, movement: np.ndarray) -> np.ndarray:
    """Take loudness [T] and movement [T, 3], both in units of the voice's rms. Return [T, CHANNELS]."""
    frames, length = len(loudness), next_fast_len(len(loudness), real=True)
    hz = rfftfreq(length, 1 / FRAME_RATE_HZ)
    hz = hz[hz < _TOP_HZ]
    spectra = rfft(_tapered(np.column_stack([loudness, movement])), length, axis=0)[: len(hz)] / np.sqrt(frames)
    loud, moved = spectra[:, 0], spectra[:, 1:]
    jaw = -loud * (hz / 5) ** 2 * np.exp(-2 * (np.pi * hz * _JAW_S) ** 2)
    bins = 2 * max(round(_SMOOTHING_HZ / hz[1] / 2), 3) + 1
    power = uniform_filter1d((moved[:, :, None] * moved[:, None].conj()).real, bins, axis=0)
    views = [_beamformed(moved, jaw, loud, power + floor * np.eye(3)) for floor in _FLOORS]
    signals = irfft(np.concatenate(views), length)[:, :frames].reshape(2, 4, frames) * np.sqrt(frames)
    guesses = signals[:, 2:] / (signals[:, 2:].std(2, keepdims=True) + 1e-9)
    heard, along = signals[:, 0], signals[:, 1]
    jerk = irfft(moved * (hz[:, None] / 10 * 1j), length, axis=0)[:frames]
    unrest = np.log(frames * (jerk**2).sum(1) + 1e-3) / 4
    channels = [*heard, *along, *guesses[:, 0], *guesses[:, 1], *(heard * guesses[:, 0]), *(heard * guesses[:, 1])]
    return np.arcsinh(np.stack([*channels, loudness, np.log(np.abs(loudness) + 0.05), unrest], 1)).astype(np.float32)


def _beamformed(moved: np.ndarray, jaw: np.ndarray, loud: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Fit the jaw's direction by generalised least squares. Return four spectra [4, F].

    They are the movement in that direction, whitened and then at its own level, and the jaw and the loudness under
    the same whitening.
    """
    inverse = _inverse(power)
    weighed = np.einsum("fij,fj->fi", inverse, moved)
    normal = np.tensordot(np.abs(jaw) ** 2, inverse, 1) + 1e-9 * np.eye(3)
    direction = np.linalg.solve(normal, (jaw.conj() @ weighed).real) + 1e-12
    direction /= np.linalg.norm(direction)
    gain = np.sqrt(inverse @ direction @ direction)
    heard = weighed @ direction / gain
    return np.stack([heard, heard / gain, jaw * gain, loud * gain])


def _inverse(matrices: np.ndarray) -> np.ndarray:
    """By cofactors, for symmetric [F, 3, 3]: several times faster than a LAPACK call for each."""
    (a, b, c), (_, d, e), (_, _, f) = matrices.transpose(1, 2, 0)
    xx, xy, xz, yy, yz, zz = d * f - e * e, c * e - b * f, b * e - c * d, a * f - c * c, b * c - a * e, a * d - b * b
    return (np.array([xx, xy, xz, xy, yy, yz, xz, yz, zz]) / (a * xx + b * xy + c * xz)).T.reshape(-1, 3, 3)


def _tapered(signals: np.ndarray) -> np.ndarray:
    """Fade the ends, or a body that moves strongly would spill over every frequency."""
    signals = signals - signals.mean(0, dtype=float)
    fade = _TAPER[: len(signals) // 2, None]
    signals[: len(fade)] *= fade
    signals[len(signals) - len(fade) :] *= fade[::-1]
    return signals
