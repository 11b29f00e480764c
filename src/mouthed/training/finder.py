"""Train the mouth finder on simulated scenes: python -m mouthed.training.finder OUT."""

import multiprocessing
from pathlib import Path

import numpy as np
import torch
import typer
from rich.progress import track
from torch import Tensor, nn
from torch.nn import functional

from mouthed.core.files import atomic_file
from mouthed.depth.finder import STAGES
from mouthed.depth.simulator.lineup import draw_examples
from mouthed.training.export import trace

_WIDTHS = {"coarse": 16, "fine": 24}
_MIRRORED = torch.tensor([1, -1, 1, 1, -1, 1, 1, -1, 1, 1])  # how an answer changes when its patch is mirrored


def _network(width: int, cells: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, stride in (
        (2, width, 2),
        (width, 2 * width, 2),
        (2 * width, 2 * width, 1),
        (2 * width, 64, 2),
    ):
        layers += [nn.Conv2d(inputs, outputs, 4 if inputs == 2 else 3, stride, 1), nn.ReLU()]
    dense = [nn.Linear(64 * (cells // 8) ** 2, 128), nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Linear(128, 10))


def _loss(guesses: Tensor, answers: Tensor) -> Tensor:
    is_face = answers[:, 0]
    pose = functional.smooth_l1_loss(guesses[:, 1:], answers[:, 1:], reduction="none", beta=0.03).sum(1)
    return functional.binary_cross_entropy_with_logits(guesses[:, 0], is_face) + (pose * is_face).mean()


def _fit(network: nn.Module, patches: Tensor, answers: Tensor, steps: int, batch: int) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps, pct_start=0.1)
    mirrored = _MIRRORED.to(answers)
    for step in track(range(steps), "Training"):
        chosen = torch.randint(len(patches), (batch,), device=patches.device)
        seen, wanted = patches[chosen].float(), answers[chosen]
        if step % 2:
            seen, wanted = seen.flip(-1), wanted * mirrored
        optimizer.zero_grad()
        _loss(network(seen), wanted).backward()
        optimizer.step()
        schedule.step()


def main(out: Path, scenes: int = 20_000, steps: int = 7000, batch: int = 96) -> None:
    """Write coarse.onnx and fine.onnx into OUT."""
    draw_examples(0)  # compiles the kernels once, for every worker
    with multiprocessing.Pool() as pool:
        drawn = list(track(pool.imap(draw_examples, range(scenes), 100), "Simulating", scenes))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    for stage, grid in STAGES.items():
        patches, answers = (torch.from_numpy(np.concatenate([d[stage][i] for d in drawn])).to(device) for i in (0, 1))
        network = _network(_WIDTHS[stage], grid.cells).to(device)
        _fit(network, patches, answers, steps, batch)
        with atomic_file(out / f"{stage}.onnx") as file:
            file.write(trace(network.cpu(), {"patches": patches[:2].float().cpu()}, ["answers"], axis=0))


if __name__ == "__main__":
    typer.run(main)
