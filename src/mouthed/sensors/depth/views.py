"""One frame, as the tracker asks about it: where might a nose be, and which points lie in this box?

Depth images and point clouds differ here and share all that follows.

Point clouds for the presets that follow the paper: normals and farthest-point sampling.
"""

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.kernels import kernel
from mouthed.sensors.depth.geometry import Grid, from_axes, make_pose

RANGE_M = (0.08, 2.0)
MAX_SEEDS = 96
MAX_LANDMARKS = 600
_DOWN = np.array([0.0, 1.0, 0.0])


class DepthView:
    sparse = False

    def __init__(self, image: np.ndarray, depth_scale: float, intrinsics: np.ndarray) -> None:
        image = np.asarray(image)
        if image.ndim != 2 or image.dtype.kind not in "uif":
            raise MouthedError(f"a depth frame is {image.dtype}{list(image.shape)}. Give numbers shaped [T, H, W].")
        self.image: np.ndarray = np.ascontiguousarray(image, np.uint16 if image.dtype == np.uint16 else np.float32)
        self.depth_scale, self.intrinsics = float(depth_scale), intrinsics

    def gather(self, pose: np.ndarray, grid: Grid, spacing_m: float) -> tuple[np.ndarray, float]:
        """Return the points [N, 3] in a box, in face coordinates and up to `spacing_m` apart, and their spacing."""
        return back_project(self.image, self.depth_scale, self.intrinsics, pose, grid, spacing_m)

    def seeds(self) -> list[np.ndarray]:
        """Return poses that look along the camera's rays at whatever sticks out like a nose, the likeliest first."""
        return [from_axes(_DOWN, tip, tip) for tip in _tips(self.image, self.depth_scale, self.intrinsics)]


