"""Time one speaker-level DP-SGD step against a plain step and Opacus's per-example step, on the same recordings."""

import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import opacus
import torch
import typer

from mouthed import Hints
from mouthed.core.ledger import Spend
from mouthed.core.progress import NO_PROGRESS
from mouthed.data.dataset import read_manifest
from mouthed.recognition.metadata import read_info
from mouthed.training.dp.config import Private
from mouthed.training.dp.dp_sgd import PrivateRecognition, freeze, private_plan
from mouthed.training.examples import Example, epoch, load_examples, make_batch
from mouthed.training.objective import training_loss
from mouthed.training.plan import TrainingPlan

Step = Callable[[], None]


def plain_step(plan: TrainingPlan, examples: list[Example], batch_frames: int, wrap: bool = False) -> Step:
    """Gradients are added up over batches of `batch_frames`. `wrap` has Opacus clip each recording's, and add noise."""
    network = plan.network(examples[0].frame_shape)
    optimizer = torch.optim.AdamW(network.parameters(), 0, fused=True)
    if wrap:
        for head in (network.letters, network.parts):  # Opacus refuses buffers, even fixed ones
            head.__dict__["prior"] = head._buffers.pop("prior")
        opacus.GradSampleModule(network, strict=False)
        optimizer = opacus.optimizers.DPOptimizer(
            optimizer, noise_multiplier=1, max_grad_norm=1, expected_batch_size=len(examples)
        )

    def step() -> None:
        groups = epoch(examples, batch_frames, np.random.default_rng(0))
        for group in groups:
            batch = make_batch(group, plan, plan.recipe.augmentation)
            training_loss(network, batch, plan, 1)[0].backward()
            if wrap:
                optimizer.signal_skip_step(group is not groups[-1])
                optimizer.step()
                optimizer.zero_grad()
        if not wrap:
            optimizer.step()
            optimizer.zero_grad()

    return step


def private_step(plan: TrainingPlan, examples: list[Example], speakers: int, frozen: bool) -> Step:
    network = plan.network(examples[0].frame_shape)
    if frozen:
        freeze(network, plan)
    optimizer = torch.optim.AdamW(network.parameters(), 0, fused=True)
    task = PrivateRecognition(plan, examples, Spend(1, 1, 1), speakers)

    def step() -> None:
        task.backward(network, next(task.epoch(1)), 1)
        optimizer.step()

    return step


def main(manifest: Path, speakers: int = 50, takes: int = 3) -> None:
    rows = read_manifest(manifest)
    names = list(dict.fromkeys(row.speaker for row in rows))[:speakers]
    plan = TrainingPlan.of_model(read_info("starter:depth"), "starter:depth")
    plan = private_plan(replace(plan, recipe=plan.recipe.model_copy(update={"private": Private()})), learning_rate=1e-3)
    chosen = [row for name in names for row in rows.filter(speaker=name)[:takes]]
    examples = load_examples(chosen, {}, Hints(), NO_PROGRESS)
    steps = {
        "private": private_step(plan, examples, len(names), frozen=True),
        "private, nothing frozen": private_step(plan, examples, len(names), frozen=False),
        **{f"plain, batches of {frames} frames": plain_step(plan, examples, frames) for frames in (1200, 4000, 10**6)},
        "Opacus": plain_step(plan, examples, 4000, wrap=True),
    }
    print(f"{len(examples)} recordings of {len(names)} speakers, {torch.get_num_threads()} threads")
    for name, step in steps.items():
        print(
            f"{name}: {1000 * min(timeit.repeat(step, timer=time.process_time, number=1, repeat=4)):.0f} ms of CPU",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
