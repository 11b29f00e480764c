"""The streaming front end: depth or points in, evenly spaced maps of the mouth [2, cells, cells] out."""

from collections.abc import Iterator

import numpy as np

from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.tracker import MOUTH, TrackedMouth, Tracker
from mouthed.sensors.frontend import FrameFrontEnd

SURFACES, SPARSE_POINTS = "depth images", "sparse points"  # a dense cloud is a surface too


class FrontEnd(FrameFrontEnd):
    shape = (2, MOUTH.cells, MOUTH.cells)

    def __init__(self) -> None:
        super().__init__()
        self._tracker = Tracker()

    def measure(self, chunk: Clip, start_s: float) -> Iterator[tuple[float, np.ndarray | None]]:
        for time_s, view in zip((start_s + chunk.clock_s).tolist(), chunk.views(), strict=True):
            if mouth := self._tracker.follow(view, time_s):
                self.kind = self.kind or (SPARSE_POINTS if view.sparse else SURFACES)
                self.found(time_s, mouth)
            yield time_s, mouth.maps if mouth else None

    def found(self, time_s: float, mouth: TrackedMouth) -> None:
        """Called for each frame in which the mouth is seen."""


def whole_maps(clip: Clip) -> np.ndarray:
    return FrontEnd().whole(clip)
