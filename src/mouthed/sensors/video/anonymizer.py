"""Anonymising landmarks: the lips' standardised measures, which mean the same on every face, move the canonical one."""

from functools import cache

import numpy as np

from mouthed.sensors.base import RATE_HZ
from mouthed.sensors.frontend import seen_frames
from mouthed.sensors.video.canonical import canonical_face
from mouthed.sensors.video.clips import LandmarkClip
from mouthed.sensors.video.features import ABSOLUTE, GENERAL, NO_FACE, measure_weights, utterance_features
from mouthed.sensors.video.frontend import Clip, FrontEnd
from mouthed.sensors.video.topology import MOUTH

_PICTURE = np.array([640, 480, 640])  # pixels, at one for each millimetre
_SPREADS = np.array([0.22, 0.31, 0.32, 0.23, 0.12, 0.13])  # of each articulator, in simulated speech
_RIDGE = 0.1  # an articulator that the measures hardly show would pass on the face's quirks instead
_CLOSED_QUANTILE = 0.05


def anonymized(clip: Clip) -> LandmarkClip:
    """The result depends on this recording alone, and has no appearance. A still or lost face comes out at rest."""
    frames = FrontEnd().whole(clip)
    features, seen = utterance_features(frames), seen_frames(frames, NO_FACE)
    shapes, gaps_mm, decoder = _articulation()
    articulators = np.zeros((len(frames), len(shapes)))
    if features.moving:
        spoken = features.frames[seen, ABSOLUTE:GENERAL] @ decoder
        # The measures are centred, so the lips are moved toward each other until they touch at their closest.
        articulators[seen] = spoken - np.quantile(spoken @ gaps_mm, _CLOSED_QUANTILE) * gaps_mm / (gaps_mm @ gaps_mm)
    points = canonical_face().rest + np.tensordot(articulators, shapes, 1) + _PICTURE * (0.5, 0.4, 0)
    return LandmarkClip((points / _PICTURE).astype(np.float32), int(_PICTURE[0]), int(_PICTURE[1]), RATE_HZ)


@cache
def _articulation() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what one spread of each articulator adds to the landmarks and to the gap between the lips.

    The third is the ridge regression from standardised measures to articulators.
    """
    shapes = canonical_face().articulation * _SPREADS[:, None, None]
    gaps_mm, *measures = (shapes[:, MOUTH].reshape(len(shapes), -1) @ measure_weights()).T
    standard = np.transpose(measures) / np.linalg.norm(measures, axis=1)
    return shapes, gaps_mm, np.linalg.solve(standard @ standard.T + _RIDGE * np.eye(len(shapes)), standard).T
