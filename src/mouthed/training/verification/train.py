"""Training a verifier: from a manifest of speakers to a calibrated model folder."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from mouthed.core.errors import about
from mouthed.core.model import Seen, TrainingInfo, check_destination, fingerprint, write_model
from mouthed.core.onnx import open_graph
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.sensors.base import Hints
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.config import configured, preset
from mouthed.training.export import library_versions, trace
from mouthed.training.loop import TrainingLoop
from mouthed.training.stop_criteria import StopCriteria
from mouthed.training.verification.config import VerifierConfig
from mouthed.training.verification.task import VerificationTask, VerifierNetworks
from mouthed.verification.calibration import DEFAULT_RATE, Calibration
from mouthed.verification.card import model_card
from mouthed.verification.model import VerifierInference, VerifierInfo
from mouthed.verification.recalibration import warn_of_low_liveness
from mouthed.verification.takes import Take, named_rows, read_people

# The bootstrap quantile that sets the threshold. Cross-fitting scores each member alone, which gives impostors higher
# scores than the ensemble does, so a lower quantile is as safe.
_CONFIDENCE = {"alone": 0.9, "cross-fitted": 0.75}


@dataclass(frozen=True)
class VerifierTrainingOptions:
    manifest: Path
    out: Path
    preset: str = "default"
    config: Path | None = None
    stop: StopCriteria = field(default_factory=StopCriteria)
    rate: float = DEFAULT_RATE
    hints: Hints = field(default_factory=Hints)
    seed: int = 0
    overwrite: bool = False


def train(options: VerifierTrainingOptions, progress: ProgressCallback = NO_PROGRESS) -> VerifierInfo:
    """Train, calibrate, export and write a model. After a kill, the same command goes on where it stopped."""
    check_destination(options.out, options.overwrite)
    recipe = configured(VerifierConfig, preset(SENSOR, options.preset), options.config)
    takes = read_people(named_rows(options.manifest), options.hints, progress)
    torch.manual_seed(options.seed)
    with about(options.manifest):
        task = VerificationTask(recipe, takes, options.rate, np.random.default_rng(options.seed))
    network, checkpoint = VerifierNetworks(task.voices, recipe), _checkpoint(options, recipe, takes)
    stop = _reserve_calibration_time(options.stop, recipe, takes, task, network)
    loop = TrainingLoop(network.train(), task, recipe.schedule, checkpoint)
    if loop.state.steps:
        progress.notice(f"Resuming from step {loop.state.steps}.")
    network.load_state_dict(loop.run(stop, lambda now: progress.update("Training", now.done)).state_dict())

    progress.update("Setting the thresholds", 0)
    info = _calibrated(options, recipe, takes, task, network.eval())
    info = replace(
        info, training=replace(info.training, steps=loop.state.steps, minutes=round(loop.state.spent_s / 60, 1))
    )
    warn_of_low_liveness(info.training.face_passes or 0, progress)
    graphs = _graphs(network, task, takes)
    weights = {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("losses.")}
    check_destination(options.out, options.overwrite)
    write_model(options.out, info, graphs, safetensors.torch.save(weights), model_card(info))
    checkpoint.path.unlink(missing_ok=True)
    return info


def _checkpoint(options: VerifierTrainingOptions, recipe: VerifierConfig, takes: list[Take]) -> Checkpoint:
    data = [(take.fingerprint, take.speaker) for take in takes]
    mark = fingerprint(
        data, recipe.model_dump(), repr(options.hints), options.seed, options.stop.steps, options.stop.minutes
    )
    return Checkpoint(options.out.resolve().with_name(f"{options.out.resolve().name}.checkpoint"), mark)


@torch.no_grad()
def _reserve_calibration_time(
    stop: StopCriteria, recipe: VerifierConfig, takes: list[Take], task: VerificationTask, network: VerifierNetworks
) -> StopCriteria:
    """Shorten the training by the estimated time of calibration, since --minutes covers both."""
    if stop.seconds == np.inf:
        return stop
    began = time.monotonic()
    for take in takes[:: len(takes) // 8][:8]:
        network.eval().voice.members[0](task.voice_input(take.utterance.narrowed()))
    log_s = (time.monotonic() - began) / 8
    network.face(task.faces.batch()[0])
    forgery_s = (time.monotonic() - began - 8 * log_s) / recipe.face.pairs
    logs = sum(2.5 * len(held) for _, held in task.folds)  # each at two rates, and some for the whitening
    needed_s = logs * log_s + recipe.face.forgeries * forgery_s
    return replace(stop, minutes=max(stop.seconds - needed_s, stop.seconds / 2) / 60)


def _calibrated(
    options: VerifierTrainingOptions,
    recipe: VerifierConfig,
    takes: list[Take],
    task: VerificationTask,
    network: VerifierNetworks,
) -> VerifierInfo:
    trials, narrow_margin, anchors = task.cross_fit(network)
    face_threshold, face_passes = task.face_threshold(network)
    confidence = _CONFIDENCE["alone" if recipe.voice.members == 1 else "cross-fitted"]
    calibration = Calibration.of(trials, options.rate, any(take.simulated for take in takes), confidence)
    seen = Seen(sorted({fingerprint(take.speaker) for take in takes}), sorted(take.fingerprint for take in takes))
    training = TrainingInfo(
        parameters=sum(weight.numel() for net in (network.voice, network.face) for weight in net.parameters()),
        seed=options.seed,
        versions=library_versions(),
        recordings=len(takes),
        speakers=len(seen.speakers),
        simulated=all(take.simulated for take in takes),
        face_passes=face_passes,
    )
    return VerifierInfo(
        sensor=SENSOR.name,
        front_end_version=SENSOR.version,
        front_end=recipe.front_end.model_dump(),
        inference=VerifierInference(recipe.voice.view, calibration, narrow_margin, face_threshold, anchors.tolist()),
        recipe=recipe.model_dump(),
        training=training,
        seen=seen,
    )


def _graphs(network: VerifierNetworks, task: VerificationTask, takes: list[Take]) -> dict[str, bytes]:
    voices, faces = [task.voice_input(take.utterance) for take in takes[:4]], task.faces.batch()[0][:1]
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
