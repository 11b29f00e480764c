"""Rigid alignment of a frame's points to the face as it was first seen (iterative closest point)."""

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.sensors.depth.geometry import Grid, rodrigues, to_cell

_ITERATIONS = 10
_SETTLED_M = 0.0001
_LEVER_M = 0.04  # turns an angle into a distance on the face
_IDENTITY = np.eye(4)
INLIER_M = 0.004

# The rows of the constraints `c` [8, N]. Each says "the point (x, y, z) should move by `gap` along (nx, ny, nz)".
_X, _Y, _Z, _NX, _NY, _NZ, _GAP, _WEIGHT = range(8)


def align_to_surface(points: np.ndarray, surface: np.ndarray, grid: Grid) -> tuple[np.ndarray, float]:
    """Point-to-plane alignment of points [N, 3] to `surface` [cells, cells, 4]: height, its x and y slopes, trust.

    Return the [4, 4] motion that puts the points on the surface, and the share of them that then lie on it.
    """
    motion, constraints, system = _IDENTITY.copy(), np.empty((8, len(points)), np.float32), np.empty((6, 7))
    xyz, cells = points.T.copy(), np.empty(len(points), np.int32)
    for iteration in range(_ITERATIONS):
        softness_m = INLIER_M * (1.5 if iteration == 0 else 0.6)
        fit = _match_surface(xyz, motion, surface.reshape(-1, 4), grid, softness_m, cells, constraints)
        if _step(constraints, system, motion) < _SETTLED_M:
            break
    return motion, fit


def align_to_landmarks(points: np.ndarray, landmarks: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, float]:
    """Point-to-point alignment of points [N, 3] to landmarks [M, 3], in no order. Returns as `align_to_surface`."""
    motion, system, landmarks, trust = _IDENTITY.copy(), np.empty((6, 7)), landmarks[trust > 0], trust[trust > 0]
    if not len(points):
        return motion, 0.0
    constraints = np.zeros((8, 3 * len(landmarks)), np.float32)
    for _ in range(_ITERATIONS):
        fit = _match_landmarks(points @ motion[:3, :3].T + motion[:3, 3], landmarks, trust, constraints)
        if _step(constraints, system, motion) < _SETTLED_M / 4:
            break
    return motion, fit


@kernel(fastmath=True, error_model="numpy")
def _match_surface(
    xyz: np.ndarray, m: np.ndarray, surface: np.ndarray, grid: Grid, softness_m: float, cells: np.ndarray, c: np.ndarray
) -> float:
    """Constrain each point of `xyz` [3, N], after the motion `m`, to the plane of its cell. Return the fit.

    Looking up the cells has a loop of its own, so that the other two are vectorised.
    """
    f, last = np.float32, grid.cells - 1
    for i in range(len(cells)):
        x = m[0, 0] * xyz[0, i] + m[0, 1] * xyz[1, i] + m[0, 2] * xyz[2, i] + m[0, 3]
        y = m[1, 0] * xyz[0, i] + m[1, 1] * xyz[1, i] + m[1, 2] * xyz[2, i] + m[1, 3]
        z = m[2, 0] * xyz[0, i] + m[2, 1] * xyz[1, i] + m[2, 2] * xyz[2, i] + m[2, 3]
        column, row = to_cell(grid, x, y)
        near_column, near_row = np.floor(column + 0.5), np.floor(row + 0.5)
        inside = (column >= 0) & (column < last) & (row >= 0) & (row < last)
        cells[i], c[_X, i], c[_Y, i], c[_Z, i] = near_row * grid.cells + near_column if inside else -1.0, x, y, z
        c[_NX, i], c[_NY, i] = (column - near_column) * grid.cell_m, (row - near_row) * grid.cell_m  # until next loop
    for i in range(len(cells)):
        cell = np.uint32(cells[i] if cells[i] >= 0 else 0)
        slope_x, slope_y = surface[cell, 1], surface[cell, 2]
        c[_GAP, i] = surface[cell, 0] + slope_x * c[_NX, i] + slope_y * c[_NY, i] - c[_Z, i]
        c[_NX, i], c[_NY, i], c[_WEIGHT, i] = -slope_x, -slope_y, surface[cell, 3] if cells[i] >= 0 else f(0)
    near, total = f(0), f(0)
    for i in range(len(cells)):
        trust, square = c[_WEIGHT, i], c[_GAP, i] * c[_GAP, i]
        steepness = f(1) + c[_NX, i] * c[_NX, i] + c[_NY, i] * c[_NY, i]
        c[_NZ, i], c[_WEIGHT, i] = 1, trust / (steepness + square * f(1 / (softness_m * softness_m)))
        near, total = near + (trust if square < f(INLIER_M * INLIER_M) * steepness else f(0)), total + trust
    return np.float64(near) / (total if total > 20 else 20.0)


