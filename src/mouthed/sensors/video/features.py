"""The stage that needs a whole utterance: measuring the lips, and standardising each value within the utterance.

A frame of features has three parts:

- `GENERAL`: how far the lips are open, and symmetric distances between them. These mean the same on every face.
- `LANDMARK_DETAIL`: every coordinate of the mouth's landmarks.
- `APPEARANCE_DETAIL`: the descriptor of teeth and tongue, or zeros for landmarks that came without one.

The two details remove many errors on a face that was trained on, and mislead on any other.
"""

from functools import cache

import numpy as np

from mouthed.sensors.base import Features
from mouthed.sensors.frontend import seen_frames, strays
from mouthed.sensors.video import topology
from mouthed.sensors.video.topology import APPEARANCE_VALUES, INNER_LIPS, MOUTH, OUTER_LIPS

ABSOLUTE, GENERAL = 2, 40  # the first two values are not standardised: closed lips are closed on every face
LANDMARK_DETAIL, APPEARANCE_DETAIL = 3 * len(MOUTH), APPEARANCE_VALUES
NO_FACE = "no face found. Face the camera in even light, with the whole face in view and at least 60 pixels wide."

_X, _Y, _Z = range(3)
_QUIET_MM, _QUIET_APPEARANCE = 0.1, 0.005  # a value that varies less is mostly noise, and is not raised
_PARTED_MM = 1.5
_LEAST_OPENING_MM = 1.2  # by which the gap changes: 9 mm or more in real sentences, and 1.3 in a simulated "two"
SPEECH_MM = 2.0  # about how far speech moves the measures of `lip_motion`
_MARGIN_FRAMES = 25


def _at(axis: int, *landmarks: int) -> np.ndarray:
    """Return the weights that take the mean of some landmarks' coordinate from a frame."""
    weights = np.zeros((len(MOUTH), 3))
    np.add.at(weights, ([MOUTH.index(landmark) for landmark in landmarks], axis), 1 / len(landmarks))
    return weights.ravel()


@cache
def measure_weights() -> np.ndarray:
    """Return the weights [landmark coordinates, measures]. The first is the gap between the lips."""
    rows = [_at(_Y, *INNER_LIPS[4:7]) - _at(_Y, *INNER_LIPS[14:17])]
    for contour in (OUTER_LIPS, INNER_LIPS):
        lower, upper = contour[:11], [contour[0], *contour[11:], contour[10]]
        rows += [_at(_Y, lower[k], lower[10 - k]) - _at(_Y, upper[k], upper[10 - k]) for k in (1, 2, 3, 5)]
        widths = (lower, 0), (lower, 2), (upper, 2), (lower, 4), (upper, 4)
        rows += [_at(_X, lip[10 - k]) - _at(_X, lip[k]) for lip, k in widths]
        rows += [_at(_Y, lip[k], lip[10 - k]) for lip in (lower, upper) for k in (2, 5)]
    bottom, top, corners = OUTER_LIPS[5], OUTER_LIPS[15], (topology.LEFT_MOUTH_CORNER, topology.RIGHT_MOUTH_CORNER)
    heights = (
        (bottom, INNER_LIPS[5]), (INNER_LIPS[15], top), (topology.CHIN_TIP, bottom), (top, topology.NOSE_BASE),
        (topology.CHIN, topology.BELOW_LIP),
    )  # fmt: skip
    rows += [_at(_Y, one) - _at(_Y, other) for one, other in heights]
    rows += [_at(_Y, *corners), _at(_Y, topology.CHIN_TIP), _at(_Y, topology.CHIN)]
    rows += [_at(_Z, top), _at(_Z, bottom), _at(_Z, *corners)]
    rows += [_at(_X, topology.RIGHT_CHEEK) - _at(_X, topology.LEFT_CHEEK)]
    return np.array(rows, np.float32).T


def lip_measures_mm(frames: np.ndarray) -> np.ndarray:
    """Return the gap between the lips, three heights of the mouth, and its width, of the front end's frames."""
    return frames[..., :LANDMARK_DETAIL] @ measure_weights()[:, [0, 2, 3, 4, 5]]


def lip_motion(frames: np.ndarray) -> np.ndarray:
    return lip_measures_mm(frames) / SPEECH_MM


def utterance_features(frames: np.ndarray) -> Features:
    """Turn the front end's frames into a network's input. Frames without a face count as resting."""
    seen = seen_frames(frames, NO_FACE)
    found, lips = frames[seen], lip_motion(frames[seen])
    gap_mm, *measures = (found[:, :LANDMARK_DETAIL] @ measure_weights()).T
    values, around = np.c_[np.transpose(measures), found], _around_motion(lips)
    quiet = np.r_[
        np.full(values.shape[1] - APPEARANCE_DETAIL, _QUIET_MM), np.full(APPEARANCE_DETAIL, _QUIET_APPEARANCE)
    ]
    standard = (values - values[around].mean(0)) / np.hypot(values[around].std(0), quiet)
    gap_mm = (gap_mm - np.quantile(gap_mm, 0.05).clip(0, 1)).clip(0)
    parted = 2 * np.tanh(gap_mm / _PARTED_MM) - 1.3
    opening = 2 * gap_mm / np.sqrt(np.square(gap_mm[around]).mean() + 1) - 1.5
    features = np.zeros((len(frames), GENERAL + LANDMARK_DETAIL + APPEARANCE_DETAIL), np.float32)
    features[seen] = np.c_[parted, opening, standard]
    return Features(features, strays(lips), closed=_is_closed(gap_mm))


def _is_closed(gap_mm: np.ndarray) -> bool:
    """Standardising raises a tracker's jitter on closed lips to the size of speech, so no network can judge this."""
    return bool(np.ptp(np.convolve(gap_mm, np.ones(3) / 3, "valid")) < _LEAST_OPENING_MM)


def _around_motion(lips: np.ndarray) -> slice:
    """Return the frames from a second before the lips move until a second after, so that long rests change nothing."""
    first, last = Features(lips, moving=True).span
    return slice(max(int(first) - _MARGIN_FRAMES, 0), int(last) + _MARGIN_FRAMES)
