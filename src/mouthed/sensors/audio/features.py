"""A voice, and its log-mel spectrogram at the frame rate of the lips."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from mouthed.core.audio import SUFFIXES, Audio
from mouthed.core.errors import MouthedError, about, require
from mouthed.sensors.base import RATE_HZ
from mouthed.sensors.containers import open_container

BANDS, _STEPS = 40, 2  # in each frame of the lips
VOICE_VALUES = _STEPS * BANDS
FLOOR, SPREAD = 1e-3, 3.0  # a value is log(1 + power / FLOOR) / SPREAD, where the mean power is 1
MAX_SECONDS = 1800
_WINDOW_S, _SOUNDTRACK_HZ = 0.032, 16_000
_LOW_HZ, _HIGH_HZ = 60, 7600
SLACK_S = 0.5  # by which audio and lips may differ in length


@dataclass(frozen=True, eq=False)
class Voice:
    samples: np.ndarray  # [N]
    rate_hz: float

    sensor: ClassVar[str] = "audio"

    @classmethod
    def read(cls, path: Path, start_s: float = 0, end_s: float | None = None) -> Self:
        """Read a WAV or FLAC file, or the sound of a video."""
        with about(path):
            if path.suffix.lower() not in SUFFIXES:
                return cls(_soundtrack(path, start_s, end_s), _SOUNDTRACK_HZ).cut(0, None)
            audio = Audio.open(path)
            if audio.rate_hz < 2 * _HIGH_HZ:
                raise MouthedError(f"has {audio.rate_hz:g} samples a second. Give audio of 16 kHz or more.")
            blocks = audio.blocks(*_span(audio.seconds, audio.rate_hz, start_s, end_s))
            return cls(np.concatenate([block.mean(1) for block in blocks]), audio.rate_hz)

    def cut(self, start_s: float, end_s: float | None) -> Self:
        return replace(self, samples=self.samples[slice(*_span(self.seconds, self.rate_hz, start_s, end_s))])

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
        starts = (np.arange(frames * _STEPS) * self.rate_hz / (RATE_HZ * _STEPS)).astype(int)
        padded = np.pad(self.samples - self.samples.mean(), (size // 2, size + int(2 * SLACK_S * self.rate_hz)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, size)
        taper, bank = np.hanning(size).astype(np.float32), _mel_bank(np.fft.rfftfreq(size, 1 / self.rate_hz))
        pieces = np.array_split(starts, len(starts) // 1000 + 1)
        power = np.concatenate([np.abs(np.fft.rfft(windows[piece] * taper)) ** 2 @ bank for piece in pieces])
        return (np.log1p(power / (FLOOR * power.mean() + 1e-20)) / SPREAD).reshape(frames, -1).astype(np.float32)


def _span(seconds: float, rate_hz: float, start_s: float, end_s: float | None) -> tuple[int, int]:
    end_s = min(end_s or seconds, seconds)
    if not 0 < end_s - start_s <= MAX_SECONDS:
        raise MouthedError(f"must hold up to {MAX_SECONDS} s from {start_s:g} s on. Fix start_s and end_s.")
    return int(start_s * rate_hz), int(end_s * rate_hz) + 1


def _mel_bank(hz: np.ndarray) -> np.ndarray:
    edges = np.geomspace(700 + _LOW_HZ, 700 + _HIGH_HZ, BANDS + 2) - 700
    return np.stack([np.interp(hz, edges[band : band + 3], (0, 1, 0)) for band in range(BANDS)], 1)


def _soundtrack(path: Path, start_s: float, end_s: float | None) -> np.ndarray:
    """Return a part of the sound of a video file, mixed down, at `_SOUNDTRACK_HZ`."""
    with open_container(path) as container:
        if not container.streams.audio:
            raise MouthedError("has no sound, which this model needs. Name a WAV or FLAC file in an `audio` column.")
        first, last = (round(at_s * _SOUNDTRACK_HZ) for at_s in (start_s, end_s or start_s + MAX_SECONDS + 1))
        resampler, parts, at = require("av", "video").AudioResampler("flt", "mono", _SOUNDTRACK_HZ), [], 0
        for frame in (each for coded in chain(container.decode(audio=0), [None]) for each in resampler.resample(coded)):
            parts.append(frame.to_ndarray()[0, max(first - at, 0) : max(last - at, 0)].copy())
            if (at := at + frame.samples) >= last:
                break
        return np.concatenate(parts)
