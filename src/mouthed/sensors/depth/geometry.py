"""Rigid transforms, and height maps: points in face coordinates, averaged onto a square grid.

Face coordinates have their origin at the centre of the lips, x across the face, y toward the chin and z into the head.
A pose is a [4, 4] matrix from face coordinates to the camera's, in metres.
"""

import math
from typing import NamedTuple

import numpy as np

from mouthed.core.kernels import helper, kernel

type Vector = tuple[float, float, float]


def rotation(vector: np.ndarray) -> np.ndarray:
    """Return the matrix that turns about `vector` by its length in radians."""
    return np.array(rodrigues(*vector))


@helper
def rodrigues(x: float, y: float, z: float) -> tuple[Vector, Vector, Vector]:
    angle = math.sqrt(x * x + y * y + z * z) + 1e-12
    x, y, z = x / angle, y / angle, z / angle
    c, s = math.cos(angle), math.sin(angle)
    return (
        (c + x * x * (1 - c), x * y * (1 - c) - z * s, x * z * (1 - c) + y * s),
        (x * y * (1 - c) + z * s, c + y * y * (1 - c), y * z * (1 - c) - x * s),
        (x * z * (1 - c) - y * s, y * z * (1 - c) + x * s, c + z * z * (1 - c)),
    )


def make_pose(turn: np.ndarray, position_m: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn, position_m
    return pose


def from_axes(down: np.ndarray, inward: np.ndarray, position_m: np.ndarray) -> np.ndarray:
    """Return the pose whose z axis is `inward`, and whose y axis is as near to `down` as that allows."""
    z = inward / np.sqrt(inward @ inward)
    y = down - z * (down @ z)
    y = y / np.sqrt(y @ y + 1e-18)
    x = (y[1] * z[2] - y[2] * z[1], y[2] * z[0] - y[0] * z[2], y[0] * z[1] - y[1] * z[0])
    return make_pose(np.array([x, y, z]).T, position_m)


def undo(pose: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Return pose @ inverse(motion), for a rigid motion."""
    _undo(pose, motion, out := pose.copy())
    return out


@kernel()
def _undo(pose: np.ndarray, motion: np.ndarray, out: np.ndarray) -> None:
    for i in range(3):
        for j in range(3):
            out[i, j] = pose[i, 0] * motion[j, 0] + pose[i, 1] * motion[j, 1] + pose[i, 2] * motion[j, 2]
            out[i, 3] -= out[i, j] * motion[j, 3]


class Grid(NamedTuple):
    """A box in face coordinates, in metres. It is centred on x = 0, and seen along z."""

    cells: int
    cell_m: float
    centre_y_m: float
    near_m: float
    far_m: float

    def axes_m(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the x of each column's centre and the y of each row's."""
        x = (np.arange(self.cells) - (self.cells - 1) / 2) * self.cell_m
        return x, x + self.centre_y_m


@helper
def to_cell(grid: Grid, x: float, y: float) -> tuple[float, float]:
    """Return the fractional column and row of a position."""
    middle = (grid.cells - 1) / 2
    return x / grid.cell_m + middle, (y - grid.centre_y_m) / grid.cell_m + middle


def blur(image: np.ndarray, passes: int) -> np.ndarray:
    """Apply [1, 2, 1] / 4 along both axes, `passes` times, repeating the edges."""
    _blur(out := image.copy(), np.empty_like(out), passes)
    return out


@kernel(fastmath=True)
def _blur(image: np.ndarray, half: np.ndarray, passes: int) -> None:
    height, width = image.shape
    for _ in range(passes):
        for row in range(height):
            above, below = row - (row > 0), row + (row < height - 1)
            for column in range(width):
                half[row, column] = image[above, column] + 2 * image[row, column] + image[below, column]
        for row in range(height):
            for column in range(width):
                left, right = column - (column > 0), column + (column < width - 1)
                image[row, column] = (half[row, left] + 2 * half[row, column] + half[row, right]) / 16


def splat(points: np.ndarray, grid: Grid, expected: np.ndarray, tolerance_m: float) -> np.ndarray:
    """Share each point among its four cells. Return [2, cells, cells]: the sums of z and of weight.

    A point farther than `tolerance_m` from the `expected` height of its cell is left out.
    """
    sums = np.zeros((2, grid.cells + 2, grid.cells + 2), np.float32)  # with a border for the points at the edge
    _splat(points, grid, expected, tolerance_m, sums)
    return sums[:, 1:-1, 1:-1].copy()


@kernel(fastmath=True, error_model="numpy")
def _splat(points: np.ndarray, grid: Grid, expected: np.ndarray, tolerance_m: float, sums: np.ndarray) -> None:
    """Indices are unsigned, or Numba would check each for being negative."""
    n, last, one, index = 1.0 * grid.cells, grid.cells - 1.0, np.float32(1), np.uint32
    for i in range(len(points)):
        column, row = to_cell(grid, points[i, 0], points[i, 1])
        if not (-1 < column < n and -1 < row < n):
            continue
        z = points[i, 2]
        if abs(z - expected[index(int(min(row + 0.5, last))), index(int(min(column + 0.5, last)))]) > tolerance_m:
            continue
        left, top = index(min(column + 1, n)), index(min(row + 1, n))
        right, bottom = index(left + 1), index(top + 1)
        across, down = np.float32(column + 1 - left), np.float32(row + 1 - top)
        weights = (one - down) * (one - across), (one - down) * across, down * (one - across), down * across
        sums[0, top, left] += weights[0] * z
        sums[0, top, right] += weights[1] * z
        sums[0, bottom, left] += weights[2] * z
        sums[0, bottom, right] += weights[3] * z
        sums[1, top, left] += weights[0]
        sums[1, top, right] += weights[1]
        sums[1, bottom, left] += weights[2]
        sums[1, bottom, right] += weights[3]


def front_surface(points: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the height [cells, cells] of the nearest surface, with holes filled, and the weight of points on it."""
    _lower(points, grid, nearest := np.full((grid.cells, grid.cells), grid.far_m, np.float32))
    sums = splat(points, grid, nearest, 0.015)
    z, weight = (own + 0.1 * (near := blur(own, 2)) + 0.01 * blur(near, 5) for own in sums)
    return (z + 1e-6 * grid.far_m) / (weight + 1e-6), sums[1]


@kernel(fastmath=True, error_model="numpy")
def _lower(points: np.ndarray, grid: Grid, nearest: np.ndarray) -> None:
    """Lower each cell to the least z of its points."""
    for i in range(len(points)):
        column, row = to_cell(grid, points[i, 0], points[i, 1])
        if -0.5 < column < grid.cells - 0.5 and -0.5 < row < grid.cells - 0.5:
            r, c = int(row + 0.5), int(column + 0.5)
            nearest[r, c] = min(nearest[r, c], points[i, 2])
