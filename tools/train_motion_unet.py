"""Train the diffusion U-Net on simulated faces and bodies: python tools/train_motion_unet.py OUT.onnx."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import typer
from rich.progress import Progress
from torch import Tensor, nn

from mouthed.core.files import atomic_file
from mouthed.sensors.vibration.bands import FRAME, movement_band
from mouthed.sensors.vibration.simulator.body import MOTIONS
from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.people import COMMANDS, Person, Script
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.training.config import Optimization
from mouthed.training.export import trace
from mouthed.training.loop import TrainingLoop
from mouthed.training.models.unet import MotionUNet
from mouthed.training.stop_criteria import StopCriteria

_FRAMES = 288  # about the paper's 3 s
_STEPS = 100  # of the forward diffusion
_BATCH = 32
_BODIES = (*MOTIONS, "walking", "walking")


class Diffusion:
    """The forward process adds r / 100 of a body's motion to a still wearer. The network learns what was added."""

    def __init__(self, scenes: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._faces = np.concatenate([self._face() for _ in range(scenes)])
        self._bodies = np.stack([self._body(_BODIES[scene % len(_BODIES)]) for scene in range(scenes)])

    def epoch(self, done: float) -> Iterator[tuple[Tensor, ...]]:
        rng = self._rng
        for _ in range(max(len(self._bodies) // _BATCH, 1)):
            faces = self._faces[rng.integers(len(self._faces) - _FRAMES, size=(_BATCH, 1)) + np.arange(_FRAMES)]
            bodies = self._bodies[rng.integers(len(self._bodies), size=_BATCH)] * rng.lognormal(0, 0.4, (_BATCH, 1, 1))
            shares = np.minimum(rng.integers(1, _STEPS + 30, (_BATCH, 1, 1)), _STEPS) / _STEPS  # inference starts at 1
            # The sensor may be mounted any way round, and the wearer may lean.
            mounts = np.linalg.qr(rng.normal(size=(_BATCH, 3, 3)))[0] * rng.choice([-1, 1], (_BATCH, 3, 1))
            bodies = shares * bodies @ (np.eye(3) + rng.normal(0, 0.2, (_BATCH, 3, 3)))
            parts = ((faces + bodies) @ mounts, shares, bodies @ mounts)
            yield tuple(torch.from_numpy(part.astype(np.float32)).mT.contiguous() for part in parts)

    def backward(self, network: nn.Module, batch: tuple[Tensor, ...], done: float) -> None:
        noisy, shares, motion = batch
        (network(noisy, shares) - motion).square().mean((1, 2)).sqrt().mean().backward()

    def validate(self, network: nn.Module, done: float) -> None:
        return None

    def _face(self) -> np.ndarray:
        person, rng = Person.draw(self._rng), self._rng
        script = Script.of(" ".join(rng.choice(COMMANDS, 2)), person.habits, rng)
        return Utterance.of(HeadsetFit.draw(rng).worn(person, script, rng)).bands.movement

    def _body(self, name: str) -> np.ndarray:
        motion = movement_band(MOTIONS[name](FRAME * _FRAMES, self._rng)) / HeadsetFit.draw(self._rng).voice_ms2
        return motion - motion.mean(0)


def main(out: Path, scenes: int = 1000, steps: int = 4000) -> None:
    torch.manual_seed(0)
    schedule = Optimization(learning_rate=0.004, weight_decay=0.02, max_epochs=10**6)
    loop = TrainingLoop(MotionUNet(), Diffusion(scenes, np.random.default_rng(0)), schedule, None)
    with Progress() as bar:
        task = bar.add_task("Training", total=1)
        network = loop.run(StopCriteria(steps=steps), lambda progress: bar.update(task, completed=progress.done))
    with atomic_file(out) as file:
        file.write(
            trace(network, {"movement": torch.zeros(1, 3, 64), "share": torch.ones(1, 1, 1)}, ["motion"], axis=2)
        )


if __name__ == "__main__":
    typer.run(main)
