"""Rigid transforms, and height maps: points in face coordinates, averaged onto a square grid.

Face coordinates have their origin at the centre of the lips, x across the face, y toward the chin and z into the head.
A pose is a [4, 4] matrix from face coordinates to the camera's, in metres.
"""

from typing import NamedTuple

import numpy as np

from mouthed.core.kernels import kernel


@kernel()
def rotation(vector: np.ndarray) -> np.ndarray:
    """Return the matrix that turns about `vector` by its length in radians (Rodrigues)."""
    angle = np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2) + 1e-12
    x, y, z = vector[0] / angle, vector[1] / angle, vector[2] / angle
    c, s = np.cos(angle), np.sin(angle)
    return np.array((
        (c + x * x * (1 - c), x * y * (1 - c) - z * s, x * z * (1 - c) + y * s),
        (x * y * (1 - c) + z * s, c + y * y * (1 - c), y * z * (1 - c) - x * s),
        (x * z * (1 - c) - y * s, y * z * (1 - c) + x * s, c + z * z * (1 - c)),
    ))  # fmt: skip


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


@kernel()
def undo(pose: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Return pose @ inverse(motion), for a rigid motion."""
    out = pose.copy()
    for i in range(3):
        for j in range(3):
            out[i, j] = pose[i, 0] * motion[j, 0] + pose[i, 1] * motion[j, 1] + pose[i, 2] * motion[j, 2]
            out[i, 3] -= out[i, j] * motion[j, 3]
    return out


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


@kernel(inline="always")
def to_cell(grid: Grid, x: float, y: float) -> tuple[float, float]:
    """Return the fractional column and row of a position."""
    middle = (grid.cells - 1) / 2
    return x / grid.cell_m + middle, (y - grid.centre_y_m) / grid.cell_m + middle


@kernel(fastmath=True)
def blur(image: np.ndarray, passes: int) -> np.ndarray:
    """Apply [1, 2, 1] / 4 along both axes, `passes` times, repeating the edges."""
    height, width = image.shape
    out, half = image.copy(), np.empty_like(image)
    for _ in range(passes):
        for row in range(height):
            above, below = max(row - 1, 0), min(row + 1, height - 1)
            for column in range(width):
                half[row, column] = out[above, column] + 2 * out[row, column] + out[below, column]
        for row in range(height):
            for column in range(width):
                left, right = max(column - 1, 0), min(column + 1, width - 1)
                out[row, column] = (half[row, left] + 2 * half[row, column] + half[row, right]) / 16
    return out


@kernel(fastmath=True, error_model="numpy")
def splat(points: np.ndarray, grid: Grid, expected: np.ndarray, tolerance_m: float) -> np.ndarray:
    """Share each point among its four cells. Return [2, cells, cells]: the sums of z and of weight.

    A point farther than `tolerance_m` from the `expected` height of its cell is left out.
    """
    n = grid.cells
    sums = np.zeros((n + 2, n + 2, 2), np.float32)
    for i in range(len(points)):
        column, row = to_cell(grid, points[i, 0], points[i, 1])
        if not (-1 < column < n and -1 < row < n):
            continue
        z = points[i, 2]
        if abs(z - expected[min(int(row + 0.5), n - 1), min(int(column + 0.5), n - 1)]) > tolerance_m:
            continue
        left, top = int(column + 1), int(row + 1)
        across, down = column + 1 - left, row + 1 - top
        for r, c, weight in (
            (top, left, (1 - down) * (1 - across)),
            (top, left + 1, (1 - down) * across),
            (top + 1, left, down * (1 - across)),
            (top + 1, left + 1, down * across),
        ):
            sums[r, c, 0] += weight * z
            sums[r, c, 1] += weight
    return np.ascontiguousarray(sums[1:-1, 1:-1].transpose(2, 0, 1))


@kernel(fastmath=True, error_model="numpy")
def front_surface(points: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the height [cells, cells] of the nearest surface, with holes filled, and the weight of points on it."""
    n = grid.cells
    nearest = np.full((n, n), grid.far_m, np.float32)
    for i in range(len(points)):
        column, row = to_cell(grid, points[i, 0], points[i, 1])
        if -0.5 < column < n - 0.5 and -0.5 < row < n - 0.5:
            r, c = int(row + 0.5), int(column + 0.5)
            nearest[r, c] = min(nearest[r, c], points[i, 2])
    sums = splat(points, grid, nearest, 0.015)
    near_z, near_weight = blur(sums[0], 2), blur(sums[1], 2)
    wide_z, wide_weight = blur(near_z, 5), blur(near_weight, 5)
    height = np.empty((n, n), np.float32)
    for r in range(n):
        for c in range(n):
            total = sums[0, r, c] + 0.1 * near_z[r, c] + 0.01 * wide_z[r, c] + 1e-6 * grid.far_m
            height[r, c] = total / (sums[1, r, c] + 0.1 * near_weight[r, c] + 0.01 * wide_weight[r, c] + 1e-6)
    return height, sums[1]
