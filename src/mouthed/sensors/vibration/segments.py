"""Segmentation into prominent visemes by change-point detection: each vowel, with the mouth's opening and closing."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks

from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.bands import FRAME_RATE_HZ
from mouthed.sensors.vibration.utterance import HOP_S, Utterance

_PROMINENCE_DB = 4
_VOWEL_REACH = 15  # hops
_MOUTH_REACH = 25  # frames
_VARIANCE_FRAMES = 9


@dataclass(frozen=True)
class Viseme:
    """Times in seconds, in this order."""

    opening_s: float
    vowel_start_s: float
    vowel_end_s: float
    closing_s: float


def prominent_visemes(utterance: Utterance, movement: np.ndarray) -> list[Viseme]:
    """`movement` [T, 3] is without the body's motion. Movement alone, as in a smile or a yawn, gives no viseme."""
    log_variance = np.log(moving_variance(movement) + 1e-9)
    found = []
    for start_s, end_s in _vowels(utterance):
        start, end = (min(round(time_s * FRAME_RATE_HZ), len(log_variance)) for time_s in (start_s, end_s))
        before, after = log_variance[:start][::-1][:_MOUTH_REACH], log_variance[end:][:_MOUTH_REACH]
        opening_s, closing_s = (change_point(side) / FRAME_RATE_HZ for side in (before, after))
        found.append(Viseme(*(round(time_s, 2) for time_s in (start_s - opening_s, start_s, end_s, end_s + closing_s))))
    return found


def vowel_energy_db(utterance: Utterance) -> np.ndarray:
    """Return the energy above 100 Hz of each hop, in dB."""
    energies = voice.upper_energy(voice.windows(utterance.signal))
    return 10 * np.log10(gaussian_filter1d(energies, 0.7) + 1e-9)


def moving_variance(movement: np.ndarray) -> np.ndarray:
    mean, square = (uniform_filter1d(movement**power, _VARIANCE_FRAMES, axis=0) for power in (1, 2))
    return np.maximum(square - mean**2, 0).sum(1)


def change_point(series: np.ndarray) -> int:
    """Return how many values come before the likeliest change of mean and variance, or all if they are too few."""
    if len(series) < 4:
        return len(series)
    counts = np.arange(2, len(series) - 1)

    def cost(values: np.ndarray) -> np.ndarray:
        mean, square = (np.cumsum(values**power)[1:-2] / counts for power in (1, 2))
        return counts * np.log(square - mean**2 + 0.01 * series.var() + 1e-12)

    centred = series.astype(float) - series.mean()
    return int(counts[np.argmin(cost(centred) + cost(centred[::-1])[::-1])])


def _vowels(utterance: Utterance) -> list[tuple[float, float]]:
    """Each prominent peak of energy that has a pitch, as far as the change point on either side of it."""
    energy_db, pitched = vowel_energy_db(utterance), np.zeros(len(utterance.sounding), bool)
    pitched[utterance.sounding] = voice.periodic(utterance.harmonics)
    peaks = [at for at in find_peaks(energy_db, prominence=_PROMINENCE_DB, distance=4)[0].tolist() if pitched[at]]
    size, vowels = 10 ** (energy_db / 20), []
    for previous, peak, following in zip([0, *peaks], peaks, [*peaks[1:], len(size)], strict=False):
        sides = size[previous : peak + 1][::-1][:_VOWEL_REACH], size[peak:following][:_VOWEL_REACH]
        before, after = (change_point(side[: side.argmin() + 1]) - 0.5 for side in sides)
        vowels.append(((peak - before) * HOP_S, (peak + after) * HOP_S))
    return vowels
