"""A guide for sitting before a webcam: what to change about position and light, judged from one picture."""

import numpy as np

from mouthed.sensors.video import topology

_NARROWEST_MOUTH_PX, _WIDEST_TURN_DEG = 32, 25
_TALLEST_SHARE, _EDGE_SHARE = 0.85, 0.02  # of the picture
# Light is judged by a face's highlights and by what is clipped, which depend far less on the skin than its mean does.
_DARK, _DIM, _CLIPPED = 45, 90, 250
_BACKLIGHT, _SIDELIGHT = 2.5, 2.5  # ratios of brightness
_SLOWEST_FPS = 14
_STEP_PX = 4


def advice(picture: np.ndarray, landmarks: np.ndarray | None, fps: float) -> str | None:
    """Return the change that would help most. `picture` is RGB [H, W, 3], and `landmarks` [468, 3] are in pixels."""
    if landmarks is None:
        dark = np.quantile(_brightness(picture), 0.95) < _DARK
        return "it is too dark to find a face. Add light, and uncover the camera." if dark else "face the camera."
    slow = "too few pictures arrive. Add light, as webcams slow down in the dark, and close busy programs."
    return _position(landmarks, picture.shape) or _light(picture, landmarks) or (slow if fps < _SLOWEST_FPS else None)


def _position(landmarks: np.ndarray, shape: tuple[int, ...]) -> str | None:
    shares = landmarks[:, :2] / (shape[1], shape[0])
    mouth = landmarks[topology.RIGHT_MOUTH_CORNER] - landmarks[topology.LEFT_MOUTH_CORNER]
    across = landmarks[topology.RIGHT_EYE_CORNER] - landmarks[topology.LEFT_EYE_CORNER]
    if np.ptp(shares[:, 1]) > _TALLEST_SHARE:
        return "move back, so that your whole face is in view."
    if shares[:, 1].max() > 1 - _EDGE_SHARE:
        return "your chin is out of view. Sit higher, or tilt the camera down."
    if shares.min() < _EDGE_SHARE or shares.max() > 1 - _EDGE_SHARE:
        return "move to the middle of the picture."
    if np.degrees(np.arctan2(abs(across[2]), np.hypot(*across[:2]))) > _WIDEST_TURN_DEG:
        return "turn toward the camera."
    return "move closer." if np.linalg.norm(mouth) < _NARROWEST_MOUTH_PX else None


def _light(picture: np.ndarray, landmarks: np.ndarray) -> str | None:
    (left, top), (right, bottom) = np.quantile(landmarks[:, :2], [0.05, 0.95], axis=0).astype(int)
    face = _brightness(picture[top:bottom, left:right])
    highlights, sides = np.quantile(face, 0.9), [np.median(half) for half in np.array_split(face, 2, axis=1)]
    if highlights < _DIM and np.median(_brightness(picture)) > _BACKLIGHT * highlights:
        return "the light is behind you. Turn so that it falls on your face."
    if highlights < _DARK:
        return "it is too dark. Add light in front of you."
    if (face >= _CLIPPED).mean() > 0.25:
        return "the light on your face is too strong. Soften it, or move out of it."
    return (
        "one side of your face is in shadow. Turn toward the light." if max(sides) > _SIDELIGHT * min(sides) else None
    )


def _brightness(picture: np.ndarray) -> np.ndarray:
    return picture[::_STEP_PX, ::_STEP_PX, 1]  # green carries most of it
