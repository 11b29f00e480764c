"""The streaming front end: depth or points in, evenly spaced maps of the mouth out."""

from collections.abc import Iterator

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.tracker import MOUTH, TrackedMouth, Tracker

RATE_HZ = 25.0
MAX_BRIDGE_S = 0.7
MAX_UTTERANCE_S = 1800
_MAPS = (2, MOUTH.cells, MOUTH.cells)


class FrontEnd:
    """Causal, with a look-ahead of one frame, or of at most `MAX_BRIDGE_S` while the face is lost.

    `push` and `flush` return maps [T, 2, cells, cells] at `RATE_HZ`, which do not depend on how the input was
    divided. Shorter losses are bridged by a straight line; the frames of longer ones are NaN.
    """

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._pushed_s = 0.0
        self._emitted = 0
        self._last: tuple[float, np.ndarray] | None = None

    def sightings(self, chunk: Clip) -> Iterator[tuple[float, TrackedMouth | None]]:
        """Track a chunk that follows the last one, without resampling it: yield each frame's time and mouth."""
        start_s, self._pushed_s = self._pushed_s, self._pushed_s + chunk.seconds
        for time_s, view in zip((start_s + chunk.clock_s).tolist(), chunk.views(), strict=True):
            yield time_s, self._tracker.follow(view, time_s)

    def push(self, chunk: Clip) -> np.ndarray:
        frames = [frame for time_s, sighting in self.sightings(chunk) for frame in self.resample(time_s, sighting)]
        return np.array(frames, np.float32).reshape(-1, *_MAPS)

    def flush(self) -> np.ndarray:
        """Return the frames that were waiting for a face that did not come back."""
        waiting = max(int(self._pushed_s * RATE_HZ + 1e-6) - self._emitted, 0)
        self._emitted += waiting
        frames = np.full((waiting, *_MAPS), np.nan, np.float32)
        if self._last and self._pushed_s - self._last[0] <= MAX_BRIDGE_S:
            frames[:] = self._last[1]
        return frames

    def resample(self, time_s: float, sighting: TrackedMouth | None) -> Iterator[np.ndarray]:
        """Yield the output frames that this input frame settles."""
        last = self._last if self._last and time_s - self._last[0] <= MAX_BRIDGE_S + 1e-6 else None
        if sighting is None and last:
            return
        while (due_s := self._emitted / RATE_HZ) <= time_s + 1e-6:
            self._emitted += 1
            if sighting and due_s >= time_s - 1e-6:
                yield sighting.maps
            elif sighting and last:
                yield last[1] + (sighting.maps - last[1]) * ((due_s - last[0]) / (time_s - last[0]))
            else:
                yield np.full(_MAPS, np.nan, np.float32)
        if sighting:
            self._last = time_s, sighting.maps


def whole_maps(clip: Clip) -> np.ndarray:
    if clip.seconds > MAX_UTTERANCE_S:
        cause = f"lasts {clip.seconds:.0f} s, and at most {MAX_UTTERANCE_S} s are read at once"
        raise MouthedError(f"{cause}. Cut it in a manifest, with start_s and end_s.")
    front_end = FrontEnd()
    return np.concatenate([front_end.push(clip), front_end.flush()])
