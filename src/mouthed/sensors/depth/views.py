"""One frame, as the tracker asks about it: where might a nose be, and which points lie in this box?

Depth images and point clouds differ here and share all that follows.

Point clouds for the presets that follow the paper: normals and farthest-point sampling.
"""

import math

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.kernels import helper, kernel
from mouthed.sensors.depth.geometry import Grid, Vector, from_axes, make_pose

RANGE_M = (0.08, 2.0)
MAX_SEEDS = 96
MAX_LANDMARKS = 600
_DOWN = np.array([0.0, 1.0, 0.0])

type Window = tuple[int, int, int, int, int]  # in pixels: the top, the left, the rows, the columns and the step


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


def back_project(
    image: np.ndarray, scale: float, k: np.ndarray, pose: np.ndarray, grid: Grid, spacing_m: float
) -> tuple[np.ndarray, float]:
    """Only the pixels that the box covers are read, so the time does not depend on the size of the image."""
    window, spacing_m = _window(image.shape, k, pose, grid, spacing_m)
    points = np.empty((4, window[2] * window[3]), np.float32)
    return points[:3, : _back_project(image, window, scale, k, pose, grid, points)].T, spacing_m


@kernel(error_model="numpy")
def _window(
    shape: tuple[int, int], k: np.ndarray, pose: np.ndarray, grid: Grid, spacing_m: float
) -> tuple[Window, float]:
    """Return the pixels that a box covers, and their spacing in metres."""
    reach = (grid.cells + 1) * grid.cell_m / 2
    left, right, top, bottom = np.inf, -np.inf, np.inf, -np.inf
    for corner in range(8):
        x, y = reach if corner & 1 else -reach, grid.centre_y_m + (reach if corner & 2 else -reach)
        z = grid.far_m / 2 if corner & 4 else grid.near_m / 4
        depth = max(pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3], 0.02)
        u = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) / depth * k[0, 0] + k[0, 2]
        v = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) / depth * k[1, 1] + k[1, 2]
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    pixel_m = max(pose[2, 3], 0.02) / math.sqrt(k[0, 0] * k[1, 1])
    step, (height, width) = int(max(spacing_m / pixel_m, 1.0)), shape
    first_row, first_column = _within(top, height) // step, _within(left, width) // step
    rows, columns = (_within(bottom + 1, height) - 1) // step + 1, (_within(right + 1, width) - 1) // step + 1
    if rows < first_row or columns < first_column:  # a pose that is not finite
        rows, columns = first_row, first_column
    return (first_row * step, first_column * step, rows - first_row, columns - first_column, step), step * pixel_m


@helper
def _within(pixel: float, size: int) -> int:
    return size if pixel > size else int(pixel) if pixel > 0 else 0


@kernel(error_model="numpy", fastmath={"contract", "arcp", "reassoc"})
def _back_project(
    image: np.ndarray, window: Window, scale: float, k: np.ndarray, pose: np.ndarray, grid: Grid, room: np.ndarray
) -> int:
    """Begin `room` [4, pixels] with the x, y and z of the window's pixels that lie in the box. Return how many do.

    Reading, turning and choosing are three loops without branches, which is faster than one with them.
    """
    (top, left, rows, columns, step), index, reach = window, np.uint64, (grid.cells + 1) * grid.cell_m / 2
    for row in range(rows):
        for column in range(columns):
            room[3, index(row * columns + column)] = image[index(top + step * row), index(left + step * column)]
    origin = _unturned(pose, pose[0, 3], pose[1, 3], pose[2, 3])
    ray = _unturned(pose, scale * (left - k[0, 2]) / k[0, 0], scale * (top - k[1, 2]) / k[1, 1], scale)
    across, down = _unturned(pose, scale * step / k[0, 0], 0.0, 0.0), _unturned(pose, 0.0, scale * step / k[1, 1], 0.0)
    for i in range(rows * columns):
        v = np.floor((np.int32(i) + 0.5) / columns)
        u, depth = np.int32(i) - v * columns, room[3, i]
        x = depth * (ray[0] + u * across[0] + v * down[0]) - origin[0]
        y = depth * (ray[1] + u * across[1] + v * down[1]) - origin[1]
        z = depth * (ray[2] + u * across[2] + v * down[2]) - origin[2]
        inside = (grid.near_m < z) & (z < grid.far_m) & (abs(x) < reach) & (abs(y - grid.centre_y_m) < reach)
        room[0, i], room[1, i], room[2, i], room[3, i] = x, y, z, depth if inside else np.float32(0)
    count = index(0)
    for i in range(rows * columns):
        room[0, count], room[1, count], room[2, count] = room[0, i], room[1, i], room[2, i]
        count += index(room[3, i] > 0)
    return int(count)


