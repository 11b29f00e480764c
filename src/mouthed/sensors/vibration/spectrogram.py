"""SAFARI's input: a spectrogram of each axis, 1.6 s long, around each prominent viseme."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from mouthed.sensors.vibration.bands import FRAME, VOICE_RATE_HZ
from mouthed.sensors.vibration.motion_removal import MotionRemover
from mouthed.sensors.vibration.segments import prominent_visemes
from mouthed.sensors.vibration.utterance import Utterance

FRAMES, BINS = 100, 64
MOVEMENT_BINS = 13  # up to 100 Hz
_POINTS, _HOP = 2 * BINS, 16
_WINDOW = (np.hanning(_POINTS) / 4).astype(np.float32)


@dataclass(frozen=True)
class Spectrogram:
    sizes: np.ndarray  # [3, T + FRAMES, BINS], compressed; silent at both ends
    centres: list[int]  # a frame for each viseme

    @classmethod
    def of(cls, utterance: Utterance, remove_motion: MotionRemover) -> Self:
        face, fast = remove_motion(utterance.bands.movement), utterance.bands.voice
        slow = [np.interp(np.arange(len(fast)), FRAME * (np.arange(len(face)) + 0.45), axis) for axis in face.T]
        signal = np.pad(fast.T + np.array(slow, np.float32), ((0, 0), (BINS, BINS)))
        frames = sliding_window_view(signal, _POINTS, axis=1)[:, ::_HOP]
        sizes = np.log1p(4 * np.abs(rfft(frames * _WINDOW)[..., :BINS]))
        middles_s = [(viseme.opening_s + viseme.closing_s) / 2 for viseme in prominent_visemes(utterance, face)]
        last = sizes.shape[1] - 1
        centres = [min(round(middle_s * VOICE_RATE_HZ / _HOP), last) for middle_s in middles_s] or [last // 2]
        return cls(np.pad(sizes, ((0, 0), (FRAMES // 2, FRAMES // 2), (0, 0))), centres)

    def around(self, centre: int) -> np.ndarray:
        return self.sizes[:, centre : centre + FRAMES]

    def visemes(self) -> np.ndarray:
        """Return [visemes, 3, FRAMES, BINS]."""
        return np.stack([self.around(centre) for centre in self.centres])
