"""Band splitting by DCT: a log as a voice band, and a movement band of the face and the body below it."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.fft import dct, idct, next_fast_len

from mouthed.sensors.vibration.log import VibrationLog

VOICE_RATE_HZ = 1000
FRAME_RATE_HZ = 100
FRAME = VOICE_RATE_HZ // FRAME_RATE_HZ
_VOICE_FROM_HZ = (85, 115)  # footsteps reach up to here; a deeper voice is known by its other harmonics
_MOVEMENT_UNTIL_HZ = (50, 35)
_NARROW_UNTIL = (0.5125, 0.4125)  # of a slower sensor's rate


@dataclass(frozen=True)
class Bands:
    voice: np.ndarray  # [FRAME * T, 3] at VOICE_RATE_HZ
    movement: np.ndarray  # [T, 3] at FRAME_RATE_HZ
    steady: np.ndarray = field(default_factory=lambda: np.zeros(3))  # the mean, which neither band has

    @classmethod
    def of(cls, log: VibrationLog) -> Self:
        """Split and resample in one transform. Axes that the log lacks are zero."""
        frames = int(log.seconds * FRAME_RATE_HZ)
        axes = np.array(log.samples.T, order="C")
        steady = np.zeros(3)
        steady[: len(axes)] = axes.mean(1)
        cosines, padded = _padded_dct((axes - steady[: len(axes), None]).T, log.rate_hz, columns=3)
        voice = _band(cosines, padded, FRAME * padded, _VOICE_FROM_HZ)
        return cls(voice[: FRAME * frames], _band(cosines, padded, padded, _MOVEMENT_UNTIL_HZ)[:frames], steady)

    @classmethod
    def unpack(cls, frames: np.ndarray) -> Self:
        return cls(frames[:, :FRAME].reshape(-1, 3), frames[:, FRAME])

    def scaled(self, gains: np.ndarray | float) -> Self:
        return type(self)(self.voice * gains, self.movement * gains, self.steady * gains)

    def narrowed(self, rate_hz: float) -> Self:
        """Return what a slower sensor would have kept."""
        cosines, padded = _padded_dct(self.voice, VOICE_RATE_HZ)
        ramp_hz = (round(_NARROW_UNTIL[0] * rate_hz), round(_NARROW_UNTIL[1] * rate_hz))
        return replace(self, voice=_band(cosines, padded, FRAME * padded, ramp_hz)[: len(self.voice)])

    def pack(self) -> np.ndarray:
        """Return both bands as frames [T, FRAME + 1, 3]."""
        return np.concatenate([self.voice.reshape(-1, FRAME, 3), self.movement[:, None]], 1)


def movement_band(signal: np.ndarray) -> np.ndarray:
    """Filter [FRAME * T, columns] at VOICE_RATE_HZ exactly as the movement was, to [T, columns]."""
    cosines, padded = _padded_dct(signal, VOICE_RATE_HZ)
    return _band(cosines, padded, padded, _MOVEMENT_UNTIL_HZ)[: len(signal) // FRAME]


def _padded_dct(samples: np.ndarray, rate_hz: float, columns: int = 1) -> tuple[np.ndarray, int]:
    """Return the cosine transform [columns, K], which has no jump at the ends, and how many frames it spans."""
    frames = next_fast_len(int(np.ceil(len(samples) / rate_hz * FRAME_RATE_HZ)), real=True)
    count, given = samples.shape
    padded = np.zeros((max(columns, given), max(round(frames * rate_hz / FRAME_RATE_HZ), count)), np.float32)
    padded[:given, :count] = samples.T
    padded[:, count:] = padded[:, count - 1 :: -1][:, : padded.shape[1] - count]
    return dct(padded, norm="forward", overwrite_x=True), frames


def _band(cosines: np.ndarray, frames: int, length: int, ramp_hz: tuple[float, float]) -> np.ndarray:
    """Return [length, columns] after a gain that rises smoothly from 0 to 1 between the two ends of `ramp_hz`."""
    kept = cosines[:, :length]
    return idct(kept * _gains(frames, kept.shape[1], ramp_hz), n=length, norm="forward", overwrite_x=True).T


@lru_cache(256)
def _gains(frames: int, count: int, ramp_hz: tuple[float, float]) -> np.ndarray:
    hz = np.arange(count, dtype=np.float32) * (FRAME_RATE_HZ / (2 * frames))
    ramp = np.clip((hz - ramp_hz[0]) / (ramp_hz[1] - ramp_hz[0]), 0, 1)
    return ramp * ramp * (3 - 2 * ramp)
