"""Removing the face from a recording: only a few standardised signals of motion pass to one neutral face.

Subtracting the resting shape is not enough, because a face also shows in how far each part of it moves, and in which
parts move together. So each speaker's signals are given the same spread, and no correlation.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from mouthed.depth.clips import Clip, DepthClip
from mouthed.depth.frontend import RATE_HZ, FrontEnd
from mouthed.depth.neutral import neutral_face
from mouthed.depth.utterance import is_moving, motion_maps, utterance_features

_WARM_UP_FRAMES, _BLOCK_FRAMES, _RECENT_FRAMES = (round(seconds * RATE_HZ) for seconds in (2, 0.2, 1))
_MEMORY_FRAMES = round(20 * RATE_HZ)
_FAINTEST = 0.02  # of the mean variance: a signal weaker than this is largely noise, and is not raised all the way
_ALIGNMENTS, _RELUCTANCE = 3, 0.2  # turning further hides more of the face, and costs more words


def signals(maps: np.ndarray) -> np.ndarray:
    """Return the signals [T, modes] of one utterance's maps. Those of a still face are zero."""
    features = utterance_features(maps, {})
    return features.frames.reshape(len(maps), -1) @ neutral_face().analysis * features.moving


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


def standardize(speakers: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Return a matrix for each speaker's utterances, after which all speakers' signals behave alike.

    Unit covariance leaves a rotation free, and the face shows in it. So each speaker is also turned until their signals
    relate to their own past, future and extremes as everybody's do.
    """
    matrices = [standardizer(np.concatenate(spoken)) for spoken in speakers]
    for _ in range(_ALIGNMENTS):
        habits = [
            _habits([each @ matrix for each in spoken]) for spoken, matrix in zip(speakers, matrices, strict=True)
        ]
        usual = np.mean(habits, 0)
        for matrix, own in zip(matrices, habits, strict=True):
            matrix[:] = matrix @ _nearest_rotation(own @ usual.T + _RELUCTANCE * np.eye(len(own)))
    return matrices


def _habits(utterances: Sequence[np.ndarray]) -> np.ndarray:
    """Return the covariances [modes, clues] of the signals with clues that do not depend on the face."""
    first, second = np.triu_indices(4)
    sums = []
    for now in utterances:
        padded = np.pad(now, ((2, 2), (0, 0)), "edge")
        before, after = padded[:-4], padded[4:]
        pace = np.sqrt(np.square(after - before).mean(1, keepdims=True))
        bend = padded[1:-3] + padded[3:-1] - 2 * now
        clues = np.c_[after - before, 0.5 * now[:, first] * now[:, second], 3 * pace, bend]
        sums.append(now.T @ clues)
    return np.sum(sums, 0) / sum(map(len, utterances))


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
