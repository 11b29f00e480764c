"""Rigid alignment of a frame's points to the face as it was first seen (iterative closest point)."""

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.sensors.depth.geometry import Grid, rotation, to_cell

_ITERATIONS = 10
_SETTLED_M = 0.0001
_LEVER_M = 0.04  # turns an angle into a distance on the face
INLIER_M = 0.004


@kernel(fastmath=True, error_model="numpy")
def align_to_surface(points: np.ndarray, surface: np.ndarray, grid: Grid) -> tuple[np.ndarray, float]:
    """Point-to-plane alignment of points [N, 3] to `surface` [cells, cells, 4]: height, its x and y slopes, trust.

    Return the [4, 4] motion that puts the points on the surface, and the share of them that then lie on it.
    """
    motion, near, total = np.eye(4), 0.0, 0.0
    for iteration in range(_ITERATIONS):
        system, near, total = np.zeros((6, 8), np.float32), 0.0, 1e-9
        softness_m = INLIER_M * (1.5 if iteration == 0 else 0.6)
        for i in range(len(points)):
            x, y, z = _moved(motion, points[i, 0], points[i, 1], points[i, 2])
            column, row = to_cell(grid, x, y)
            if not (0 <= column < grid.cells - 1 and 0 <= row < grid.cells - 1):
                continue
            r, c = int(row + 0.5), int(column + 0.5)
            height, slope_x, slope_y, trust = surface[r, c, 0], surface[r, c, 1], surface[r, c, 2], surface[r, c, 3]
            if trust == 0:
                continue
            gap = height + (slope_x * (column - c) + slope_y * (row - r)) * grid.cell_m - z
            upright = 1 / (1 + slope_x**2 + slope_y**2)
            weight = trust * upright / (1 + gap**2 * upright / softness_m**2)
            _constrain(system, x, y, z, -slope_x, -slope_y, 1.0, gap, weight)
            near, total = near + trust * (gap**2 * upright < INLIER_M**2), total + trust
        if _step(system, motion) < _SETTLED_M:
            break
    return motion, near / max(total, 20.0)


@kernel(fastmath=True, error_model="numpy")
def align_to_landmarks(points: np.ndarray, landmarks: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, float]:
    """Point-to-point alignment of points [N, 3] to landmarks [M, 3], in no order. Returns as `align_to_surface`."""
    motion, moved, near, total = np.eye(4), np.empty((len(points), 3)), 0.0, 0.0
    if not len(points):
        return motion, near
    for _ in range(_ITERATIONS):
        for i in range(len(points)):
            moved[i, 0], moved[i, 1], moved[i, 2] = _moved(motion, points[i, 0], points[i, 1], points[i, 2])
        system, near, total = np.zeros((6, 8), np.float32), 0.0, 0.0
        for j in range(len(landmarks)):
            if trust[j] == 0:
                continue
            (lx, ly, lz), best, square = landmarks[j], 0, 1.0
            for i in range(len(moved)):
                candidate = (moved[i, 0] - lx) ** 2 + (moved[i, 1] - ly) ** 2 + (moved[i, 2] - lz) ** 2
                if candidate < square:
                    best, square = i, candidate
            (x, y, z), weight = moved[best], trust[j] / (1 + square / (INLIER_M / 2) ** 2)
            _constrain(system, x, y, z, 1.0, 0.0, 0.0, lx - x, weight)
            _constrain(system, x, y, z, 0.0, 1.0, 0.0, ly - y, weight)
            _constrain(system, x, y, z, 0.0, 0.0, 1.0, lz - z, weight)
            near, total = near + trust[j] * (square < INLIER_M**2), total + trust[j]
        if _step(system, motion) < _SETTLED_M / 4:
            break
    return motion, near / (total + 1e-9)


@kernel(inline="always")
def _moved(m: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@kernel(fastmath=True)
def _constrain(
    system: np.ndarray, x: float, y: float, z: float, nx: float, ny: float, nz: float, gap: float, weight: float
) -> None:
    """Add "the point (x, y, z) should move by `gap` along (nx, ny, nz)" to the normal equations [A | b]."""
    turn = (y * nz - z * ny) / _LEVER_M, (z * nx - x * nz) / _LEVER_M, (x * ny - y * nx) / _LEVER_M
    f = np.float32
    row = f(turn[0]), f(turn[1]), f(turn[2]), f(nx), f(ny), f(nz), f(gap), f(0)
    for i in range(6):
        scaled = f(weight) * row[i]
        for j in range(8):
            system[i, j] += scaled * row[j]


@kernel(error_model="numpy")
def _step(system: np.ndarray, motion: np.ndarray) -> float:
    """Solve the normal equations, apply the result to `motion`, and return how far it moved the face."""
    for i in range(6):
        system[i, i] += 0.02  # holds still whatever the points do not determine
    for i in range(6):  # Gauss-Jordan: Numba's own solver would need SciPy
        for k in range(6):
            factor = system[k, i] / system[i, i] if k != i else 0
            for j in range(7):
                system[k, j] -= factor * system[i, j]
    change = np.array([system[i, 6] / system[i, i] for i in range(6)], np.float64)
    turn, before = rotation(change[:3] / _LEVER_M), motion.copy()
    for i in range(3):
        for j in range(4):
            motion[i, j] = turn[i, 0] * before[0, j] + turn[i, 1] * before[1, j] + turn[i, 2] * before[2, j]
        motion[i, 3] += change[3 + i]
    moved = 0.0
    for part in change:
        moved = max(moved, abs(part))
    return moved
