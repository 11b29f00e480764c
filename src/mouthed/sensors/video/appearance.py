"""A descriptor of the mouth's appearance, which shows the teeth and the tongue where landmarks cannot.

It is 32 means over strips of the mouth, relative to their surroundings. Too little is left to rebuild a picture.
"""

from functools import cache

import numpy as np

from mouthed.sensors.video import topology
from mouthed.sensors.video.regions import crop_picture, direction, region

_CELLS = 24
_WIDTH, _HEIGHT = 0.8, 0.5  # of the crop, against the distance between the outer corners of the eyes
_DARKEST = 0.04


def describe_mouth(picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    left, right = landmarks[topology.LEFT_EYE_CORNER], landmarks[topology.RIGHT_EYE_CORNER]
    size, (x, y, _) = float(np.linalg.norm(right - left)), landmarks[topology.INNER_LIPS].mean(0).tolist()
    within = region(x, y, _WIDTH * size, _HEIGHT * size, direction(left, right), _CELLS)
    return _strips() @ np.log(crop_picture(picture, within, _CELLS)[0, :2] + np.float32(_DARKEST)).ravel()


@cache
def _strips() -> np.ndarray:
    """Return the weights [values, red and green pixels] of strips of brightness, and then of redness."""

    def strip(rows: slice, columns: slice | np.ndarray) -> np.ndarray:
        weights = np.zeros((_CELLS, _CELLS), np.float32)
        weights[rows, columns] = 1
        return weights / weights.sum()

    pairs = [slice(row, row + 2) for row in range(6, 18, 2)]
    bright = [strip(slice(row, row + 1), slice(9, 15)) for row in range(6, 18)]
    bright += [strip(rows, np.r_[4:9, 15:20]) for rows in pairs]
    bright += [strip(slice(9, 15), slice(column, column + 3)) for column in range(0, _CELLS, 3)]
    red = [strip(rows, slice(8, 16)) for rows in pairs]
    weights = [(0 * each, each - 1 / _CELLS**2) for each in bright] + [(each, -each) for each in red]
    return np.reshape(weights, (topology.APPEARANCE_VALUES, -1))
