"""What front ends of frame-based sensors share: resampling by time, and finding utterances in the result."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.base import RATE_HZ, Features, Signal, Utterance
from mouthed.sensors.endpointing import MAX_JOINED, MAX_JOINED_GAP_S, MAX_UTTERANCE_S, Endpointer, Span

MAX_BRIDGE_S = 0.7
MAX_WHOLE_S = 1800

_LEAD_S, _PAUSE_S, _EARLY_S = 0.6, 0.32, 0.12
_FAINTEST = 0.03
_STEP_FRAMES = 2  # motion is the change between the means of two such steps
_CHANGES = np.array([[-0.5, -0.5, 0.5, 0.5], [0, 0, -1, 1]], np.float32)  # that change, and the latest frame's own
_NOISE_FRAMES = 100
_LEAST_POWER, _OVER_NOISE = 0.04, 2.0


class FrameFrontEnd(ABC):
    """Causal, with a look-ahead of one frame, or of at most `MAX_BRIDGE_S` while the face is lost.

    It gives frames at `RATE_HZ`, which do not depend on how the input was divided into chunks. Shorter losses are
    bridged by a straight line; the frames of longer ones are NaN.
    """

    shape: tuple[int, ...]  # of a frame
    kind = ""  # as in `Features`

    def __init__(self) -> None:
        self._pushed_s = 0.0
        self._emitted = 0
        self._last: tuple[float, np.ndarray] | None = None

    @abstractmethod
    def measure(self, chunk: Any, start_s: float) -> Iterator[tuple[float, np.ndarray | None]]:
        """Yield each frame's time, counting the chunk's start as `start_s`, and what it shows or else None."""

    @property
    def has_seen(self) -> bool:
        return self._last is not None

    def frames(self, chunk: Any) -> Iterator[np.ndarray]:
        """Take a chunk that follows the last one, a frame at a time."""
        start_s, self._pushed_s = self._pushed_s, self._pushed_s + chunk.seconds
        for time_s, frame in self.measure(chunk, start_s):
            yield from self._resample(time_s, frame)

    def push(self, chunk: Any) -> np.ndarray:
        return np.array(list(self.frames(chunk)), np.float32).reshape(-1, *self.shape)

    def flush(self) -> np.ndarray:
        """Return the frames that were waiting for a face that did not come back."""
        waiting = max(int(self._pushed_s * RATE_HZ + 1e-6) - self._emitted, 0)
        self._emitted += waiting
        frames = np.full((waiting, *self.shape), np.nan, np.float32)
        if self._last and self._pushed_s - self._last[0] <= MAX_BRIDGE_S:
            frames[:] = self._last[1]
        return frames

    def whole(self, recording: Any) -> np.ndarray:
        if recording.seconds > MAX_WHOLE_S:
            cause = f"lasts {recording.seconds:.0f} s, and at most {MAX_WHOLE_S} s are read at once"
            raise MouthedError(f"{cause}. Cut it in a manifest, with start_s and end_s.")
        return np.concatenate([self.push(recording), self.flush()])

    def _resample(self, time_s: float, frame: np.ndarray | None) -> Iterator[np.ndarray]:
        """Yield the output frames that this input frame settles."""
        last = self._last if self._last and time_s - self._last[0] <= MAX_BRIDGE_S + 1e-6 else None
        if frame is None and last:
            return
        while (due_s := self._emitted / RATE_HZ) <= time_s + 1e-6:
            self._emitted += 1
            if frame is not None and due_s >= time_s - 1e-6:
                yield frame
            elif frame is not None and last:
                yield last[1] + (frame - last[1]) * ((due_s - last[0]) / (time_s - last[0]))
            else:
                yield np.full(self.shape, np.nan, np.float32)
        if frame is not None:
            self._last = time_s, frame


def seen_frames(frames: np.ndarray, problem: str) -> np.ndarray:
    """Return which of an utterance's frames [T, ...] show the mouth. Too few raise NoSignalError."""
    seen = ~np.isnan(frames.reshape(len(frames), math.prod(frames.shape[1:]))[:, 0])
    if not seen.any():
        raise NoSignalError(problem)
    if seen.mean() < 0.25:
        raise NoSignalError(
            f"the mouth is in view for only {seen.mean():.0%} of the time. Cut that part out to read it."
        )
    return seen


