"""Depth, as the rest of the package sees it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mouthed.sensors.base import Features, Hints, Inspection, Settings, Utterance
from mouthed.sensors.depth import formats
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.features import utterance_features
from mouthed.sensors.depth.frontend import RATE_HZ, whole_maps
from mouthed.sensors.depth.inspection import describe, trace
from mouthed.sensors.depth.listener import DepthListener

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DepthSensor:
    name = "depth"
    version = 1

    def claims(self, path: Path) -> bool:
        return formats.reader_for(path) is not None

    def read(self, path: Path, hints: Hints) -> Clip:
        return formats.read(path, hints)

    def features(self, recording: Clip, settings: Settings) -> Features:
        return utterance_features(whole_maps(recording), settings)

    def rate_hz(self, settings: Settings) -> float:
        return RATE_HZ

    def kept(self, hints: Hints) -> Settings:
        return {}

    def beams(self, recording: Clip, settings: Settings) -> list[None]:
        return [None]

    def utterances(self, recording: Clip, settings: Settings) -> Iterator[Utterance]:
        yield Utterance(self.features(recording, settings))

    def listener(self, settings: Settings) -> DepthListener:
        return DepthListener(settings)

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        """A cloud's points differ from take to take, so of those only the mean motion can be compared."""
        if frames.ndim == 3:
            return frames[..., 6:].mean(1)
        return (frames[:, :, ::2] + frames[:, :, 1::2]).reshape(len(frames), -1)

    def inspect(self, recording: Clip, figure: Figure | None = None) -> Inspection:
        found = trace(recording)
        if figure is not None:
            from mouthed.sensors.depth.plot import draw

            draw(figure, recording, found)
        return describe(recording, found)


SENSOR = DepthSensor()
