"""Rotated regions of interest, and bilinear sampling within them.

A region is an affine matrix [2, 3] from a crop's pixel coordinates to the picture's. Pixel (0, 0) covers 0 to 1.
"""

import math

import numpy as np

from mouthed.core.kernels import kernel

_MAX_SUPERSAMPLING = 4


def region(x: float, y: float, width: float, height: float, angle: float, cells: int) -> np.ndarray:
    """Return the region that is centred on (x, y), turned by `angle` radians, and cropped to `cells` a side."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array((
        (cos * width / cells, -sin * height / cells, x - (cos * width - sin * height) / 2),
        (sin * width / cells, cos * height / cells, y - (sin * width + cos * height) / 2),
    ))  # fmt: skip


@kernel(fastmath=True)
def bounds(points: np.ndarray, angle: float) -> tuple[float, float, float, float]:
    """Return the centre, width and height of the smallest box at `angle` around points [N, 2 or more]."""
    cos, sin = np.cos(angle), np.sin(angle)
    left, right, top, bottom = 1e30, -1e30, 1e30, -1e30
    for i in range(len(points)):
        across, down = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        left, right, top, bottom = min(left, across), max(right, across), min(top, down), max(bottom, down)
    across, down = (left + right) / 2, (top + bottom) / 2
    return cos * across - sin * down, sin * across + cos * down, right - left, bottom - top


def direction(start: np.ndarray, end: np.ndarray) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0])


def to_picture(within: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return a crop's points [..., 2] in the picture."""
    return points @ within[:, :2].T + within[:, 2]


def crop_picture(picture: np.ndarray, within: np.ndarray, cells: int) -> np.ndarray:
    """Return [1, 3, cells, cells] from 0 to 1, of an RGB picture [H, W, 3]. Beyond its edges it is black.

    A region much larger than the crop is supersampled, since aliasing would make the landmarks jitter.
    """
    samples = min(max(int(math.hypot(*within[:, 0])), 1), _MAX_SUPERSAMPLING)
    _sample_picture(picture, within.astype(np.float32), samples, out := np.zeros((1, 3, cells, cells), np.float32))
    return out


@kernel(fastmath=True, error_model="numpy")
def _sample_picture(picture: np.ndarray, within: np.ndarray, samples: int, out: np.ndarray) -> None:
    f, height, width, cells = np.float32, picture.shape[0], picture.shape[1], out.shape[2]
    xx, xy, x0, yx, yy, y0 = within[0, 0], within[0, 1], within[0, 2], within[1, 0], within[1, 1], within[1, 2]
    gain = f(1 / (255 * samples * samples))
    for sample in range(samples * samples):
        across, down = f((sample % samples + 0.5) / samples), f((sample // samples + 0.5) / samples)
        for row in range(cells):
            row_x, row_y = xy * (f(row) + down) + x0 - f(0.5), yy * (f(row) + down) + y0 - f(0.5)
            for column in range(cells):
                x, y = xx * (f(column) + across) + row_x, yx * (f(column) + across) + row_y
                if not (0 <= x < width - 1 and 0 <= y < height - 1):
                    continue
                left, top, one = np.uint32(x), np.uint32(y), np.uint32(1)  # unsigned indices need no wrapping
                u, v = x - f(left), y - f(top)
                for channel in range(3):
                    upper = f(picture[top, left, channel]) * (f(1) - u) + f(picture[top, left + one, channel]) * u
                    lower = (
                        f(picture[top + one, left, channel]) * (f(1) - u)
                        + f(picture[top + one, left + one, channel]) * u
                    )
                    out[0, channel, row, column] += gain * (upper + (lower - upper) * v)


def crop_feature_map(features: np.ndarray, within: np.ndarray, cells: int) -> np.ndarray:
    """Return [1, C, cells, cells] of features [1, C, H, W]."""
    _sample_features(features, within, out := np.zeros((1, features.shape[1], cells, cells), np.float32))
    return out


@kernel(fastmath=True)
def _sample_features(features: np.ndarray, within: np.ndarray, out: np.ndarray) -> None:
    (_, channels, height, width), cells = features.shape, out.shape[2]
    for row in range(cells):
        for column in range(cells):
            x = within[0, 0] * (column + 0.5) + within[0, 1] * (row + 0.5) + within[0, 2] - 0.5
            y = within[1, 0] * (column + 0.5) + within[1, 1] * (row + 0.5) + within[1, 2] - 0.5
            if 0 <= x < width - 1 and 0 <= y < height - 1:
                left, top = int(x), int(y)
                u, v = x - left, y - top
                for channel in range(channels):
                    upper = features[0, channel, top, left] * (1 - u) + features[0, channel, top, left + 1] * u
                    lower = features[0, channel, top + 1, left] * (1 - u) + features[0, channel, top + 1, left + 1] * u
                    out[0, channel, row, column] = upper + (lower - upper) * v
