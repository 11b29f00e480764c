"""A microphone, for speech that is said aloud. It is the baseline for the lips, and can be fused with them."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mouthed.core import audio
from mouthed.sensors.audio.features import SPREAD, Voice
from mouthed.sensors.base import RATE_HZ, Features, Hints, Layout, LipSensor, Match, Settings

if TYPE_CHECKING:
    from mouthed.sensors.augmentation import AugmentationConfig


class AudioSensor(LipSensor):
    name = "audio"
    suffixes = audio.SUFFIXES
    presets = Path(__file__).with_name("presets")

    def claims(self, path: Path) -> Match:
        return min(super().claims(path), Match.POSSIBLE)

    def read(self, path: Path, hints: Hints) -> Voice:
        return Voice.read(path)

    def features(self, recording: Voice, settings: Settings) -> Features:
        frames = recording.log_mel(int(recording.seconds * RATE_HZ) + 1)
        loudness = np.expm1(SPREAD * frames).mean(1)
        return Features(frames, bool(loudness.max() > 3 * np.quantile(loudness, 0.2)))

    def layout(self, settings: Settings) -> Layout:
        return "audio"

    def augment(
        self, batch: np.ndarray, settings: Settings, config: AugmentationConfig, rng: np.random.Generator
    ) -> np.ndarray:
        from mouthed.sensors.audio.augmentation import in_noise

        return in_noise(batch, config.audio_noise, rng)

    def in_noise(
        self, recording: Voice, clean: Features, settings: Settings, noisy: Callable[[Voice], Voice]
    ) -> Features:
        return self.features(noisy(recording), settings)


SENSOR = AudioSensor()
