"""Features [T, ...] as a sensor. They are only resampled, so give each a spread of about 1."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError, parsing
from mouthed.core.files import arrays_in
from mouthed.sensors.arrays import StoredArray, open_archive
from mouthed.sensors.base import RATE_HZ, Features, Hints, LipSensor, Match, Settings
from mouthed.sensors.frames import frame_times, frames_between
from mouthed.sensors.frontend import FrameFrontEnd, seen_frames


@dataclass(frozen=True, eq=False)
class FeatureClip:
    """Frames [T, ...] of any shape. A frame with a NaN counts as lost."""

    features: np.ndarray
    fps: float = RATE_HZ

    sensor: ClassVar[str] = "features"

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", np.asarray(self.features, np.float32))
        if self.features.ndim < 2 or not self.features.size:
            raise MouthedError(f"features have the shape {list(self.features.shape)}. Give [frames, values].")
        frame_times(len(self.features), self.fps, None)

    @property
    def clock_s(self) -> np.ndarray:
        return np.arange(len(self.features)) / self.fps

    @property
    def seconds(self) -> float:
        return len(self.features) / self.fps

    def cut(self, start_s: float, end_s: float | None) -> Self:
        return replace(self, features=self.features[frames_between(self.clock_s, self.seconds, start_s, end_s)])


class _Resampler(FrameFrontEnd):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def measure(self, chunk: FeatureClip, start_s: float) -> Iterator[tuple[float, np.ndarray | None]]:
        for time_s, frame in zip(start_s + chunk.clock_s, chunk.features, strict=True):
            yield time_s, frame if np.isfinite(frame).all() else None


class FeatureSensor(LipSensor):
    name = "features"
    suffixes = (".npz",)

    def claims(self, path: Path) -> Match:
        return Match.CERTAIN if "features" in arrays_in(path) else Match.NO

    def read(self, path: Path, hints: Hints) -> FeatureClip:
        with parsing(".npz file"):
            archive = open_archive(path)
            fps = hints.fps or StoredArray.within(archive, "fps").whole().item()
            return FeatureClip(StoredArray.within(archive, "features").whole(), fps)

    def features(self, recording: FeatureClip, settings: Settings) -> Features:
        frames = _Resampler(recording.features.shape[1:]).whole(recording)
        seen = seen_frames(frames, "every frame has a NaN. Give numbers.")
        frames[~seen] = frames[seen].mean(0)
        return Features(frames, moving=bool(np.ptp(frames, axis=0).any()), kind=f"frames of {list(frames.shape[1:])}")


SENSOR = FeatureSensor()
