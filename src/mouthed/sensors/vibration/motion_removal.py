"""Removing body motion from the movement band: a high-pass filter, or SAFARI's diffusion model."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.fft import dct, idct, next_fast_len

from mouthed.core.onnx import open_graph
from mouthed.sensors.base import Settings
from mouthed.sensors.vibration.bands import FRAME_RATE_HZ

MotionRemover = Callable[[np.ndarray], np.ndarray]
"""Takes movement [T, 3] in units of the voice's rms, and returns the face's part of it."""
Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes movement [1, 3, T] and how much of the body's motion is left in it [1]. Returns that motion."""

GRAPH = Path(__file__).with_name("graphs") / "diffusion.onnx"
STRIDE = 32  # the U-Net halves its input five times
CUTOFF_HZ = 2.0
STEPS = 4


def motion_remover(settings: Settings) -> MotionRemover:
    if settings.get("motion") == "diffusion":
        return partial(reverse_diffusion, steps=settings.get("steps", STEPS))
    return partial(high_pass, cutoff_hz=settings.get("cutoff_hz", CUTOFF_HZ))


def high_pass(movement: np.ndarray, cutoff_hz: float = CUTOFF_HZ) -> np.ndarray:
    """Apply the gain of a zero-phase second-order Butterworth high-pass by DCT, which has no start-up transient."""
    length = next_fast_len(len(movement), real=True)
    ratio = (np.arange(length) * FRAME_RATE_HZ / (2 * length * cutoff_hz))[:, None] ** 4
    return idct(dct(_mirrored(movement, length), axis=0) * ratio / (1 + ratio), axis=0)[: len(movement)]


def reverse_diffusion(movement: np.ndarray, steps: int = STEPS, predict: Predictor | None = None) -> np.ndarray:
    """Remove body motion by reverse diffusion, in equal steps. SAFARI takes 100; the U-Net allows any number."""
    predict = predict or _predict
    state = _mirrored(movement - movement.mean(0), -(-len(movement) // STRIDE) * STRIDE).T[None].astype(np.float32)
    for left in range(steps, 0, -1):
        state -= predict(state, np.array([left / steps], np.float32)) / left
    return state[0].T[: len(movement)]


def _mirrored(movement: np.ndarray, length: int) -> np.ndarray:
    turned = np.arange(length) % (2 * len(movement))
    return movement[np.minimum(turned, 2 * len(movement) - 1 - turned)]


def _predict(movement: np.ndarray, share: np.ndarray) -> np.ndarray:
    return _session().run(None, {"movement": movement, "share": share[:, None, None]})[0]


@cache
def _session() -> Any:
    return open_graph(GRAPH)