def strays(lips: np.ndarray) -> bool:
    """Say whether lips [T, D] leave their mean, over any fifth of a second, by more than noise would explain.

    Their unit must be such that speech moves them by about 1.
    """
    if len(lips) < 3:
        return False
    window = min(5, len(lips))
    peak = np.convolve(np.square(lips - lips.mean(0)).mean(1), np.ones(window) / window, "valid").max()
    changes = np.sort((np.diff(lips, axis=0) ** 2).mean(1))
    return bool(peak > 0.25 + 1.5 * changes[len(changes) // 5])


class MotionListener:
    """Visual voice activity detection: an utterance lasts while the lips move by more than the sensor's noise."""

    def __init__(
        self,
        front_end: FrameFrontEnd,
        features: Callable[[np.ndarray], Features],
        lips: Callable[[np.ndarray], np.ndarray] = np.ravel,
        problem: str = "there is no signal.",
    ) -> None:
        """`features` takes an utterance's frames. `lips` takes one frame, and gives a vector as `strays` wants it."""
        self._front_end, self._features, self._lips_of, self._problem = front_end, features, lips, problem
        self._endpointer = Endpointer(RATE_HZ, _LEAD_S, _PAUSE_S, _FAINTEST, _EARLY_S)
        self._frames: deque[np.ndarray] = deque()
        self._lips: deque[np.ndarray] = deque(maxlen=2 * _STEP_FRAMES)
        self._jitter: deque[float] = deque(maxlen=_NOISE_FRAMES)
        self._recent: deque[Span] = deque(maxlen=MAX_JOINED)  # that the next utterance may go on from
        self.partials, self.signal = True, Signal(problem)

    def push(self, chunk: Any) -> Iterator[Utterance]:
        for frame in self._front_end.frames(chunk):
            yield from self._step(frame.astype(np.float32))

    def flush(self) -> Iterator[Utterance]:
        for frame in self._front_end.flush():
            yield from self._step(frame)
        yield from self._utterance(self._endpointer.flush())

    def read(self, recording: Any) -> Iterator[Utterance]:
        """Yield the utterances of a whole recording, in memory that does not grow with its length."""
        self.partials = False
        yield from chain(self.push(recording), self.flush())
        if not self._front_end.has_seen:
            raise NoSignalError(self._problem)

    def _step(self, frame: np.ndarray) -> Iterator[Utterance]:
        self._frames.append(frame)
        self.signal = Signal(self._problem if math.isnan(frame.item(0)) else None)
        yield from self._utterance(self._endpointer.step(*self._motion(frame)))
        first = self._endpointer.needed_from
        if self._recent and first - self._recent[-1].last > MAX_JOINED_GAP_S * RATE_HZ:
            self._recent.clear()
        while len(self._frames) > self._endpointer.frames - (self._recent[0].first if self._recent else first):
            self._frames.popleft()

    def _motion(self, frame: np.ndarray) -> tuple[bool, float]:
        """Say whether the lips are moving by more than the sensor's noise, and how strongly."""
        if self.signal.problem:
            self._lips.clear()
        else:
            self._lips.append(self._lips_of(frame))
        if len(self._lips) < 2 * _STEP_FRAMES:
            return False, 0.0
        changes = _CHANGES @ np.array(self._lips)
        power, jitter = (np.vecdot(changes, changes) / changes.shape[1]).tolist()
        self._jitter.append(jitter / _STEP_FRAMES)
        return power > _LEAST_POWER + _OVER_NOISE * sorted(self._jitter)[len(self._jitter) // 5], power

    def _utterance(self, span: Span | None) -> Iterator[Utterance]:
        if not span or not (span.final or self.partials):
            return
        held = list(self._frames)

        def since(start_s: float) -> Features | None:
            if (count := span.last - round(start_s * RATE_HZ)) <= min(len(held), MAX_UTTERANCE_S * RATE_HZ):
                with suppress(NoSignalError):
                    return replace(self._features(np.array(held[-count:])), kind=self._front_end.kind)
            return None

        if span.final:
            self._recent.append(span)
        if features := since(span.first / RATE_HZ):
            yield Utterance(features, None, span.first / RATE_HZ, span.last / RATE_HZ, span.final, since)
