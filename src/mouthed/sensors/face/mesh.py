"""Triangle meshes, and the depth image that a pinhole camera takes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mouthed.core.kernels import kernel


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # [V, 3]
    triangles: np.ndarray  # [F, 3] indices

    def __add__(self, other: Mesh) -> Mesh:
        triangles = np.vstack([self.triangles, other.triangles + len(self.vertices)])
        return Mesh(np.vstack([self.vertices, other.vertices]), triangles)


@cache
def grid_triangles(rows: int, columns: int) -> np.ndarray:
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    return (corner + np.array([[0, 1, columns], [1, columns + 1, columns]])).reshape(-1, 3)


def ellipsoid(
    centre: Sequence[float] | np.ndarray,
    radii: Sequence[float] | np.ndarray,
    rng: np.random.Generator | None = None,
    lumpiness: float = 0.0,
) -> Mesh:
    """Return an ellipsoid whose radius varies by about the share `lumpiness`."""
    down, around = np.meshgrid(np.linspace(0, np.pi, 17), np.linspace(0, 2 * np.pi, 25), indexing="ij")
    unit = np.stack([np.sin(down) * np.sin(around), -np.cos(down), np.sin(down) * np.cos(around)], -1).reshape(-1, 3)
    if rng is not None:
        unit *= 1 + lumpiness * np.sin(unit @ rng.normal(0, 4, (3, 4)) + rng.uniform(0, 7, 4)).mean(1, keepdims=True)
    return Mesh(unit * radii + centre, grid_triangles(*down.shape))


@kernel(fastmath=True, error_model="numpy")
def rasterize(vertices: np.ndarray, triangles: np.ndarray, intrinsics: np.ndarray, nearness: np.ndarray) -> None:
    """Draw camera-space triangles into `nearness` [H, W], which holds 1 / depth: that is linear across the image."""
    height, width = nearness.shape
    near = 1 / vertices[:, 2]
    us = vertices[:, 0] * near * intrinsics[0, 0] + intrinsics[0, 2]
    vs = vertices[:, 1] * near * intrinsics[1, 1] + intrinsics[1, 2]
    for index in range(len(triangles)):
        p, q, r = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        qu, qv, ru, rv = us[q] - us[p], vs[q] - vs[p], us[r] - us[p], vs[r] - vs[p]
        determinant = qu * rv - qv * ru
        if determinant == 0 or min(vertices[p, 2], vertices[q, 2], vertices[r, 2]) < 0.02:
            continue
        first_u, last_u = int(max(min(us[p], us[q], us[r]) + 1, 0)), int(min(max(us[p], us[q], us[r]), width - 1))
        first_v, last_v = int(max(min(vs[p], vs[q], vs[r]) + 1, 0)), int(min(max(vs[p], vs[q], vs[r]), height - 1))
        for v in range(first_v, last_v + 1):
            for u in range(first_u, last_u + 1):
                along_q = ((u - us[p]) * rv - (v - vs[p]) * ru) / determinant
                along_r = ((v - vs[p]) * qu - (u - us[p]) * qv) / determinant
                if min(along_q, along_r, 1 - along_q - along_r) > -1e-6:
                    here = near[p] + along_q * (near[q] - near[p]) + along_r * (near[r] - near[p])
                    nearness[v, u] = max(nearness[v, u], here)
