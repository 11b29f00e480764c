"""Training a verifier: from a manifest of speakers to a calibrated model folder."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import digest
from mouthed.core.model import WEIGHTS, TrainingInfo, check_destination, fingerprint, write_model
from mouthed.core.onnx import open_graph
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.core.provenance import Provenance
from mouthed.data.dataset import Dataset
from mouthed.data.provenance import uses_of
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import ModelName
from mouthed.sensors.vibration.orientation import Orientation
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.config import Changes, configured, preset
from mouthed.training.export import library_versions, trace
from mouthed.training.loop import TrainingLoop
from mouthed.training.stop_criteria import StopCriteria
from mouthed.training.verification.config import VerifierConfig
from mouthed.training.verification.task import VerificationTask, VerifierNetworks
from mouthed.verification.calibration import DEFAULT_RATE, Calibration
from mouthed.verification.card import model_card
from mouthed.verification.model import Cohort, VerificationModel, VerifierInference, VerifierInfo
from mouthed.verification.recalibration import jaw_couplings, warn_of_low_liveness
from mouthed.verification.takes import Take, read_people

# The bootstrap quantile that sets the threshold. Cross-fitting scores each member alone, on a share of the pairs of
# people, so its samples spread widely and a lower quantile leaves as much margin.
_CONFIDENCE = {"alone": 0.9, "cross-fitted": 0.75}


@dataclass(frozen=True)
class VerifierTrainingOptions:
    people: Dataset
    out: Path
    preset: str | None = None
    config: Changes = None
    start_from: ModelName | None = None
    stop: StopCriteria = field(default_factory=StopCriteria)
    rate: float = DEFAULT_RATE
    hints: Hints = field(default_factory=Hints)
    seed: int = 0
    overwrite: bool = False


def train(options: VerifierTrainingOptions, progress: ProgressCallback = NO_PROGRESS) -> VerifierInfo:
    """Train, calibrate, export and write a model. After a kill, the same command goes on where it stopped."""
    check_destination(options.out, options.overwrite)
    base = None if options.start_from is None else VerificationModel(options.start_from)
    recipe = _recipe(options, base)
    takes = read_people(options.people, options.hints, progress)
    torch.manual_seed(options.seed)
    with about(options.people.name):
        known = {take.speaker for take in takes if base and take.trained(base.info)}
        task = VerificationTask(recipe, takes, options.rate, np.random.default_rng(options.seed), known)
    network, checkpoint = VerifierNetworks(task.voices, recipe), _checkpoint(options, recipe, takes, base)
    if base:
        _inherit(network, base)
    stop = _reserve_calibration_time(options.stop, recipe, takes, task, network)
    loop = TrainingLoop(network.train(), task, recipe.schedule, checkpoint)
    if loop.state.steps:
        progress.notice(f"Resuming from step {loop.state.steps}.")
    network.load_state_dict(loop.run(stop, lambda now: progress.update("Training", now.done)).state_dict())

    progress.update("Setting the thresholds", 0)
    info = _calibrated(options, recipe, takes, task, network.eval(), base)
    info = replace(
        info, training=replace(info.training, steps=loop.state.steps, minutes=round(loop.state.spent_s / 60, 1))
    )
    warn_of_low_liveness(info.training.face_passes or 0, progress)
    graphs = _graphs(network, task, takes)
    check_destination(options.out, options.overwrite)
    write_model(options.out, info, graphs, safetensors.torch.save(_weights(network)), model_card(info))
    checkpoint.path.unlink(missing_ok=True)
    return info


def _recipe(options: VerifierTrainingOptions, base: VerificationModel | None) -> VerifierConfig:
    if base and options.preset:
        raise MouthedError("--from keeps that model's own preset. Leave out --preset.")
    tables = base.info.recipe if base else preset(SENSOR, options.preset or "default")
    return configured(VerifierConfig, tables, options.config)


def _inherit(network: VerifierNetworks, base: VerificationModel) -> None:
    """The losses' own layers are not stored, and start afresh."""
    with about(base.folder), parsing("model"):
        weights = safetensors.torch.load_file(base.folder / WEIGHTS)
    if {name: one.shape for name, one in weights.items()} != {n: one.shape for n, one in _weights(network).items()}:
        raise MouthedError("--config changes the size of the networks, so --from does not fit. Leave out one of them.")
    network.load_state_dict(weights, strict=False)


def _weights(network: VerifierNetworks) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in network.state_dict().items() if not name.startswith("losses.")}


def _checkpoint(
    options: VerifierTrainingOptions, recipe: VerifierConfig, takes: list[Take], base: VerificationModel | None
) -> Checkpoint:
    data = [base and base.digest, *((take.fingerprint, take.speaker) for take in takes)]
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
    # Each member hears every log and its variants for the whitening, and those that it held out at two rates.
    logs = sum(2.5 * len(takes) + 2 * len(held) for _, held in task.folds)
    needed_s = logs * log_s + recipe.face.forgeries * forgery_s
    return replace(stop, minutes=max(stop.seconds - needed_s, stop.seconds / 2) / 60)


def _calibrated(
    options: VerifierTrainingOptions,
    recipe: VerifierConfig,
    takes: list[Take],
    task: VerificationTask,
    network: VerifierNetworks,
    base: VerificationModel | None,
) -> VerifierInfo:
    trials, narrow_margin, anchors, cohort = task.cross_fit(network)
    face_threshold, face_passes = task.face_threshold(network)
    confidence = _CONFIDENCE["alone" if recipe.voice.members == 1 else "cross-fitted"]
    calibration = Calibration.of(trials, options.rate, any(take.simulated for take in takes), confidence)
    utterances = [take.utterance for take in takes]
    inference = VerifierInference(
        recipe.voice.view, calibration, narrow_margin, face_threshold, anchors.tolist(),
        None if cohort is None else Cohort.of(cohort), Orientation.of(utterances), jaw_couplings(utterances),
    )  # fmt: skip
    inherited = base.info.provenance.of_weights(digest(base.folder / WEIGHTS)) if base else Provenance()
    training = TrainingInfo(
        parameters=sum(weight.numel() for net in (network.voice, network.face) for weight in net.parameters()),
        started_from=Path(options.start_from).name if options.start_from else None,
        seed=options.seed,
        versions=library_versions(),
        recordings=len(takes),
        speakers=len({take.speaker for take in takes}),
        simulated=all(take.simulated for take in takes) and (base is None or base.info.training.simulated),
        face_passes=face_passes,
    )
    return VerifierInfo(
        sensor=SENSOR.name,
        front_end_version=SENSOR.version,
        front_end=recipe.front_end.model_dump(),
        inference=inference,
        recipe=recipe.model_dump(),
        training=training,
        provenance=inherited.grown(uses_of("train", [(take.row, take.fingerprint) for take in takes])),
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
