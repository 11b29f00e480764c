"""The canonical face, and aligning a frame's landmarks to it. `tools/make_canonical_face.py` makes its file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from mouthed.sensors.video.topology import RIGID

FILE = Path(__file__).with_name("canonical.npz")
_WORST_FIT_MM = 12.0  # real faces fit to within about 4


@dataclass(frozen=True)
class CanonicalFace:
    """In millimetres, with x across, y down and z away, centred on the rigid landmarks."""

    rest: np.ndarray  # [468, 3]
    articulation: np.ndarray  # [articulators, 468, 3]: what one unit of each adds


@cache
def canonical_face() -> CanonicalFace:
    with np.load(FILE) as stored:
        return CanonicalFace(**{name: array.astype(np.float64) for name, array in stored.items()})


def aligned(landmarks: np.ndarray, template: np.ndarray) -> np.ndarray | None:
    """Undo the head's motion and size by Procrustes analysis. Return None unless landmarks [468, 3] are a face's.

    `template` holds the rigid landmarks, centred. A reflection is undone too, so mirrored landmarks read alike.
    """
    centred = landmarks - landmarks[RIGID].mean(0)
    rigid = centred[RIGID]
    if not (np.isfinite(centred).all() and (size := np.square(rigid).sum()) > 0):
        return None
    left, spreads, right = np.linalg.svd(rigid.T @ template)
    misfit_mm2 = (np.square(template).sum() - spreads.sum() ** 2 / size) / len(RIGID)
    return centred @ (left @ right * (spreads.sum() / size)) if misfit_mm2 < _WORST_FIT_MM**2 else None
