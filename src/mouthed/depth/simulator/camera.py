"""A depth camera's faults: blur, grain, steps, holes at edges and holes at random."""

from dataclasses import dataclass

import numpy as np

from mouthed.depth.surface import blur


@dataclass(frozen=True)
class Camera:
    size: tuple[int, int] = (176, 176)  # height, width
    focal_px: float = 220.0
    noise_m: float = 0.0003  # standard deviation at the lens
    noise_at_1m: float = 0.0025  # what distance adds to that; it grows with the square
    unit_m: float = 0.0001
    blur_passes: int = 0
    steepest: float = 5.5  # a surface with more slope than this returns nothing
    dropout: float = 0.004

    @property
    def intrinsics(self) -> np.ndarray:
        height, width = self.size
        return np.array([[self.focal_px, 0, (width - 1) / 2], [0, self.focal_px, (height - 1) / 2], [0, 0, 1]])

    def measure(self, depth_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return what the camera reports for true depths [H, W]: uint16 in `unit_m`, with 0 for a hole."""
        down, across = np.gradient(depth_m)
        valid = (down**2 + across**2) * self.focal_px**2 < (self.steepest * depth_m) ** 2
        if self.blur_passes:
            smooth = blur(depth_m * valid, self.blur_passes) / (blur(valid.astype("f4"), self.blur_passes) + 1e-9)
            depth_m = np.where(np.abs(smooth - depth_m) < 0.02, smooth, depth_m)
        grain = blur(rng.standard_normal(depth_m.shape, np.float32), 1) / 0.375
        units = np.rint((depth_m + grain * (self.noise_m + self.noise_at_1m * depth_m**2)) / self.unit_m)
        valid &= (rng.random(depth_m.shape, np.float32) >= self.dropout) & (units < 2**16)
        return np.where(valid, units, 0).astype(np.uint16)
