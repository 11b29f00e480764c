"""A recogniser's exported graph."""

from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.onnx import open_graph
from mouthed.privacy import entropy

# A long recording goes through in overlapping windows, so that attention's cost stays linear.
_WINDOW_FRAMES, _CONTEXT_FRAMES = 600, 50
_MAX_NOISY_FRAMES = 1500


class Network:
    def __init__(self, path: Path, threads: int) -> None:
        self._graph = open_graph(path, threads)
        self._draws = {given.name: given.shape[2:] for given in self._graph.get_inputs()[1:]}

    @property
    def noisy(self) -> bool:
        return bool(self._draws)

    def run(self, frames: np.ndarray, output: str) -> np.ndarray:
        """Return "log_probs" [T * upsample, units] or "embeddings" [T, width] of features [T, ...]."""
        if self.noisy:  # in one piece, because each window would spend its own epsilon
            if len(frames) > _MAX_NOISY_FRAMES:
                raise MouthedError("is too long for a model with noise, which reads one utterance. Cut it shorter.")
            return self._piece(frames, output)
        pieces = []
        for start in range(0, len(frames), _WINDOW_FRAMES):
            before = min(start, _CONTEXT_FRAMES)
            window = frames[start - before : start + _WINDOW_FRAMES + _CONTEXT_FRAMES]
            piece = self._piece(window, output)
            rate = len(piece) // len(window)
            pieces.append(piece[rate * before : rate * (before + _WINDOW_FRAMES)])
        return np.concatenate(pieces)

    def _piece(self, frames: np.ndarray, output: str) -> np.ndarray:
        draws = {name: entropy.normal(1, len(frames), *shape).astype(np.float32) for name, shape in self._draws.items()}
        return self._graph.run([output], {"features": frames[None], **draws})[0][0]
