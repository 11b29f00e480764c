"""Sequences of frames, in memory or on disk, and their times."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from mouthed.core.errors import MouthedError

MAX_SECONDS = 4 * 3600
MAX_FRAME_VALUES = 4096 * 4096
FPS_RANGE = (5, 240)
_GAP, _SYLLABLE_S = 1.75, 0.2  # a step this many times the usual one has lost a frame
_SPARSEST = 20  # times as long as its frames alone would last


@dataclass(frozen=True)
class LazyFrames:
    """Frames that stay on disk until they are asked for."""

    load: Callable[[int], np.ndarray]
    indices: range

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.load, self.indices)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, indices=self.indices[part])


Frames = np.ndarray | LazyFrames | list[np.ndarray]


def frame_at(frames: Frames, index: int) -> np.ndarray:
    return next(iter(frames[index : index + 1]))


class Timed:
    """For a clip whose `times_s` have been through `frame_times`."""

    fps: float
    times_s: np.ndarray | None

    @property
    def clock_s(self) -> np.ndarray:
        """Each frame's time since the first."""
        return np.asarray(self.times_s)

    @property
    def seconds(self) -> float:
        return float(self.clock_s[-1] + 1 / self.fps)


def frame_times(frames: int, fps: float, times_s: np.ndarray | None) -> np.ndarray:
    if not frames:
        raise MouthedError("holds no frames. Record it again.")
    if not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise MouthedError(f"{fps:g} frames/s is outside {FPS_RANGE[0]} to {FPS_RANGE[1]}. Give the true rate (--fps).")
    if frames / fps > MAX_SECONDS:
        raise MouthedError(f"{frames} frames last longer than the {MAX_SECONDS // 3600} hours allowed. Split it.")
    if times_s is None:
        return np.arange(frames) / fps
    times_s = np.asarray(times_s, np.float64)
    if times_s.shape != (frames,) or not (np.diff(times_s) >= 0).all() or not times_s[-1] - times_s[0] <= MAX_SECONDS:
        raise MouthedError(f"needs {frames} frame times, in seconds and in rising order. Fix them, or give --fps.")
    if (span_s := times_s[-1] - times_s[0]) > max(60, _SPARSEST * frames / fps):
        raise MouthedError(f"its {frames} frames are spread over {span_s:.0f} s. Give times in seconds, or give --fps.")
    return times_s - times_s[0]


def usual_step(clock: np.ndarray) -> float:
    """Return the mean step of a clock, without its gaps. The median alone would follow a coarse timer's ticks."""
    steps = np.diff(clock)
    return float(steps[steps <= _GAP * np.quantile(np.abs(steps), 0.5, method="lower")].mean())


def missing_frames(clock_s: np.ndarray, fps: float) -> int:
    steps = np.diff(clock_s) * fps
    return int(np.rint(steps[steps > _GAP] - 1).sum())


def time_gaps(clock_s: np.ndarray, fps: float) -> str | None:
    """Describe the frames that are missing from a recording, if they may cost a word."""
    steps_s, missing = np.diff(clock_s), missing_frames(clock_s, fps)
    if not missing or (steps_s.max() < _SYLLABLE_S and missing < len(clock_s) / 4):
        return None
    longest = f"the longest gap is {steps_s.max():.2f} s, from {clock_s[steps_s.argmax()]:.2f} s"
    return f"{missing} frames are missing, and {longest}. Words there may be wrong. Record to a faster disk or port."


def frames_between(clock_s: np.ndarray, seconds: float, start_s: float, end_s: float | None) -> slice:
    first, last = np.searchsorted(clock_s + 1e-6, [start_s, np.inf if end_s is None else end_s])
    if first >= last or (end_s or 0) > seconds + 0.5:
        raise MouthedError(f"lasts {seconds:.2f} s, so it has no part from {start_s} to {end_s} s. Fix start_s, end_s.")
    return slice(first, last)


def joined_times(chunks: Sequence[Any]) -> tuple[np.ndarray, float]:
    """Return the times of the frames of consecutive chunks, and their mean rate."""
    starts_s = np.cumsum([0, *(chunk.seconds for chunk in chunks)])
    times_s = np.concatenate([start_s + chunk.clock_s for start_s, chunk in zip(starts_s, chunks, strict=False)])
    return times_s, len(times_s) / starts_s[-1]


def with_rates[Frame](frames: Iterable[tuple[float, Frame]]) -> Iterator[tuple[Frame, float]]:
    """Turn a camera's (time, frame) into (frame, rate). A frame lasts until the next, so each waits for that."""
    for (time_s, frame), (next_s, _) in pairwise(frames):
        yield frame, float(np.clip(1 / max(next_s - time_s, 1e-3), *FPS_RANGE))


def check_streamed_size(camera: Mapping[str, Any]) -> tuple[int, int]:
    """Return the height and width that a client states."""
    height, width = int(camera["height"]), int(camera["width"])
    if min(height, width) < 1 or not 16 * 16 <= height * width <= MAX_FRAME_VALUES:
        raise MouthedError("width and height are too small or too large. Give those of the camera.")
    return height, width
