"""Anonymising a recording: only a few signals of its motion pass to one neutral face.

Subtracting the resting shape is not enough, because a face also shows in how far each part of it moves, and in which
parts move together. So a small network, trained on the same motion on many faces, estimates how the average face would
have moved. `tools/make_neutral_face.py` makes its file.
"""

from collections import deque
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from mouthed.sensors.base import RATE_HZ
from mouthed.sensors.depth.clips import Clip, DepthClip
from mouthed.sensors.depth.features import NO_FACE, amplitude_of, is_moving, motion_maps, smoothed_motion
from mouthed.sensors.depth.frontend import FrontEnd
from mouthed.sensors.frames import LazyFrames
from mouthed.sensors.frontend import seen_frames

FILE = Path(__file__).with_name("graphs") / "neutral.npz"
UNIT_M = 0.0001
_LIMIT = 4.0  # standard deviations
_CAVITY_M = 0.03
_WARM_UP_FRAMES, _BLOCK_FRAMES, _RECENT_FRAMES = (round(seconds * RATE_HZ) for seconds in (2, 0.2, 1))
_MEMORY_FRAMES = round(20 * RATE_HZ)
_STALE = 0.2  # the share of a stream's memory that may be newer than its baseline


@dataclass(frozen=True)
class Baseline:
    """Means over a stretch of one person's speech, against which each frame is read."""

    rest: np.ndarray
    amplitude: np.ndarray
    hidden: np.ndarray  # of the encoder's first layer
    signals: np.ndarray


@dataclass(frozen=True)
class NeutralFace:
    first: np.ndarray  # the encoder's layers [inputs + 1, outputs], each with its bias last
    second: np.ndarray
    last: np.ndarray
    intrinsics: np.ndarray
    depth_m: np.ndarray  # [H, W] at rest; 0 around the face
    rows: np.ndarray  # [H, cells] and
    columns: np.ndarray  # [W, cells] spread the mouth's cells over the image
    patterns: np.ndarray  # [signals, 2, cells, cells]: what one unit adds to the height (m) and the opening
    opening: np.ndarray  # [cells, cells] at rest; the lips are apart where it is above 0

    def signals(self, maps: np.ndarray, baseline: Baseline | None = None) -> np.ndarray:
        """Return [T, signals] of a face's maps, each read with the one before. The baseline defaults to their own."""
        baseline = baseline or self.baseline(maps)
        now = self._hidden(smoothed_motion(maps, baseline.rest) / baseline.amplitude)
        return self._output(now, baseline.hidden) - baseline.signals

    def baseline(self, maps: np.ndarray) -> Baseline:
        motion = smoothed_motion(maps, rest := maps.mean(0))
        now = self._hidden(motion / (amplitude := amplitude_of(motion)))
        return Baseline(rest, amplitude, now.mean(0), self._output(now, now.mean(0)).mean(0))

    def _hidden(self, motion: np.ndarray) -> np.ndarray:
        return _silu(_layer(_symmetric(motion), self.first))

    def _output(self, now: np.ndarray, usual: np.ndarray) -> np.ndarray:
        context = np.r_[now[:1], now[:-1]], np.broadcast_to(usual, now.shape)
        return _layer(_silu(_layer(np.hstack([now, *context]), self.second)), self.last)

    def clip(self, signals: np.ndarray, begins: bool = True) -> DepthClip:
        """Return the face moving by signals [T, signals]. Its frames are drawn when they are used.

        A clip that `begins` a recording starts at rest, so that a tracker takes the same pose from every recording.
        """
        signals = signals.clip(-_LIMIT, _LIMIT)
        signals[0] *= not begins

        def draw(index: int) -> np.ndarray:
            height, opening = np.tensordot(signals[index], self.patterns, 1)
            height, opening = self.rows @ np.array([height, opening + self.opening]) @ self.columns.T
            depth_m = self.depth_m + height + _CAVITY_M * (opening > 0)
            return np.rint(depth_m * (self.depth_m > 0) / UNIT_M).astype(np.uint16)

        return DepthClip(LazyFrames(draw, range(len(signals))), UNIT_M, self.intrinsics, RATE_HZ)


