"""From a manifest of people to a calibrated model folder."""

import time
from dataclasses import asdict, dataclass, field, replace
from itertools import permutations
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from mouthed.core.errors import MouthedError, about
from mouthed.core.model import ModelInfo, check_destination, fingerprint, write_model
from mouthed.core.onnx import open_graph
from mouthed.core.sensor import Hints
from mouthed.corpus.batch import Reporter
from mouthed.identity.calibrating import notice_faces
from mouthed.identity.calibration import DEFAULT_RATE, MIN_LOGS, MIN_PEOPLE, Calibration, refuse_unshowable
from mouthed.identity.card import model_card
from mouthed.identity.model import TASK
from mouthed.identity.people import Take, named_rows, read_people
from mouthed.training.budget import Budget
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.export import trace
from mouthed.training.loop import Loop
from mouthed.training.recipe import configured, preset
from mouthed.training.verification.recipe import Recipe
from mouthed.training.verification.task import Networks, Verification, held_out
from mouthed.vibration.sensor import SENSOR

_MIN_HEARD = 4  # people, beside those held out


@dataclass(frozen=True)
class Job:
    manifest: Path
    out: Path
    preset: str = "default"
    config: Path | None = None
    budget: Budget = field(default_factory=Budget)
    rate: float = DEFAULT_RATE
    hints: Hints = field(default_factory=Hints)
    seed: int = 0
    overwrite: bool = False


def train(job: Job, reporter: Reporter | None = None) -> ModelInfo:
    """Train, calibrate, export and write a model. After a kill, the same job goes on where it stopped."""
    reporter = reporter or Reporter()
    check_destination(job.out, job.overwrite)
    recipe = configured(Recipe, preset(SENSOR.name, job.preset), job.config)
    takes = read_people(named_rows(job.manifest), job.hints, reporter)
    with about(job.manifest):
        _refuse_few(len({take.speaker for take in takes}), recipe, job.rate)
    torch.manual_seed(job.seed)
    task = Verification(recipe, takes, np.random.default_rng(job.seed))
    network, checkpoint = Networks(task.voices, recipe), _checkpoint(job, recipe, takes)
    budget = _less_calibration(job.budget, recipe, task, network)
    loop = Loop(network.train(), task, recipe.schedule, checkpoint)
    if loop.progress.steps:
        reporter.notice(f"Resuming from step {loop.progress.steps}.")
    network.load_state_dict(loop.run(budget, lambda now: reporter.progress("Training", now.done)).state_dict())

    reporter.progress("Setting the thresholds", 0)
    info = _calibrated(job, recipe, takes, task, network.eval())
    info.training.update(steps=loop.progress.steps, minutes=round(loop.progress.spent_s / 60, 1))
    notice_faces(info.training["face_passes"], reporter)
    graphs = {
        "voice": _export(network.voice, [task.voices.whole(log) for log in range(4)], recipe.voice.view == "harmonics"),
        "face": _export(network.face, [task.faces.batch()[0][:1, :frames] for frames in (40, 33, 70, 400)], True),
    }
    weights = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("losses.")}
    check_destination(job.out, job.overwrite)
    write_model(job.out, info, graphs, safetensors.torch.save(weights), model_card(info))
    checkpoint.path.unlink(missing_ok=True)
    return info


def _refuse_few(people: int, recipe: Recipe, rate: float) -> None:
    """Say before the training, and not after it, if the threshold cannot be set."""
    if people < MIN_PEOPLE + _MIN_HEARD:
        raise MouthedError(
            f"has {people} people with {MIN_LOGS} usable logs each. Training needs {MIN_PEOPLE + _MIN_HEARD}, "
            f"as {MIN_PEOPLE} are held out to set the threshold. Record more people."
        )
    pairs = {pair for fold in held_out(people, recipe.voice.members) for pair in permutations(fold, 2)}
    refuse_unshowable(rate, len({first for first, _ in pairs}), len(pairs))


def _checkpoint(job: Job, recipe: Recipe, takes: list[Take]) -> Checkpoint:
    data = [(take.fingerprint, take.speaker) for take in takes]
    mark = fingerprint(data, recipe.model_dump(), repr(job.hints), job.seed, job.budget.steps, job.budget.minutes)
    return Checkpoint(job.out.resolve().with_name(f"{job.out.resolve().name}.checkpoint"), mark)


@torch.no_grad()
def _less_calibration(budget: Budget, recipe: Recipe, task: Verification, network: Networks) -> Budget:
    """The minutes are for everything, so keep back what setting the thresholds will take."""
    if budget.seconds == np.inf:
        return budget
    heard, unheard = task.folds[0]
    began = time.monotonic()
    for log in unheard[:: len(unheard) // 8]:
        network.eval().voice(task.voices.whole(log))
    log_s = (time.monotonic() - began) / 8
    network.face(task.faces.batch()[0])
    forgery_s = (time.monotonic() - began - 8 * log_s) / recipe.face.pairs
    logs = 2 * (len(heard) + len(unheard)) if len(task.folds) > 1 else 1.2 * len(unheard)
    needed_s = logs * log_s + recipe.face.forgeries * forgery_s
    return replace(budget, minutes=max(budget.seconds - needed_s, budget.seconds / 2) / 60)


def _calibrated(job: Job, recipe: Recipe, takes: list[Take], task: Verification, network: Networks) -> ModelInfo:
    (trials, anchors), (face_threshold, face_passes) = task.cross_fit(network), task.face_threshold(network)
    inference = {
        "view": recipe.voice.view,
        "calibration": asdict(Calibration.of(trials, job.rate, any(take.simulated for take in takes))),
        "face_threshold": face_threshold,
        "anchors": anchors.tolist(),
    }
    seen = {
        "speakers": sorted({fingerprint(take.speaker) for take in takes}),
        "recordings": sorted(take.fingerprint for take in takes),
    }
    facts = {
        "recordings": len(takes),
        "speakers": len(seen["speakers"]),
        "simulated": all(take.simulated for take in takes),
        "parameters": sum(weight.numel() for net in (network.voice, network.face) for weight in net.parameters()),
        "face_passes": face_passes,
    }
    front_end = recipe.front_end.model_dump()
    return ModelInfo(TASK, SENSOR.name, SENSOR.version, front_end, inference, recipe.model_dump(), facts, seen)


@torch.no_grad()
def _export(network: nn.Module, examples: list[Tensor], along_time: bool) -> bytes:
    """Trace the first example, and see that the graph agrees with PyTorch on the others' lengths."""
    graph = trace(network, {"features": examples[0]}, ["result"], axis=int(along_time))
    session = open_graph(graph)
    for features in examples[1:]:
        found = session.run(None, {"features": features.numpy()})[0]
        np.testing.assert_allclose(found, network(features).numpy(), 0.01, 0.01, err_msg="ONNX differs from PyTorch")
    return graph
