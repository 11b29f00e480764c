"""Audio-visual fusion: a lip sensor and a microphone as one sensor, whose frames hold the lips and then the voice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.audio.features import SLACK_S, VOICE_VALUES, Voice
from mouthed.sensors.audio.sensor import SENSOR as AUDIO
from mouthed.sensors.base import RATE_HZ, Features, Hints, Layout, LipSensor, Listener, Match, Recording, Settings

if TYPE_CHECKING:
    from mouthed.sensors.augmentation import AugmentationConfig


@dataclass(frozen=True, eq=False)
class FusedClip:
    """A recording of the lips, with a voice that starts and ends with it."""

    lips: Any
    audio: Voice | Path
    start_s: float = 0.0  # of a file of audio
    end_s: float | None = None

    @property
    def sensor(self) -> str:
        return self.lips.sensor

    @property
    def seconds(self) -> float:
        return self.lips.seconds

    @cached_property
    def voice(self) -> Voice:
        if isinstance(self.audio, Voice):
            return self.audio.cut(self.start_s, self.end_s)
        return Voice.read(self.audio, self.start_s, self.end_s)

    def cut(self, start_s: float, end_s: float | None) -> Self:
        last_s = self.end_s if end_s is None else self.start_s + end_s
        return replace(self, lips=self.lips.cut(start_s, end_s), start_s=self.start_s + start_s, end_s=last_s)


class FusedSensor(LipSensor):
    """With the setting `lips` at 0, the lips are not even tracked."""

    def __init__(self, lips: LipSensor) -> None:
        if not lips.frame_shape:
            raise MouthedError(f"{lips.name} cannot be fused with audio. Leave out front_end.audio.")
        self._lips, self.name, self.version, self.presets = lips, lips.name, lips.version, lips.presets

    @property
    def cached(self) -> bool:
        return self._lips.cached

    def claims(self, path: Path) -> Match:
        return self._lips.claims(path)

    def accepts(self, recording: Recording) -> bool:
        return self._lips.accepts(recording)

    def hints_for(self, path: Path, hints: Hints) -> Hints:
        own = path if self._lips.has_soundtrack(path) else None
        return replace(self._lips.hints_for(path, hints), audio=hints.audio or own)

    def read(self, path: Path, hints: Hints) -> Recording:
        return self.with_audio(self._lips.read(path, hints), hints.audio)

    def with_audio(self, recording: Recording, audio: Voice | Path | None) -> Recording:
        if isinstance(recording, FusedClip):
            return recording
        if audio is None:
            remedy = "Name a WAV or FLAC file in an `audio` column, or give it as --audio"
            raise MouthedError(f"comes without the audio that this model needs. {remedy}.")
        return FusedClip(recording, audio)

    def features(self, recording: FusedClip, settings: Settings) -> Features:
        if not settings.get("lips", 1):
            return AUDIO.features(recording.voice, {})
        voice, seen = recording.voice, self._lips.features(recording.lips, {})
        count = len(seen.frames)
        if abs(voice.seconds - count / RATE_HZ) > SLACK_S:
            cause = f"lasts {count / RATE_HZ:.1f} s, and its audio {voice.seconds:.1f} s"
            raise MouthedError(f"{cause}. Cut the two so that they start and end together.")
        return replace(seen, frames=np.c_[seen.frames.reshape(count, -1), voice.log_mel(count)], speech=seen.span)

    def in_noise(
        self, recording: FusedClip, clean: Features, settings: Settings, noisy: Callable[[Voice], Voice]
    ) -> Features:
        if not settings.get("lips", 1):
            return AUDIO.in_noise(recording.voice, clean, {}, noisy)
        heard = noisy(recording.voice).log_mel(len(clean.frames))
        return replace(clean, frames=np.c_[clean.frames[:, :-VOICE_VALUES], heard])

    def layout(self, settings: Settings) -> Layout:
        return "audio"

    def augment(
        self, batch: np.ndarray, settings: Settings, config: AugmentationConfig, rng: np.random.Generator
    ) -> np.ndarray:
        voices = AUDIO.augment(batch[..., -VOICE_VALUES:], {}, config, rng)
        if not settings.get("lips", 1):
            return voices
        lips = batch[..., :-VOICE_VALUES].reshape(*batch.shape[:2], *self._lips.frame_shape)
        return np.concatenate([self._lips.augment(lips, {}, config, rng).reshape(*batch.shape[:2], -1), voices], -1)

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        raise MouthedError("a model that needs audio cannot be taught. Take one that reads lips alone.")

    def listener(self, settings: Settings) -> Listener:
        raise MouthedError("a model that needs audio cannot stream. Take one that reads lips alone.")

    def sample(self, settings: Settings, folder: Path) -> tuple[Path, str]:
        return self._lips.sample({}, folder)

    def in_memory(self, recording: FusedClip) -> FusedClip:
        return FusedClip(self._lips.in_memory(recording.lips), recording.voice)
