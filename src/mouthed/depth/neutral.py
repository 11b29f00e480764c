"""The neutral face that anonymised motion is put on. `python -m mouthed.depth.simulator.modes` makes its file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from mouthed.depth.clips import DepthClip, LazyFrames
from mouthed.depth.frontend import RATE_HZ

FILE = Path(__file__).with_name("graphs") / "neutral.npz"
UNIT_M = 0.0001
_LIMIT = 4.0  # standard deviations
_CAVITY_M = 0.03


@dataclass(frozen=True)
class NeutralFace:
    analysis: np.ndarray  # [motion map values, modes]
    sizes: np.ndarray  # [modes] each signal's usual standard deviation
    intrinsics: np.ndarray
    depth_m: np.ndarray  # [H, W] at rest; 0 around the face
    rows: np.ndarray  # [H, cells] and
    columns: np.ndarray  # [W, cells] spread the mouth's cells over the image
    patterns: np.ndarray  # [modes, 2, cells, cells]: what one standard deviation adds to the height (m) and the opening
    opening: np.ndarray  # [cells, cells] at rest; the lips are apart where it is above 0

    def clip(self, standard: np.ndarray, begins: bool = True) -> DepthClip:
        """Return the face moving by standardised signals [T, modes]. Its frames are drawn when they are used.

        A clip that `begins` a recording starts at rest, so that a tracker takes the same pose from every recording.
        """
        standard = standard.clip(-_LIMIT, _LIMIT)
        standard[0] *= not begins

        def draw(index: int) -> np.ndarray:
            height, opening = np.tensordot(standard[index], self.patterns, 1)
            height, opening = self.rows @ np.array([height, opening + self.opening]) @ self.columns.T
            depth_m = self.depth_m + height + _CAVITY_M * (opening > 0)
            return np.rint(depth_m * (self.depth_m > 0) / UNIT_M).astype(np.uint16)

        return DepthClip(LazyFrames(draw, range(len(standard))), UNIT_M, self.intrinsics, RATE_HZ)


@cache
def neutral_face() -> NeutralFace:
    with np.load(FILE) as stored:
        return NeutralFace(**stored)
