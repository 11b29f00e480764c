"""Finding utterances in a stream of depth."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.sensors.base import Settings, Signal, Utterance
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.features import NO_FACE, pooled_lips, utterance_features
from mouthed.sensors.depth.frontend import RATE_HZ, FrontEnd
from mouthed.sensors.endpointing import Endpointer, Span

_LEAD_S, _PAUSE_S = 0.6, 0.32
_FAINTEST = 0.03
_STEP_FRAMES = 2  # motion is the change between the means of two such steps
_NOISE_FRAMES = 100
_LEAST_POWER, _OVER_NOISE = 0.04, 2.0


class DepthListener:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._front_end = settings, FrontEnd()
        self._endpointer = Endpointer(RATE_HZ, _LEAD_S, _PAUSE_S, _FAINTEST)
        self._maps: deque[np.ndarray] = deque()
        self._lips: deque[np.ndarray] = deque(maxlen=2 * _STEP_FRAMES)
        self._jitter: deque[float] = deque(maxlen=_NOISE_FRAMES)
        self.signal = Signal(NO_FACE)

    def push(self, chunk: Clip) -> Iterator[Utterance]:
        for time_s, sighting in self._front_end.sightings(chunk):
            for maps in self._front_end.resample(time_s, sighting):
                yield from self._step(maps.astype(np.float32))

    def flush(self) -> Iterator[Utterance]:
        for maps in self._front_end.flush():
            yield from self._step(maps)
        yield from self._utterance(self._endpointer.flush())

    def _step(self, maps: np.ndarray) -> Iterator[Utterance]:
        self._maps.append(maps)
        self.signal = Signal(NO_FACE if np.isnan(maps[0, 0, 0]) else None)
        yield from self._utterance(self._endpointer.step(*self._motion(maps)))
        while len(self._maps) > self._endpointer.frames - self._endpointer.needed_from:
            self._maps.popleft()

    def _motion(self, maps: np.ndarray) -> tuple[bool, float]:
        """Say whether the lips are moving by more than the sensor's noise, and how strongly."""
        if self.signal.problem:
            self._lips.clear()
        else:
            self._lips.append(pooled_lips(maps))
        if len(self._lips) < 2 * _STEP_FRAMES:
            return False, 0.0
        lips = np.array(self._lips)
        power = float(np.square(lips[_STEP_FRAMES:].mean(0) - lips[:_STEP_FRAMES].mean(0)).mean())
        self._jitter.append(float(np.square(lips[-1] - lips[-2]).mean()) / _STEP_FRAMES)
        return power > _LEAST_POWER + _OVER_NOISE * sorted(self._jitter)[len(self._jitter) // 5], power

    def _utterance(self, span: Span | None) -> Iterator[Utterance]:
        if span:
            maps = np.array(list(islice(self._maps, len(self._maps) - (span.last - span.first), None)))
            with suppress(NoSignalError):
                features = utterance_features(maps, self._settings)
                yield Utterance(features, None, span.first / RATE_HZ, span.last / RATE_HZ, span.final)
