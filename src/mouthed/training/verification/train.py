"""From a manifest of people to a calibrated model folder."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from mouthed.core.errors import about
from mouthed.core.model import ModelInfo, check_destination, fingerprint, write_model
from mouthed.core.onnx import open_graph
from mouthed.core.sensor import Hints
from mouthed.corpus.batch import Reporter
from mouthed.identity.calibrating import notice_faces
from mouthed.identity.calibration import DEFAULT_RATE, Calibration
from mouthed.identity.card import model_card
from mouthed.identity.model import TASK
from mouthed.identity.people import Take, named_rows, read_people
from mouthed.training.budget import Budget
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.export import trace
from mouthed.training.loop import Loop
from mouthed.training.recipe import configured, preset
from mouthed.training.verification.recipe import Recipe
from mouthed.training.verification.task import Networks, Verification
from mouthed.vibration.sensor import SENSOR

# Members alone score impostors higher than they do together, so their threshold already errs on the safe side.
_CONFIDENCE = {"alone": 0.9, "cross-fitted": 0.75}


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
    torch.manual_seed(job.seed)
    with about(job.manifest):
        task = Verification(recipe, takes, job.rate, np.random.default_rng(job.seed))
    network, checkpoint = Networks(task.voices, recipe), _checkpoint(job, recipe, takes)
    budget = _less_calibration(job.budget, recipe, takes, task, network)
    loop = Loop(network.train(), task, recipe.schedule, checkpoint)
    if loop.progress.steps:
        reporter.notice(f"Resuming from step {loop.progress.steps}.")
    network.load_state_dict(loop.run(budget, lambda now: reporter.progress("Training", now.done)).state_dict())

    reporter.progress("Setting the thresholds", 0)
    info = _calibrated(job, recipe, takes, task, network.eval())
    info.training.update(steps=loop.progress.steps, minutes=round(loop.progress.spent_s / 60, 1))
    notice_faces(info.training["face_passes"], reporter)
    graphs = _graphs(network, task, takes)
    weights = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("losses.")}
    check_destination(job.out, job.overwrite)
    write_model(job.out, info, graphs, safetensors.torch.save(weights), model_card(info))
    checkpoint.path.unlink(missing_ok=True)
    return info


def _checkpoint(job: Job, recipe: Recipe, takes: list[Take]) -> Checkpoint:
    data = [(take.fingerprint, take.speaker) for take in takes]
    mark = fingerprint(data, recipe.model_dump(), repr(job.hints), job.seed, job.budget.steps, job.budget.minutes)
    return Checkpoint(job.out.resolve().with_name(f"{job.out.resolve().name}.checkpoint"), mark)


@torch.no_grad()
def _less_calibration(
    budget: Budget, recipe: Recipe, takes: list[Take], task: Verification, network: Networks
) -> Budget:
    """The minutes are for everything, so keep back what setting the thresholds will take."""
    if budget.seconds == np.inf:
        return budget
    began = time.monotonic()
    for take in takes[:: len(takes) // 8][:8]:
        network.eval().voice.members[0](task.whole(take.utterance.narrowed()))
    log_s = (time.monotonic() - began) / 8
    network.face(task.faces.batch()[0])
    forgery_s = (time.monotonic() - began - 8 * log_s) / recipe.face.pairs
    logs = sum(2.5 * len(unheard) for _, unheard in task.folds)  # each at two rates, and some for the whitening
    needed_s = logs * log_s + recipe.face.forgeries * forgery_s
    return replace(budget, minutes=max(budget.seconds - needed_s, budget.seconds / 2) / 60)


def _calibrated(job: Job, recipe: Recipe, takes: list[Take], task: Verification, network: Networks) -> ModelInfo:
    trials, narrow_margin, anchors = task.cross_fit(network)
    face_threshold, face_passes = task.face_threshold(network)
    confidence = _CONFIDENCE["alone" if recipe.voice.members == 1 else "cross-fitted"]
    inference = {
        "view": recipe.voice.view,
        "calibration": asdict(Calibration.of(trials, job.rate, any(take.simulated for take in takes), confidence)),
        "narrow_margin": narrow_margin,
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


def _graphs(network: Networks, task: Verification, takes: list[Take]) -> dict[str, bytes]:
    voices, faces = [task.whole(take.utterance) for take in takes[:4]], task.faces.batch()[0][:1]
    return {
        "voice": _export(network.voice, voices, free_axis=1 if voices[0].ndim == 3 else 0),  # frames, or visemes
        "face": _export(network.face, [faces[:, :frames] for frames in (40, 33, 70, 400)], free_axis=1),
    }


@torch.no_grad()
def _export(network: nn.Module, examples: list[Tensor], free_axis: int) -> bytes:
    """Trace the first example, and see that the graph agrees with PyTorch on the others' lengths."""
    graph = trace(network, {"features": examples[0]}, ["result"], free_axis)
    session = open_graph(graph)
    for features in examples[1:]:
        found = session.run(None, {"features": features.numpy()})[0]
        np.testing.assert_allclose(found, network(features).numpy(), 0.01, 0.01, err_msg="ONNX differs from PyTorch")
    return graph
