"""Anonymising a recording: only a few standardised signals of its motion pass to one neutral face.

Subtracting the resting shape is not enough, because a face also shows in how far each part of it moves, and in which
parts move together. So each speaker's signals are whitened: given the same spread, and no correlation.
`tools/make_neutral_face.py` makes the neutral face's file.
"""

from collections import deque
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from mouthed.sensors.base import RATE_HZ
from mouthed.sensors.depth.clips import Clip, DepthClip
from mouthed.sensors.depth.features import is_moving, motion_maps, utterance_features
from mouthed.sensors.depth.frontend import FrontEnd
from mouthed.sensors.frames import LazyFrames

FILE = Path(__file__).with_name("graphs") / "neutral.npz"
UNIT_M = 0.0001
_LIMIT = 4.0  # standard deviations
_CAVITY_M = 0.03
_WARM_UP_FRAMES, _BLOCK_FRAMES, _RECENT_FRAMES = (round(seconds * RATE_HZ) for seconds in (2, 0.2, 1))
_MEMORY_FRAMES = round(20 * RATE_HZ)
_FAINTEST = 0.02  # of the mean variance: a signal weaker than this is largely noise, and is not raised all the way
_ALIGNMENTS, _RELUCTANCE = 3, 0.2  # turning further hides more of the face, and costs more words


@dataclass(frozen=True)
class NeutralFace:
    analysis: np.ndarray  # [motion map values, modes]
    sizes: np.ndarray  # [modes] each signal's usual standard deviation
    intrinsics: np.ndarray
    depth_m: np.ndarray  # [H, W] at rest; 0 around the face
    rows: np.ndarray  # [H, cells] and
    columns: np.ndarray  # [W, cells] spread the mouth's cells over the image
    patterns: np.ndarray  # [modes, 2, cells, cells]: what one standard deviation adds to the height (m) and the opening
    opening: np.ndarray  # [cells, cells] at rest; the lips are apart where it is above 0

    def clip(self, standard: np.ndarray, begins: bool = True) -> DepthClip:
        """Return the face moving by standardised signals [T, modes]. Its frames are drawn when they are used.

        A clip that `begins` a recording starts at rest, so that a tracker takes the same pose from every recording.
        """
        standard = standard.clip(-_LIMIT, _LIMIT)
        standard[0] *= not begins

        def draw(index: int) -> np.ndarray:
            height, opening = np.tensordot(standard[index], self.patterns, 1)
            height, opening = self.rows @ np.array([height, opening + self.opening]) @ self.columns.T
            depth_m = self.depth_m + height + _CAVITY_M * (opening > 0)
            return np.rint(depth_m * (self.depth_m > 0) / UNIT_M).astype(np.uint16)

        return DepthClip(LazyFrames(draw, range(len(standard))), UNIT_M, self.intrinsics, RATE_HZ)


@cache
def neutral_face() -> NeutralFace:
    with np.load(FILE) as stored:
        return NeutralFace(**stored)


def signals(maps: np.ndarray) -> np.ndarray:
    """Return the signals [T, modes] of one utterance's maps. Those of a still face are zero."""
    features = utterance_features(maps, {})
    return features.frames.reshape(len(maps), -1) @ neutral_face().analysis * features.moving


def anonymized(clip: Clip) -> DepthClip:
    spoken = signals(FrontEnd().whole(clip))
    return neutral_face().clip(spoken @ standardizer(spoken))


def standardizer(spoken: np.ndarray) -> np.ndarray:
    """Return the matrix that gives one speaker's signals [T, modes] unit covariance.

    Of all that do, it changes the motion least once the neutral face has given each signal its usual size.
    """
    moving = spoken[spoken.any(1)].astype(np.float64)
    variances, axes = np.linalg.eigh(moving.T @ moving / max(len(moving), 1))
    sizes = np.sqrt(variances.clip(0) + _FAINTEST * variances.mean() + 1e-9)
    return axes / sizes @ _nearest_rotation((axes * sizes).T * neutral_face().sizes)


def _nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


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
        standard = np.zeros((len(block), face.analysis.shape[1]))
        self._recent.extend(block[seen])
        if seen.any() and is_moving(np.array(self._recent) if self._memory else block[seen]):
            self._memory.extend(block[seen])
            spoken = motion_maps(np.array(self._memory)).reshape(len(self._memory), -1) @ face.analysis
            standard[seen] = spoken[-seen.sum() :] @ standardizer(spoken)
        elif not self._memory:
            self._memory.extend(block[seen])
        return standard