@cache
def neutral_face() -> NeutralFace:
    with np.load(FILE) as stored:
        return NeutralFace(**stored)


def symmetric_motion(maps: np.ndarray) -> np.ndarray:
    """Return what the encoder takes of a whole recording."""
    return _symmetric(motion_maps(maps))


def _symmetric(motion: np.ndarray) -> np.ndarray:
    """Return half of each motion map, averaged with its mirror image: asymmetry tells of the face, not the word."""
    return (motion + motion[..., ::-1])[..., : motion.shape[-1] // 2].reshape(len(motion), -1) / 2


def _layer(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return inputs @ weights[:-1] + weights[-1]


def _silu(values: np.ndarray) -> np.ndarray:
    return values * expit(values)


def anonymized(clip: Clip) -> DepthClip:
    """The result depends on this recording alone. A still or lost face comes out at rest."""
    maps, face = FrontEnd().whole(clip), neutral_face()
    seen, signals = seen_frames(maps, NO_FACE), np.zeros((len(maps), len(face.patterns)))
    if is_moving(maps[seen]):
        signals[seen] = face.signals(maps[seen])
    return face.clip(signals)


class Anonymizer:
    """Anonymises one speaker's stream. The result does not depend on how the input was divided.

    It emits nothing until it has seen a face for two seconds, and then runs a fifth of a second behind. The resting
    face and the amplitude are those of the last 20 seconds of speech.
    """

    def __init__(self) -> None:
        self._front_end = FrontEnd()
        self._waiting: list[np.ndarray] = []
        self._memory: deque[np.ndarray] = deque(maxlen=_MEMORY_FRAMES)
        self._recent: deque[np.ndarray] = deque(maxlen=_RECENT_FRAMES)
        self._baseline: Baseline | None = None
        self._newer = 0  # frames in the memory since the baseline was taken

    def push(self, chunk: Clip) -> DepthClip | None:
        return self._release(self._front_end.push(chunk), ended=False)

    def flush(self) -> DepthClip | None:
        """End the stream. One that was shorter than two seconds takes its resting face from all of it."""
        return self._release(self._front_end.flush(), ended=True)

    def _release(self, maps: np.ndarray, ended: bool) -> DepthClip | None:
        ready, begins = [], not self._memory
        for frame in maps:
            if self._memory or self._waiting or not np.isnan(frame[0, 0, 0]):
                self._waiting.append(frame)
            if len(self._waiting) >= (_BLOCK_FRAMES if self._memory else _WARM_UP_FRAMES):
                ready.append(self._block())
        if ended and self._waiting:
            ready.append(self._block())
        return neutral_face().clip(np.concatenate(ready), begins) if ready else None

    def _block(self) -> np.ndarray:
        block, self._waiting = np.array(self._waiting), []
        seen, face = ~np.isnan(block[:, 0, 0, 0]), neutral_face()
        signals = np.zeros((len(block), len(face.patterns)))
        self._recent.extend(block[seen])
        if seen.any() and is_moving(np.array(self._recent) if self._memory else block[seen]):
            signals[seen] = self._signals(block[seen], face)
        elif not self._memory:
            self._memory.extend(block[seen])
        return signals

    def _signals(self, maps: np.ndarray, face: NeutralFace) -> np.ndarray:
        """The baseline is renewed less often as the memory grows, so that a frame costs the same throughout."""
        before = [self._memory[-1]] if self._memory else []
        self._memory.extend(maps)
        self._newer += len(maps)
        if not self._baseline or self._newer > _STALE * len(self._memory):
            self._baseline, self._newer = face.baseline(np.array(self._memory)), 0
        return face.signals(np.array([*before, *maps]), self._baseline)[len(before) :]