@helper
def _unturned(pose: np.ndarray, x: float, y: float, z: float) -> Vector:
    """Return a direction from the camera in face coordinates."""
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )


def _tips(image: np.ndarray, scale: float, k: np.ndarray) -> np.ndarray:
    """Return the points [N, 3] that stand out most from a ring around them, at least 35 mm apart."""
    base = max(int(k[0, 0] / 200), 1)
    found = np.empty((image[::base, ::base].size, 4))
    found = found[: _bumps(image, scale, k, base, found)]
    points = found[np.argsort(-found[:, 3], kind="stable"), :3]
    return points[: _keep_apart(points)]


@kernel(error_model="numpy")
def _bumps(image: np.ndarray, scale: float, k: np.ndarray, base: int, found: np.ndarray) -> int:
    """Fill `found` with each point that stands out, and its score. Return how many do."""
    count = 0
    for row in range((image.shape[0] - 1) // base + 1):
        for column in range((image.shape[1] - 1) // base + 1):
            depth = image[base * row, base * column] * scale
            skip = 7 if depth < 0.18 else 3 if depth < 0.35 else 1 if depth < 0.7 else 0  # about every 6 mm
            if (row | column) & skip or not RANGE_M[0] < depth < RANGE_M[1]:
                continue
            relief = _relief(image, scale, base * row, base * column, 0.022 * k[0, 0] / depth)
            if relief > 0.002:
                x, y = (base * column - k[0, 2]) / k[0, 0] * depth, (base * row - k[1, 2]) / k[1, 1] * depth
                found[count, 0], found[count, 1], found[count, 2], found[count, 3] = x, y, depth, relief / (depth + 0.3)
                count += 1
    return count


@helper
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


@kernel()
def _keep_apart(points: np.ndarray) -> int:
    """Move to the front each point [N, 3] that is not near an earlier one that was kept. Return how many are kept."""
    kept = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for j in range(kept):
            dx, dy, dz = x - points[j, 0], y - points[j, 1], z - points[j, 2]
            if dx * dx + dy * dy + dz * dz <= 0.035**2:
                break
        else:
            points[kept, 0], points[kept, 1], points[kept, 2], kept = x, y, z, kept + 1
            if kept == MAX_SEEDS:
                break
    return kept


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` indices into points [N, 3]: the one nearest the centre, then always the farthest from all so far.

    Every prefix of the result is therefore a farthest-point sample too.
    """
    chosen = np.full(count, np.square(points - points.mean(0)).sum(1).argmin())
    _choose_farthest(points, np.full(len(points), 1e30), chosen)
    return chosen


@kernel(fastmath=True)
def _choose_farthest(points: np.ndarray, gaps: np.ndarray, chosen: np.ndarray) -> None:
    for i in range(1, len(chosen)):
        last, widest = chosen[i - 1], -1.0
        for j in range(len(points)):
            dx, dy, dz = points[j, 0] - points[last, 0], points[j, 1] - points[last, 1], points[j, 2] - points[last, 2]
            gaps[j] = min(gaps[j], dx * dx + dy * dy + dz * dz)
            if gaps[j] > widest:
                chosen[i], widest = j, gaps[j]


def normals(height: np.ndarray, cell: float) -> np.ndarray:
    """Return unit normals [..., H, W, 3], facing the camera, of height maps [..., H, W] in the unit of `cell`."""
    down, across = np.gradient(height, cell, axis=(-2, -1))
    directions = np.stack([across, down, -np.ones_like(height)], -1)
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)
