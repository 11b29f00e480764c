"""Voice features: activity detection, pitch by harmonic combs, and the amplitudes and relative phases of harmonics.

A sampling rate of 1 kHz leaves one to four harmonics and no formant. Their relative phases give the shape of the
glottal pulse, which a magnitude spectrogram discards.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfftfreq

from mouthed.sensors.vibration.bands import VOICE_RATE_HZ

HOP = 20  # samples
CHANNELS = 37
REACH = 24  # samples on each side of a frame's centre
_POINTS = 256
HZ = rfftfreq(_POINTS, 1 / VOICE_RATE_HZ)
WINDOW = np.hanning(2 * REACH + 3)[1:-1].astype(np.float32)
_FIRST_UPPER_BIN = np.searchsorted(HZ, 125)  # 100 Hz, and the blur of the window
# A frame is so much shorter than its transform that a matrix is three times as fast as the FFT.
_DFT = np.exp(-2j * np.pi * np.outer(np.arange(-REACH, REACH + 1), HZ) / VOICE_RATE_HZ).astype(np.complex64).view(np.float32)
_UPPER_BAND = np.linalg.qr(_DFT[:, 2 * _FIRST_UPPER_BIN :].T, mode="r").T  # keeps those bins' energy, in fewer columns
_LOWEST_HZ, _HIGHEST_HZ, _STEPS = 70, 400, 120
_PITCHES_HZ = np.geomspace(_UPPER_BAND = np.linalg.qr(_DFT[:, 2 * _FIRST_UPPER_BIN :].T, mode="r").T  # keeps those bins' energy, in fewer columns
_LOWEST_HZ, _HIGHEST_HZ, _STEPS + 1)
_HARMONICS = np.arange(1, 5, dtype=np.float32)
_PERIODIC_FIT = 0.4  # noise and taps reach this in 1% of frames, a voice in 90%
_PITCH_CELLS = np.arange(24, dtype=np.float32)


def _combs() -> np.ndarray:
    """For each pitch, weights [F] that are positive on its harmonics and negative between them."""
    order = HZ[:, None] / _PITCHES_HZ
    combs = np.cos(2 * np.pi * order) * np.select([order >= 0.75, order > 0.25], [1, 0.5])
    combs *= ((HZ > 55) / np.sqrt(np.maximum(HZ, 60)))[:, None]
    return (combs / np.linalg.norm(np.maximum(combs, 0), axis=0)).astype(np.float32)


_COMBS = _combs()


def main_axis(voice: np.ndarray) -> np.ndarray:
    """Return the direction [3] in which `voice` [N, 3] is strongest.

    This is the first principal component. Its sign changes the pulse's shape, so it is fixed to agree with the
    sensor's nearest axes, which holds between fittings of the headset.
    """
    direction = np.linalg.eigh(voice.T @ voice)[1][:, -1]
    return (direction * np.copysign(1, (direction**3).sum())).astype(np.float32)


def windows(signal: np.ndarray) -> np.ndarray:
    """Cut a signal [N] into tapered frames [T, samples]. Frame t is centred on sample HOP * t."""
    margin = np.zeros(REACH, signal.dtype)
    return sliding_window_view(np.concatenate([margin, signal, margin]), len(WINDOW))[::HOP] * WINDOW


def energy(frames: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", frames, frames)


def upper_energy(frames: np.ndarray) -> np.ndarray:
    """Return each frame's energy above 100 Hz, which footsteps hardly reach and even a deep voice fills."""
    return energy(frames @ _UPPER_BAND)


def sounding(frames: np.ndarray) -> np.ndarray:
    """Mark the frames [T] whose upper energy is within 20 dB of the loudest, and well above the quietest."""
    ranked = np.sort(energies := upper_energy(frames))
    return energies > max(4 * ranked[len(ranked) // 20], 0.01 * ranked[-1 - len(ranked) // 20])


def spectra(frames: np.ndarray) -> np.ndarray:
    """Return [..., F], complex, with phases measured at each frame's centre."""
    flat = frames.reshape(-1, len(WINDOW)).astype(np.float32, copy=False)
    return (flat @ _DFT).view(np.complex64).reshape(*frames.shape[:-1], len(HZ))


def pitch(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take magnitudes [..., F]. Return the pitch in Hz [..., 1], and how well it fits [..., 1], from 0 to 1."""
    fits = np.sqrt(sizes / (sizes.sum(-1, keepdims=True) + 1e-30)) @ _COMBS
    best = fits[..., 1:-1].argmax(-1, keepdims=True) + 1
    below, fit, above = _take_last_axis(fits, best + np.arange(-1, 2).reshape(3, *[1] * best.ndim))
    between = np.clip(0.5 * (below - above) / np.minimum(below - 2 * fit + above, -1e-6), -1, 1)
    return _LOWEST_HZ * (_HIGHEST_HZ / _LOWEST_HZ) ** ((best + between).astype(np.float32) / _STEPS), fit


def harmonics(voiced: np.ndarray, detune: np.ndarray | float = 0) -> np.ndarray:
    """Describe the spectra [..., T, F] of voiced frames as [..., T, CHANNELS], whatever their level.

    Training adds `detune` to the logarithm of the pitch.
    """
    sizes = np.abs(voiced)
    level = np.sqrt(energy(sizes))[..., None] + 1e-20
    pitch_hz, fit = pitch(sizes)
    bins = np.rint(pitch_hz * _HARMONICS / HZ[1]).astype(int)
    heard = bins < len(HZ) - 5
    partials = _take_last_axis(voiced, np.minimum(bins, len(HZ) - 1)) * (heard / level)
    turns = partials * (1 / (np.abs(partials) + 1e-6))
    shape = turns[..., 1:] * (turns[..., :-1] * turns[..., :1]).conj()  # the same wherever the frame begins
    height = (np.log(pitch_hz / _LOWEST_HZ) + detune) / math.log(_HIGHEST_HZ / _LOWEST_HZ)
    columns = [
        4 * fit - 2,
        6 * height - 3,
        2 * np.exp(-np.minimum((len(_PITCH_CELLS) * height - _PITCH_CELLS) ** 2 / 2, 20)),  # subnormals are slow
        np.log(level / np.sqrt((level**2).mean(-2, keepdims=True))),
        (np.log(np.abs(partials) + 0.005) + 3) * heard,
        shape.real,
        shape.imag,
    ]
    return np.concatenate(columns, -1, dtype=np.float32)


def periodic(described: np.ndarray) -> np.ndarray:
    """Mark the frames of `harmonics` that have a pitch."""
    return described[..., 0] > 4 * _PERIODIC_FIT - 2


def _take_last_axis(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`take_along_axis` on the last axis, without its overhead."""
    return rows.take(columns + np.arange(0, rows.size, rows.shape[-1]).reshape(*rows.shape[:-1], 1))