class PointView:
    def __init__(self, points: np.ndarray) -> None:
        points = np.asarray(points)
        if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "uif":
            raise MouthedError(f"a frame of points is {points.dtype}{list(points.shape)}. Give numbers as [T, N, 3].")
        points = points[np.isfinite(points).all(1) & points.any(1)].astype(np.float64)
        self.points = points[np.lexsort(points.T)]  # so that their stored order cannot matter
        self.sparse = len(points) <= MAX_LANDMARKS

    def gather(self, pose: np.ndarray, grid: Grid, spacing_m: float) -> tuple[np.ndarray, float]:
        local = (self.points - pose[:3, 3]) @ pose[:3, :3]
        reach = (grid.cells + 1) * grid.cell_m / 2
        inside = (np.abs(local[:, :2] - (0, grid.centre_y_m)) < reach).all(1)
        local = local[inside & (local[:, 2] > grid.near_m) & (local[:, 2] < grid.far_m)]
        return local.astype(np.float32), 2 * reach / np.sqrt(len(local) + 1)

    def seeds(self) -> list[np.ndarray]:
        points = self.points[:: len(self.points) // 20_000 + 1]
        chosen = points[farthest_points(points, min(MAX_SEEDS, len(points)))] if len(points) else points
        return [make_pose(np.eye(3), point) for point in chosen]


View = DepthView | PointView


@kernel(error_model="numpy", fastmath={"contract", "arcp", "reassoc"})
def back_project(
    image: np.ndarray, scale: float, k: np.ndarray, pose: np.ndarray, grid: Grid, spacing_m: float
) -> tuple[np.ndarray, float]:
    """Only the pixels that the box covers are read, so the time does not depend on the size of the image."""
    reach = (grid.cells + 1) * grid.cell_m / 2
    left, right, top, bottom = np.inf, -np.inf, np.inf, -np.inf
    for x in (-reach, reach):
        for y in (grid.centre_y_m - reach, grid.centre_y_m + reach):
            for z in (grid.near_m / 4, grid.far_m / 2):
                depth = max(pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3], 0.02)
                u = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) / depth * k[0, 0] + k[0, 2]
                v = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) / depth * k[1, 1] + k[1, 2]
                left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    pixel_m = max(pose[2, 3], 0.02) / np.sqrt(k[0, 0] * k[1, 1])
    step = max(int(spacing_m / pixel_m), 1)
    height, width = image.shape
    columns = range(int(min(max(left, 0), width)) // step * step, int(min(max(right + 1, 0), width)), step)
    rows = range(int(min(max(top, 0), height)) // step * step, int(min(max(bottom + 1, 0), height)), step)

    (xx, xy, xz, ox), (yx, yy, yz, oy), (zx, zy, zz, oz) = pose[0], pose[1], pose[2]
    per_u, per_v, centre_u, centre_v = 1 / k[0, 0], 1 / k[1, 1], k[0, 2], k[1, 2]
    points, count = np.empty((len(rows) * len(columns), 3), np.float32), 0
    for row in rows:
        for column in columns:
            depth = image[row, column] * scale
            dx, dy, dz = (column - centre_u) * per_u * depth - ox, (row - centre_v) * per_v * depth - oy, depth - oz
            x, y, z = xx * dx + yx * dy + zx * dz, xy * dx + yy * dy + zy * dz, xz * dx + yz * dy + zz * dz
            if depth > 0 and grid.near_m < z < grid.far_m and abs(x) < reach and abs(y - grid.centre_y_m) < reach:
                points[count, 0], points[count, 1], points[count, 2] = x, y, z
                count += 1
    return points[:count], step * pixel_m


@kernel(error_model="numpy")
def _tips(image: np.ndarray, scale: float, k: np.ndarray) -> np.ndarray:
    """Return the points [N, 3] that stand out most from a ring around them, at least 35 mm apart."""
    height, width = image.shape
    base = max(int(k[0, 0] / 200), 1)
    found = np.empty(((height // base + 1) * (width // base + 1), 4))
    count = 0
    for row in range(0, height, base):
        for column in range(0, width, base):
            depth = image[row, column] * scale
            if not RANGE_M[0] < depth < RANGE_M[1]:
                continue
            skip = 7 if depth < 0.18 else 3 if depth < 0.35 else 1 if depth < 0.7 else 0  # about every 6 mm
            if (row // base | column // base) & skip:
                continue
            relief = _relief(image, scale, row, column, 0.022 * k[0, 0] / depth)
            if relief > 0.002:
                x, y = (column - k[0, 2]) / k[0, 0] * depth, (row - k[1, 2]) / k[1, 1] * depth
                found[count, 0], found[count, 1], found[count, 2], found[count, 3] = x, y, depth, relief / (depth + 0.3)
                count += 1
    tips, kept = np.empty((MAX_SEEDS, 3)), 0
    while kept < MAX_SEEDS and count:
        best = 0
        for i in range(count):
            best = i if found[i, 3] > found[best, 3] else best
        tips[kept, 0], tips[kept, 1], tips[kept, 2] = found[best, 0], found[best, 1], found[best, 2]
        remaining = 0
        for i in range(count):
            dx, dy, dz = found[i, 0] - tips[kept, 0], found[i, 1] - tips[kept, 1], found[i, 2] - tips[kept, 2]
            if dx * dx + dy * dy + dz * dz > 0.035**2:
                for j in range(4):
                    found[remaining, j] = found[i, j]
                remaining += 1
        count, kept = remaining, kept + 1
    return tips[:kept]


@kernel(inline="always")
def _relief(image: np.ndarray, scale: float, row: int, column: int, radius_px: float) -> float:
    """How far a pixel stands before opposite points of a ring, which cancels any slope. Edges score nothing."""
    centre, total, pairs = image[row, column] * scale, 0.0, 0
    for cos, sin in ((1.0, 0.0), (0.0, 1.0), (0.87, 0.5), (0.5, 0.87), (-0.5, 0.87), (-0.87, 0.5)):
        du, dv = int(radius_px * cos), int(radius_px * sin)
        if dv <= row < image.shape[0] - dv and abs(du) <= column < image.shape[1] - abs(du):
            one = image[row + dv, column + du] * scale - centre
            other = image[row - dv, column - du] * scale - centre
            if abs(one) < 0.06 and abs(other) < 0.06:
                if one + other < 0.001:
                    return 0.0
                total, pairs = total + min((one + other) / 2, 0.02), pairs + 1
    return total / 6 if pairs >= 3 else 0.0


@kernel(fastmath=True)
def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` indices into points [N, 3]: the one nearest the centre, then always the farthest from all so far.

    Every prefix of the result is therefore a farthest-point sample too.
    """
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    chosen = np.empty(count, np.int64)
    pick = ((x - x.mean()) ** 2 + (y - y.mean()) ** 2 + (z - z.mean()) ** 2).argmin()
    gaps = np.full(len(points), 1e30)
    for i in range(count):
        chosen[i] = pick
        for j in range(len(points)):
            gaps[j] = min(gaps[j], (x[j] - x[pick]) ** 2 + (y[j] - y[pick]) ** 2 + (z[j] - z[pick]) ** 2)
        pick = gaps.argmax()
    return chosen


def normals(height: np.ndarray, cell: float) -> np.ndarray:
    """Return unit normals [..., H, W, 3], facing the camera, of height maps [..., H, W] in the unit of `cell`."""
    down, across = np.gradient(height, cell, axis=(-2, -1))
    directions = np.stack([across, down, -np.ones_like(height)], -1)
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)
