"""Depth, as the rest of the package sees it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.sensor import Features, Hints, Inspection, Settings
from mouthed.depth import formats
from mouthed.depth.clips import Clip
from mouthed.depth.frontend import RATE_HZ, FrontEnd
from mouthed.depth.inspection import describe, trace
from mouthed.depth.utterance import utterance_features

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_UTTERANCE_S = 1800


class DepthSensor:
    name = "depth"
    version = 1
    rate_hz = RATE_HZ

    def claims(self, path: Path) -> bool:
        return formats.reader_for(path) is not None

    def read(self, path: Path, hints: Hints) -> Clip:
        return formats.read(path, hints)

    def features(self, recording: Clip, settings: Settings) -> Features:
        if recording.seconds > MAX_UTTERANCE_S:
            cause = f"lasts {recording.seconds:.0f} s, and at most {MAX_UTTERANCE_S} s are read at once"
            raise MouthedError(f"{cause}. Cut it in a manifest, with start_s and end_s.")
        front_end = FrontEnd()
        return utterance_features(np.concatenate([front_end.push(recording), front_end.flush()]), settings)

    def inspect(self, recording: Clip, figure: "Figure | None" = None) -> Inspection:
        found = trace(recording)
        if figure is not None:
            from mouthed.depth.plot import draw

            draw(figure, recording, found)
        return describe(recording, found)


SENSOR = DepthSensor()
