"""Voice features: activity detection, pitch by harmonic combs, and the amplitudes and relative phases of harmonics.

A sampling rate of 1 kHz leaves one to four harmonics and no formant. Their relative phases give the shape of the
glottal pulse, which a magnitude spectrogram discards.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfftfreq

from mouthed.core.kernels import kernel
from mouthed.sensors.vibration.bands import VOICE_RATE_HZ

HOP = 20  # samples
CHANNELS = {"harmonics": 37, "detailed": 77}
"""How many of the features each view of a voice network takes."""
REACH = 24  # samples on each side of a frame's centre
_POINTS = 256
HZ = rfftfreq(_POINTS, 1 / VOICE_RATE_HZ)
WINDOW = np.hanning(2 * REACH + 3)[1:-1].astype(np.float32)
_FIRST_UPPER_BIN = np.searchsorted(HZ, 125)  # 100 Hz, and the blur of the window
# A frame is so much shorter than its transform that a matrix is three times as fast as the FFT.
_TURNS = np.outer(np.arange(-REACH, REACH + 1), HZ) / VOICE_RATE_HZ
_DFT = np.exp(-2j * np.pi * _TURNS).astype(np.complex64).view(np.float32)
_UPPER_BAND = np.linalg.qr(_DFT[:, 2 * _FIRST_UPPER_BIN :].T, mode="r").T  # those bins' energy, in fewer columns
_LOWEST_HZ, _HIGHEST_HZ, _STEPS = 70, 400, 120
_PITCHES_HZ = np.geomspace(_LOWEST_HZ, _HIGHEST_HZ, _STEPS + 1)
_HARMONICS = 4
_TOP_BIN = len(HZ) - 5
_FIRST_BAND_BIN, _BAND_BINS, _BANDS = 20, 6, 18
_PERIODIC_FIT = 0.4  # noise and taps reach this in 1% of frames, a voice in 90%
_PITCH_CELLS = 24
_LOG_RANGE = math.log(_HIGHEST_HZ / _LOWEST_HZ)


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


def harmonics(voiced: np.ndarray, detune: np.ndarray | float = 0) -> np.ndarray:
    """Describe the spectra [..., T, F] of voiced frames as [..., T, 77], whatever their level.

    Training adds `detune` to the logarithm of the pitch. The columns are:

    0: how well a pitch fits. 1 and 2-25: the pitch, and the same over 24 cells. 26: the frame's level.
    27-30: the harmonics' levels. 31-36: their relative phases. 37-54: the levels of 18 bands.
    55-58: the levels between harmonics, which hold the breath. 59-60: the pitch's step, and its size.
    61-76: each harmonic's spectral slope and curvature, which hold its shimmer and jitter.
    """
    rows = voiced.reshape(-1, len(HZ))
    sizes = np.abs(rows)
    levels = np.sqrt(energy(sizes)) + 1e-20
    out = np.empty((len(rows), CHANNELS["detailed"]), np.float32)
    _describe(rows, sizes, levels, np.sqrt(sizes) @ _COMBS, out)
    out, levels = out.reshape(*voiced.shape[:-1], -1), levels.reshape(voiced.shape[:-1])
    steps = np.diff(out[..., 1], prepend=out[..., :1, 1]) * _LOG_RANGE
    height = out[..., 1:2] + detune / _LOG_RANGE
    cells = _PITCH_CELLS * height - np.arange(_PITCH_CELLS, dtype=np.float32)
    out[..., 1:2], out[..., 2:26] = 6 * height - 3, 2 * np.exp(np.maximum(cells * cells / -2, -20))  # no subnormals
    out[..., 26] = np.log(levels / np.sqrt((levels**2).mean(-1, keepdims=True)))
    out[..., 59], out[..., 60] = np.tanh(25 * steps), np.log(np.minimum(np.abs(steps) + 0.003, 0.135)) + 4
    out[..., 61:] = np.tanh(out[..., 61:])
    return out


def pitch_hz(described: np.ndarray) -> np.ndarray:
    """Return the pitch of each frame of `harmonics`."""
    return _LOWEST_HZ * np.exp((described[..., 1] + 3) / 6 * _LOG_RANGE)


@kernel(fastmath=True)
def _describe(spectra: np.ndarray, sizes: np.ndarray, levels: np.ndarray, fits: np.ndarray, out: np.ndarray) -> None:
    """Fill in what each frame alone decides. `fits` [N, pitches] are those of the combs."""
    for n in range(len(spectra)):
        spectrum, size, row, unit = spectra[n], sizes[n], out[n], 1 / levels[n]
        row[0], row[1] = _best_pitch(fits[n], size)
        spacing, first, last = _LOWEST_HZ * math.exp(row[1] * _LOG_RANGE) * _POINTS / VOICE_RATE_HZ, 0j, 0j
        for k in range(_HARMONICS):
            at, between = round(spacing * (k + 1)), round(spacing * (k + 1.5))
            partial = spectrum[at] * unit if at < _TOP_BIN else 0j
            level = math.sqrt(partial.real**2 + partial.imag**2)
            row[27 + k] = math.log(level + 0.005) + 3 if at < _TOP_BIN else 0
            row[55 + k] = math.log(size[between] * unit + 0.005) + 3.5 if between < _TOP_BIN else 0
            turn = partial * (1 / (level + 1e-6))
            if k:
                shape = turn * (last * first).conjugate()  # the same wherever the frame begins
                row[30 + k], row[33 + k] = shape.real, shape.imag
            first, last = first if k else turn, turn
            at, against = min(at, _TOP_BIN), partial.conjugate() * (2 * unit / (level**2 + 1e-4))
            slope = (spectrum[at + 2] - spectrum[at - 2]) * against
            bend = (spectrum[at + 3] + spectrum[at - 3] - 1.6 * spectrum[at]) * against
            row[61 + k], row[65 + k], row[69 + k], row[73 + k] = slope.real, slope.imag, bend.real, bend.imag
        for band in range(_BANDS):
            power = 0.0
            for at in range(_FIRST_BAND_BIN + _BAND_BINS * band, _FIRST_BAND_BIN + _BAND_BINS * (band + 1)):
                power += (size[at] * unit) ** 2
            row[37 + band] = math.log(power / _BAND_BINS + 2.5e-5) / 4 + 1.5


@kernel(fastmath=True)
def _best_pitch(fits: np.ndarray, size: np.ndarray) -> tuple[float, float]:
    """Return how well the best comb fits, from -2 to 2, and its place in the range of log-pitch, from 0 to 1."""
    best, total = 1, 1e-30
    for at in range(2, _STEPS):
        best = at if fits[at] > fits[best] else best
    for one in size:
        total += one
    below, fit, above = fits[best - 1], fits[best], fits[best + 1]
    between = min(max(0.5 * (below - above) / min(below - 2 * fit + above, -1e-6 * math.sqrt(total)), -1), 1)
    return 4 * fit / math.sqrt(total) - 2, (best + between) / _STEPS


def periodic(described: np.ndarray) -> np.ndarray:
    """Mark the frames of `harmonics` that have a pitch."""
    return described[..., 0] > 4 * _PERIODIC_FIT - 2
