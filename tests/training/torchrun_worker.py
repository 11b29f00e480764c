"""What each process of test_distributed.py runs: FOLDER MANIFEST. Without torchrun, it takes one DP-SGD step alone."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import mouthed
from mouthed.core.ledger import Spend
from mouthed.core.progress import NO_PROGRESS
from mouthed.recognition.metadata import read_info
from mouthed.sensors.augmentation import AugmentationConfig
from mouthed.training import distributed
from mouthed.training.dp import dp_sgd
from mouthed.training.examples import load_examples
from mouthed.training.plan import TrainingPlan


def private_step(rows, spend):
    """Return the sum that one step releases, in clip norms, and how many speakers this process took."""
    plan = TrainingPlan.of_model(read_info("starter:depth"), "starter:depth")
    plain = plan.recipe.model_copy(update={"augmentation": AugmentationConfig(non_speech=0)})
    plan = dp_sgd.private_plan(replace(plan, recipe=plain), 1)
    examples = load_examples([replace(row, text="pause") for row in rows], {}, mouthed.Hints(), NO_PROGRESS)
    examples = [replace(example, stored=example.array[:12]) for example in examples]
    network, task = plan.network((2, 18, 12)), dp_sgd.PrivateRecognition(plan, examples, spend, 6)
    with patch("mouthed.training.examples.warped_times", lambda *_: np.arange(12.0)):
        task.backward(network, sample := next(task.epoch(0)), 0.5)
    gradient = torch.cat([parameter.grad.ravel() for parameter in network.parameters()])
    return gradient * 6 * spend.sampling_rate / plan.recipe.private.clip_norm, len(sample)


def alone(folder, rows):
    clipped, taken = private_step(rows, Spend(1, 0, 1))
    (folder / "alone.json").write_text(json.dumps({"taken": taken, "clipped": clipped.tolist()}))


def together(folder, rows):
    with distributed.process_group(torch.device("cpu")):
        mouthed.train(rows, out=folder / "plain", steps=6)
        mouthed.train(rows, out=folder / "private", steps=2, epsilon=8)
        (clipped, taken), (noisy, _) = (private_step(rows, Spend(1, noise, 1)) for noise in (0, 3))
        try:
            load_examples(rows[distributed.rank() :], {}, mouthed.Hints(), NO_PROGRESS)
        except mouthed.MouthedError as error:
            found = {"taken": taken, "clipped": clipped.tolist(), "noise": (noisy - clipped).std().item()}
            (folder / f"{distributed.rank()}.json").write_text(json.dumps(found | {"refusal": str(error)}))


if __name__ == "__main__":
    (together if distributed.launched() else alone)(Path(sys.argv[1]), mouthed.read_manifest(sys.argv[2]))
