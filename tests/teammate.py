"""What each process of test_scale.py does: FOLDER MANIFEST."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch

from mouthed import Hints, MouthedError
from mouthed.core.ledger import Ledger, Spend
from mouthed.core.progress import NO_PROGRESS
from mouthed.data.dataset import read_manifest
from mouthed.recognition.metadata import read_info
from mouthed.sensors.augmentation import AugmentationConfig
from mouthed.training import distributed
from mouthed.training.dp import dp_sgd
from mouthed.training.examples import load_examples
from mouthed.training.plan import TrainingOptions, TrainingPlan
from mouthed.training.stop_criteria import StopCriteria
from mouthed.training.train import train


def private_step(manifest, spend):
    """Return the sum that one step releases, in clip norms, and how many speakers this process took."""
    plan = TrainingPlan.of_model(read_info("starter:depth"), "starter:depth")
    plan = dp_sgd.private_plan(
        replace(plan, recipe=plan.recipe.model_copy(update={"augmentation": AugmentationConfig()})), 1
    )
    rows = [replace(row, text="pause") for row in read_manifest(manifest)]
    examples = load_examples(rows, {}, Hints(), NO_PROGRESS)
    examples = [replace(example, stored=example.frames[:12]) for example in examples]
    network, task = plan.network((2, 18, 12)), dp_sgd.PrivateRecognition(plan, examples, Ledger(0, 0, 6, (spend,)))
    with patch("mouthed.training.examples.retime", lambda frames, *_: (frames.float(), torch.arange(12))):
        task.backward(network, sample := next(task.epoch(0)), 0.5)
    gradient = torch.cat([parameter.grad.ravel() for parameter in network.parameters()])
    return gradient * 6 * spend.sampling_rate / plan.recipe.dp_sgd.clip_norm, len(sample)


if __name__ == "__main__":
    folder, manifest = map(Path, sys.argv[1:])
    with distributed.joined(torch.device("cpu")):
        train(TrainingOptions(manifest=manifest, out=folder / "plain", budget=StopCriteria(steps=6)))
        train(TrainingOptions(manifest=manifest, out=folder / "private", budget=StopCriteria(steps=2), epsilon=8))
        (clipped, taken), (noisy, _) = (private_step(manifest, Spend(1, noise, 1)) for noise in (0, 3))
        try:
            load_examples(read_manifest(manifest)[distributed.rank() :], {}, Hints(), NO_PROGRESS)
        except MouthedError as error:
            found = {"taken": taken, "clipped": clipped.tolist(), "noise": (noisy - clipped).std().item()}
            (folder / f"{distributed.rank()}.json").write_text(json.dumps(found | {"refusal": str(error)}))
