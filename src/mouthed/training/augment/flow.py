"""Generating new mouths by flow matching.

A small continuous flow learns the training speakers' resting surfaces and how far each part of them moves. A real
recording's motion is then put on a face that the flow has drawn.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mouthed.training.config import Optimization
from mouthed.training.loop import TrainingLoop
from mouthed.training.stop_criteria import StopCriteria

_HIDDEN, _EULER_STEPS = 128, 24
_COMPONENTS, _BATCH, _STEPS = 24, 128, 1500
_BLUR = 0.3  # of each face's coordinates, so that the flow fills the gaps between a few faces and copies none
_UNITS = np.array([2.0, 0.3, 0.3, 0.3])[:, None, None]  # of height in millimetres, of cover, and of their log spreads
_QUIET = np.array([0.1, 0.02])[:, None, None]


class Flow(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.velocity = nn.Sequential(
            nn.Linear(size + 1, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.SiLU(), nn.Linear(_HIDDEN, size)
        )

    def loss(self, vectors: Tensor) -> Tensor:
        """Flow matching: anywhere on the straight line from noise to a vector [B, size], head along that line."""
        noise, time = torch.randn_like(vectors), torch.rand(len(vectors), 1)
        return (self._heading(noise.lerp(vectors, time), time) - (vectors - noise)).square().mean()

    @torch.no_grad()
    def forward(self, noise: Tensor) -> Tensor:
        for step in range(_EULER_STEPS):
            noise = (
                noise + self._heading(noise, torch.full((len(noise), 1), (step + 0.5) / _EULER_STEPS)) / _EULER_STEPS
            )
        return noise

    def _heading(self, vectors: Tensor, time: Tensor) -> Tensor:
        return self.velocity(torch.cat([vectors, 4 * time - 2], 1))


class _Matching:
    def __init__(self, vectors: Tensor) -> None:
        self._vectors = vectors

    def epoch(self, done: float) -> Iterator[Tensor]:
        batch = self._vectors[torch.randint(len(self._vectors), (_BATCH,))]
        yield (1 - _BLUR**2) ** 0.5 * batch + _BLUR * torch.randn_like(batch)

    def backward(self, network: Flow, batch: Tensor, done: float) -> None:
        network.loss(batch).backward()

    def validate(self, network: Flow, done: float) -> None:
        return None


def face_of(maps: np.ndarray) -> np.ndarray:
    """Return [4, H, W] of maps [T, 2, H, W]: each channel at rest, and the logarithm of its spread."""
    return np.r_[maps.mean(0), np.log(maps.std(0) + _QUIET)]


def generate_faces(faces: Sequence[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """Fit a flow to the faces' principal components, and return `count` new faces [count, 4, H, W]."""
    flat = (np.array(faces) / _UNITS).reshape(len(faces), -1)
    left, sizes, right = np.linalg.svd(flat - flat.mean(0), full_matrices=False)
    kept, root = min(_COMPONENTS, len(sizes)), len(faces) ** 0.5
    task = _Matching(torch.tensor(left[:, :kept] * root, dtype=torch.float32))
    schedule = Optimization(learning_rate=0.02, weight_decay=0.01, max_epochs=_STEPS)
    flow = TrainingLoop(Flow(kept), task, schedule, None).run(StopCriteria(steps=_STEPS), lambda progress: None)
    drawn = flow(torch.from_numpy(rng.standard_normal((count, kept), np.float32))).numpy()
    return (flat.mean(0) + drawn * sizes[:kept] / root @ right[:kept]).reshape(count, *faces[0].shape) * _UNITS


def on_face(maps: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Return a recording's motion, played on another face."""
    own = face_of(maps)
    return (face[:2] + (maps - own[:2]) * np.exp((face[2:] - own[2:]).clip(-1, 1))).astype(np.float32)
