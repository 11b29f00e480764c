"""Rigid alignment of a frame's points to the face as it was first seen (iterative closest point)."""

import numpy as np

from mouthed.core.kernels import helper, kernel
from mouthed.sensors.depth.geometry import Grid, Vector, rodrigues, to_cell

_ITERATIONS = 10
_SETTLED_M = 0.0001
_LEVER_M = 0.04  # turns an angle into a distance on the face
_IDENTITY = np.eye(4)
INLIER_M = 0.004


def align_to_surface(points: np.ndarray, surface: np.ndarray, grid: Grid) -> tuple[np.ndarray, float]:
    """Point-to-plane alignment of points [N, 3] to `surface` [cells, cells, 4]: height, its x and y slopes, trust.

    Return the [4, 4] motion that puts the points on the surface, and the share of them that then lie on it.
    """
    motion, constraints, system = _IDENTITY.copy(), np.empty((8, len(points)), np.float32), np.empty((6, 7))
    for iteration in range(_ITERATIONS):
        softness_m = INLIER_M * (1.5 if iteration == 0 else 0.6)
        count, fit = _match_surface(points, motion, surface, grid, softness_m, constraints)
        if _step(constraints, count, system, motion) < _SETTLED_M:
            break
    return motion, fit


def align_to_landmarks(points: np.ndarray, landmarks: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, float]:
    """Point-to-point alignment of points [N, 3] to landmarks [M, 3], in no order. Returns as `align_to_surface`."""
    motion, constraints, system = _IDENTITY.copy(), np.empty((8, 3 * len(landmarks)), np.float32), np.empty((6, 7))
    if not len(points):
        return motion, 0.0
    for _ in range(_ITERATIONS):
        count, fit = _match_landmarks(points @ motion[:3, :3].T + motion[:3, 3], landmarks, trust, constraints)
        if _step(constraints, count, system, motion) < _SETTLED_M / 4:
            break
    return motion, fit


@kernel(fastmath=True, error_model="numpy")
def _match_surface(
    points: np.ndarray, m: np.ndarray, surface: np.ndarray, grid: Grid, softness_m: float, constraints: np.ndarray
) -> tuple[int, float]:
    """Fill in a constraint for each point that the motion `m` puts on a trusted cell. Return how many, and the fit."""
    count, near, total = 0, 0.0, 0.0
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        x = m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]
        y = m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]
        z = m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3]
        column, row = to_cell(grid, x, y)
        if not (0 <= column < grid.cells - 1 and 0 <= row < grid.cells - 1):
            continue
        r, c = np.uint32(row + 0.5), np.uint32(column + 0.5)
        height, slope_x, slope_y, trust = surface[r, c, 0], surface[r, c, 1], surface[r, c, 2], surface[r, c, 3]
        if trust == 0:
            continue
        gap = height + (slope_x * (column - c) + slope_y * (row - r)) * grid.cell_m - z
        steepness = 1 + slope_x * slope_x + slope_y * slope_y
        weight = trust / (steepness + gap * gap / (softness_m * softness_m))
        _constrain(constraints, count, (x, y, z), (-slope_x, -slope_y, 1.0), gap, weight)
        count, near, total = count + 1, near + trust * (gap * gap < INLIER_M * INLIER_M * steepness), total + trust
    return count, near / (total if total > 20 else 20.0)


@kernel(fastmath=True, error_model="numpy")
def _match_landmarks(
    points: np.ndarray, landmarks: np.ndarray, trust: np.ndarray, constraints: np.ndarray
) -> tuple[int, float]:
    """Like `_match_surface`, with three constraints for the point that is nearest to each trusted landmark."""
    count, near, total = 0, 0.0, 1e-9
    for j in range(len(landmarks)):
        if trust[j] == 0:
            continue
        lx, ly, lz, best, square = landmarks[j, 0], landmarks[j, 1], landmarks[j, 2], 0, 1.0
        for i in range(len(points)):
            dx, dy, dz = points[i, 0] - lx, points[i, 1] - ly, points[i, 2] - lz
            candidate = dx * dx + dy * dy + dz * dz
            if candidate < square:
                best, square = i, candidate
        x, y, z = points[best, 0], points[best, 1], points[best, 2]
        weight = trust[j] / (1 + 4 * square / (INLIER_M * INLIER_M))
        _constrain(constraints, count, (x, y, z), (1.0, 0.0, 0.0), lx - x, weight)
        _constrain(constraints, count + 1, (x, y, z), (0.0, 1.0, 0.0), ly - y, weight)
        _constrain(constraints, count + 2, (x, y, z), (0.0, 0.0, 1.0), lz - z, weight)
        count, near, total = count + 3, near + trust[j] * (square < INLIER_M * INLIER_M), total + trust[j]
    return count, near / total


@helper
def _constrain(constraints: np.ndarray, column: int, point: Vector, normal: Vector, gap: float, weight: float) -> None:
    """Note that `point` should move by `gap` along `normal`: how each unknown moves it that way, `gap` and `weight`."""
    (x, y, z), (nx, ny, nz), n = point, normal, np.uint32(column)
    constraints[0, n] = (y * nz - z * ny) / _LEVER_M
    constraints[1, n] = (z * nx - x * nz) / _LEVER_M
    constraints[2, n] = (x * ny - y * nx) / _LEVER_M
    constraints[3, n], constraints[4, n], constraints[5, n] = normal
    constraints[6, n], constraints[7, n] = gap, weight


@kernel(fastmath=True, error_model="numpy")
def _step(constraints: np.ndarray, count: int, system: np.ndarray, motion: np.ndarray) -> float:
    """Solve the first `count` constraints by least squares, and apply that to `motion`. Return how far the face moved.

    `system` is room for the normal equations [A | b].
    """
    unknowns, moved = len(system), 0.0  # with a constant the loops would be unrolled, which is slow to compile
    for i in range(unknowns):
        for j in range(i, unknowns + 1):
            total = np.float32(0)
            for n in range(count):
                total += constraints[7, n] * constraints[i, n] * constraints[j, n]
            system[i, j] = total
            if j < unknowns:
                system[j, i] = total
        system[i, i] += 0.02  # holds still whatever the points do not determine
    for i in range(unknowns):  # Gauss-Jordan: Numba's own solver would need SciPy
        for k in range(unknowns):
            factor = (system[k, i] - (k == i)) / system[i, i]
            for j in range(7):
                system[k, j] -= factor * system[i, j]
    a, b, c = rodrigues(system[0, 6] / _LEVER_M, system[1, 6] / _LEVER_M, system[2, 6] / _LEVER_M)
    for j in range(4):
        u, v, w = motion[0, j], motion[1, j], motion[2, j]
        motion[0, j] = a[0] * u + a[1] * v + a[2] * w
        motion[1, j] = b[0] * u + b[1] * v + b[2] * w
        motion[2, j] = c[0] * u + c[1] * v + c[2] * w
    for i in range(6):
        moved = abs(system[i, 6]) if abs(system[i, 6]) > moved else moved
        if i >= 3:
            motion[i - 3, 3] += system[i, 6]
    return moved
