"""Depth frames and points in NumPy's .npy files."""

from pathlib import Path

import numpy as np

from mouthed.core.errors import parsing
from mouthed.sensors.arrays import StoredArray
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.clips import Clip
from mouthed.sensors.depth.formats.cameras import described


def read_frame(path: Path) -> np.ndarray:
    return StoredArray.open(path).frame()


def read_npy(path: Path, hints: Hints) -> Clip:
    """Take one depth frame, a stack of them, or points [T, N, 3]."""
    with parsing(".npy file"):
        array = StoredArray.open(path)
        frames = [array.frame()] if len(array.shape) == 2 else array.frames()
    metadata = described(path, len(frames), array.shape[-2:], array.dtype.kind != "f", hints)
    return metadata.points(frames, hints) if array.shape[-1] == 3 else metadata.clip(frames, hints)
