"""Audio that was recorded beside depth, as log-mel frames that go with the lips' or in their place."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError, about
from mouthed.data.manifest import Row
from mouthed.sensors.base import Features, Settings

BANDS, _STEPS = 40, 2  # in each frame of the lips
VOICE_VALUES = _STEPS * BANDS
LIPS_SHAPE = (2, 18, 12)
FLOOR, SPREAD = 1e-3, 3.0  # a value is log(1 + power / FLOOR) / SPREAD, where the mean power is 1
MAX_SECONDS = 1800
_FRAME_HZ, _WINDOW_S = 25, 0.032
_LOW_HZ, _HIGH_HZ = 60, 7600
_SLACK_S = 0.5


@dataclass(frozen=True)
class Voice:
    samples: np.ndarray  # [N]
    rate_hz: float

    @classmethod
    def read(cls, path: Path, start_s: float = 0, end_s: float | None = None) -> Self:
        with about(path):
            audio = Audio.open(path)
            if audio.rate_hz < 2 * _HIGH_HZ:
                raise MouthedError(f"has {audio.rate_hz:g} samples a second. Give audio of 16 kHz or more.")
            end_s = min(end_s or audio.seconds, audio.seconds)
            if not 0 < end_s - start_s <= MAX_SECONDS:
                raise MouthedError(f"must hold up to {MAX_SECONDS} s from {start_s:g} s on. Fix start_s and end_s.")
            blocks = audio.blocks(int(start_s * audio.rate_hz), int(end_s * audio.rate_hz) + 1)
            return cls(np.concatenate([block.mean(1) for block in blocks]), audio.rate_hz)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate_hz

    def in_noise(self, snr_db: float, noise: Voice | None, rng: np.random.Generator) -> Self:
        """Add a random stretch of `noise`, or else white noise. Powers are means over the whole recording."""
        if noise is None:
            added = rng.standard_normal(len(self.samples))
        else:
            from scipy.signal import resample

            needed = int(np.ceil(self.seconds * noise.rate_hz))
            stretch = noise.samples.take(rng.integers(len(noise.samples)) + np.arange(needed), mode="wrap")
            added = resample(stretch, len(self.samples))
        gain = np.sqrt(np.mean(self.samples**2) / (np.mean(added**2) + 1e-20) / 10 ** (snr_db / 10))
        return replace(self, samples=(self.samples + gain * added).astype(np.float32))

    def log_mel(self, frames: int) -> np.ndarray:
        """Return [frames, VOICE_VALUES], which does not depend on the recording's level or rate."""
        size = round(_WINDOW_S * self.rate_hz)
        starts = (np.arange(frames * _STEPS) * self.rate_hz / (_FRAME_HZ * _STEPS)).astype(int)
        padded = np.pad(self.samples - self.samples.mean(), (size // 2, size + int(2 * _SLACK_S * self.rate_hz)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, size)
        taper, bank = np.hanning(size).astype(np.float32), _mel_bank(np.fft.rfftfreq(size, 1 / self.rate_hz))
        pieces = np.array_split(starts, len(starts) // 1000 + 1)
        power = np.concatenate([np.abs(np.fft.rfft(windows[piece] * taper)) ** 2 @ bank for piece in pieces])
        return (np.log1p(power / (FLOOR * power.mean() + 1e-20)) / SPREAD).reshape(frames, -1).astype(np.float32)


def _mel_bank(hz: np.ndarray) -> np.ndarray:
    edges = np.geomspace(700 + _LOW_HZ, 700 + _HIGH_HZ, BANDS + 2) - 700
    return np.stack([np.interp(hz, edges[band : band + 3], (0, 1, 0)) for band in range(BANDS)], 1)


def hears(settings: Settings) -> bool:
    return bool(settings.get("audio"))


def audio_of(row: Row) -> Path:
    if not row.audio:
        raise MouthedError("has no audio, which this model needs. Name a WAV or FLAC file in an `audio` column.")
    return row.audio


def heard(voice: Voice, settings: Settings, lips: Callable[[Settings], Features]) -> Features:
    """Return frames [T, lips + VOICE_VALUES]. With the setting `lips` at 0, the lips are not even read."""
    if not settings.get("lips", 1):
        frames = voice.log_mel(int(voice.seconds * _FRAME_HZ) + 1)
        loudness = np.expm1(SPREAD * frames).mean(1)
        return Features(frames, bool(loudness.max() > 3 * np.quantile(loudness, 0.2)))
    seen = lips({})
    count = len(seen.frames)
    if abs(voice.seconds - count / _FRAME_HZ) > _SLACK_S:
        cause = f"lasts {count / _FRAME_HZ:.1f} s, and its audio {voice.seconds:.1f} s"
        raise MouthedError(f"{cause}. Cut the two so that they start and end together.")
    return Features(np.c_[seen.frames.reshape(count, -1), voice.log_mel(count)], seen.moving, seen.span)