@kernel(fastmath=True, error_model="numpy")
def _match_landmarks(points: np.ndarray, landmarks: np.ndarray, trust: np.ndarray, c: np.ndarray) -> float:
    """Constrain the point that is nearest to each landmark, along each axis. Return the fit."""
    near, total = 0.0, 1e-9
    for j in range(len(landmarks)):
        lx, ly, lz, best, square = landmarks[j, 0], landmarks[j, 1], landmarks[j, 2], 0, 1.0
        for i in range(len(points)):
            dx, dy, dz = points[i, 0] - lx, points[i, 1] - ly, points[i, 2] - lz
            candidate = dx * dx + dy * dy + dz * dz
            if candidate < square:
                best, square = i, candidate
        for axis in range(3):
            n = 3 * j + axis
            c[_X, n], c[_Y, n], c[_Z, n] = points[best, 0], points[best, 1], points[best, 2]
            c[_NX + axis, n], c[_GAP, n] = 1, landmarks[j, axis] - points[best, axis]
            c[_WEIGHT, n] = trust[j] / (1 + 4 * square / (INLIER_M * INLIER_M))
        near, total = near + trust[j] * (square < INLIER_M * INLIER_M), total + trust[j]
    return near / total


@kernel(fastmath=True, error_model="numpy")
def _step(c: np.ndarray, system: np.ndarray, motion: np.ndarray) -> float:
    """Solve the constraints by least squares, and apply that to `motion`. Return how far the face moved.

    `system` is room for the normal equations [A | b]. Each point is replaced by how turning moves it along its normal.
    """
    per_lever = np.float32(1 / _LEVER_M)
    for n in range(c.shape[1]):
        x, y, z = c[_X, n] * per_lever, c[_Y, n] * per_lever, c[_Z, n] * per_lever
        nx, ny, nz = c[_NX, n], c[_NY, n], c[_NZ, n]
        c[_X, n], c[_Y, n], c[_Z, n] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
    unknowns = len(system)  # with a constant the loops would be unrolled, which is slow to compile
    for i in range(unknowns):
        for j in range(i, unknowns + 1):
            total = np.float32(0)
            for n in range(c.shape[1]):
                total += c[_WEIGHT, n] * c[i, n] * c[j, n]
            system[i, j] = total
            if j < unknowns:
                system[j, i] = total
        system[i, i] += 0.02  # holds still whatever the points do not determine
    for i in range(unknowns):  # Gauss-Jordan: Numba's own solver would need SciPy
        for k in range(unknowns):
            factor = (system[k, i] - (k == i)) / system[i, i]
            for j in range(7):
                system[k, j] -= factor * system[i, j]
    first, second, third = rodrigues(system[0, 6] / _LEVER_M, system[1, 6] / _LEVER_M, system[2, 6] / _LEVER_M)
    for j in range(4):
        u, v, w = motion[0, j], motion[1, j], motion[2, j]
        motion[0, j] = first[0] * u + first[1] * v + first[2] * w
        motion[1, j] = second[0] * u + second[1] * v + second[2] * w
        motion[2, j] = third[0] * u + third[1] * v + third[2] * w
    moved = 0.0
    for i in range(6):
        moved = abs(system[i, 6]) if abs(system[i, 6]) > moved else moved
        if i >= 3:
            motion[i - 3, 3] += system[i, 6]
    return moved
