"""Rigid transforms, and height maps: points in face coordinates, averaged onto a square grid.

Face coordinates have their origin at the centre of the lips, x across the face, y toward the chin and z into the head.
A pose is a [4, 4] matrix from face coordinates to the camera's, in metres.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mouthed.core.kernels import helper, kernel

type Vector = tuple[float, float, float]

_MOST_BY_MATRIX = 64  # cells a side, up to which a blur is quickest as two matrix products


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
    middle, per_m = (grid.cells - 1) / 2, 1 / grid.cell_m
    return x * per_m + middle, (y - grid.centre_y_m) * per_m + middle


def blur(image: np.ndarray, passes: int) -> np.ndarray:
    """Apply [1, 2, 1] / 4 along both axes, `passes` times, repeating the edges. Small maps may be stacked."""
    height, width = image.shape[-2:]
    if max(height, width) <= _MOST_BY_MATRIX:
        return _blurring(height, passes) @ image @ _blurring(width, passes)
    _blur(out := image.copy(), np.empty_like(out), passes)
    return out


@cache
def _blurring(size: int, passes: int) -> np.ndarray:
    """Return the symmetric matrix that blurs one axis."""
    padded = np.pad(np.eye(size, dtype=np.float32), ((1, 1), (0, 0)), "edge")
    return np.linalg.matrix_power((padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4, passes)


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
    sums = np.zeros((grid.cells + 2, grid.cells + 2, 2), np.float32)  # with a border for the points at the edge
    _splat(points.T.copy(), grid, expected.ravel(), tolerance_m, np.empty((2, len(points)), np.int32), sums.ravel())
    return sums[1:-1, 1:-1].transpose(2, 0, 1)


@kernel(fastmath=True, error_model="numpy")
def _splat(
    xyz: np.ndarray, grid: Grid, expected: np.ndarray, tolerance_m: float, cells: np.ndarray, sums: np.ndarray
) -> None:
    """The first loop is vectorised. It finds each point's nearest and first cell, and how far past that it lies."""
    n, one, index = 1.0 * grid.cells, np.float32(1), np.uint32
    for i in range(xyz.shape[1]):
        column, row = to_cell(grid, xyz[0, i], xyz[1, i])
        left, top, near_column, near_row = np.floor(column), np.floor(row), np.trunc(column + 0.5), np.trunc(row + 0.5)
        nearest = (near_row if near_row < n else n - 1) * n + (near_column if near_column < n else n - 1)
        cells[0, i] = nearest if (column > -1) & (column < n) & (row > -1) & (row < n) else -1.0
        cells[1, i], xyz[0, i], xyz[1, i] = 2 * ((top + 1) * (n + 2) + left + 1), column - left, row - top
    for i in range(xyz.shape[1]):
        across, down, z = xyz[0, i], xyz[1, i], xyz[2, i]
        if cells[0, i] >= 0 and abs(z - expected[index(cells[0, i])]) <= np.float32(tolerance_m):
            above, below = np.uint64(cells[1, i]), np.uint64(cells[1, i] + 2 * (grid.cells + 2))
            _share(sums, above, z, (one - down) * (one - across), (one - down) * across)
            _share(sums, below, z, down * (one - across), down * across)


@helper
def _share(sums: np.ndarray, cell: np.uint64, z: float, left: float, right: float) -> None:
    """Indices are unsigned, or Numba would check each for being negative."""
    sums[cell] += left * z
    sums[cell + np.uint64(1)] += left
    sums[cell + np.uint64(2)] += right * z
    sums[cell + np.uint64(3)] += right


def front_surface(points: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the height [cells, cells] of the nearest surface, with holes filled, and the weight of points on it."""
    _lower(points.T.copy(), grid, nearest := np.full((grid.cells, grid.cells), grid.far_m, np.float32))
    sums = splat(points, grid, nearest, 0.015).copy()
    z, weight = sums + 0.1 * blur(sums, 2) + 0.01 * blur(sums, 7)
    return (z + 1e-6 * grid.far_m) / (weight + 1e-6), sums[1]


@kernel(fastmath=True, error_model="numpy")
def _lower(xyz: np.ndarray, grid: Grid, nearest: np.ndarray) -> None:
    """Lower each cell to the least z of its points."""
    for i in range(xyz.shape[1]):
        column, row = to_cell(grid, xyz[0, i], xyz[1, i])
        if -0.5 < column < grid.cells - 0.5 and -0.5 < row < grid.cells - 0.5:
            r, c = np.uint32(row + 0.5), np.uint32(column + 0.5)
            nearest[r, c] = xyz[2, i] if xyz[2, i] < nearest[r, c] else nearest[r, c]
