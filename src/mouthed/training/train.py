"""Training a recogniser: from manifests to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import safetensors.torch
import torch
from torch import nn

from mouthed.core.errors import MouthedError, about
from mouthed.core.ledger import Ledger
from mouthed.core.model import ModelInfo, check_destination, fingerprint, write_model
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.manifest import Row, read_manifest
from mouthed.recognition.card import model_card, use_notices
from mouthed.training import distributed
from mouthed.training.augment.synthetic import synthesize
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.dp.dp_sgd import fit_privately, open_ledger
from mouthed.training.dp.feature_noise import describe_noise, refuse_guessing
from mouthed.training.dp.safeguards import all_public, count_speakers, inherited_ledger, is_public, protected_examples
from mouthed.training.examples import Example, load_examples
from mouthed.training.export import export_recognizer, quantized
from mouthed.training.loop import TrainingState
from mouthed.training.plan import TrainingOptions, TrainingPlan
from mouthed.training.recognition import fit

__all__ = ["TrainingOptions", "train"]


def train(options: TrainingOptions, progress: ProgressCallback = NO_PROGRESS, rows: Sequence[Row] = ()) -> ModelInfo:
    """Train, export and write a model, from `rows` of the job's manifest or else all of them.

    After a kill, the same job goes on where it stopped. Under `torchrun`, every process calls this.
    """
    if options.delta is not None and options.epsilon is None:
        raise MouthedError("--delta alone makes nothing private. Give --epsilon too.")
    check_destination(options.out, options.overwrite)
    rows = rows or read_manifest(options.manifest)
    plan = TrainingPlan.of_job(options, rows)
    with about(options.config or options.start_from):
        refuse_guessing(plan.recipe.network.noise, rows)
    torch.manual_seed(options.seed)
    run = _Run(replace(options, hints=replace(options.hints, sensor=plan.sensor.name)), plan, progress)
    with distributed.joined(plan.device):
        settings = plan.recipe.model_dump(), asdict(plan.alphabet), options.seed, options.epsilon, options.delta
        distributed.check_same("settings and models", settings, list(map(asdict, plan.parents)))
        info = run.plainly(rows) if options.epsilon is None else run.privately(rows, options.epsilon)
    for notice in use_notices(info):
        progress.notice(notice)
    return info


class _Run:
    def __init__(self, options: TrainingOptions, plan: TrainingPlan, progress: ProgressCallback) -> None:
        self._options, self._plan, self._progress = options, plan, progress
        self._state = TrainingState()
        self._checkpoint_path = options.out.resolve().with_name(f"{options.out.resolve().name}.checkpoint")

    def plainly(self, rows: Sequence[Row]) -> ModelInfo:
        options, plan = self._options, self._plan
        valid_rows = read_manifest(options.valid) if options.valid else []
        ledger = inherited_ledger(plan, [*rows, *valid_rows])
        for model, info in ((options.start_from, plan.base), (options.teacher, plan.teacher and plan.teacher.info)):
            if info and info.ledger and not ledger:
                self._progress.notice(f"Without --epsilon, the new model loses the privacy guarantee of {model}.")
        valid, examples = (
            load_examples(some, self._plan.front_end, options.hints, self._progress, options.stop)
            for some in (valid_rows, rows)
        )
        data = [(str(row.path.resolve()), row.text, row.start_s, row.end_s, row.name) for row in (*rows, *valid_rows)]
        synthetic = partial(synthesize, plan, options.hints, self._progress)
        network = fit(plan, examples, options.stop, self._show, self._checkpoint(data), valid, synthetic)
        facts = {
            "recordings": len(examples),
            "speakers": len({example.row.speaker for example in examples} - {""}),
            "simulated": all(e.row.simulated for e in examples)
            and all(p.training.get("simulated") for p in plan.parents),
            "public": all_public([*rows, *valid_rows]) and all(map(is_public, plan.parents)),
            "steps": self._state.steps,
            "minutes": round(self._state.spent_s / 60, 1),
            "valid_wer": self._state.error_rate,
        }
        decoding = {}
        if windows := self._plan.recipe.network.windows:
            from mouthed.training.crf_correction import fit_correction

            decoding["windows"] = fit_correction(network, self._plan, windows, examples)
        return self._write(
            network, examples[0].frame_shape, facts, decoding, seen=_seen(examples, plan.parents), ledger=ledger
        )

    def privately(self, rows: Sequence[Row], epsilon: float) -> ModelInfo:
        """Only the network and the number of speakers may pass from the rows into the model."""
        options, plan, notice = self._options, self._plan, self._progress.notice
        with about(options.manifest):
            ledger = open_ledger(plan, count_speakers(rows), epsilon, options.delta, options.stop.steps)
        if options.valid:
            notice("--valid is not used: choosing weights on it would not be private. Run `evaluate` afterward.")
        examples = load_examples(rows, plan.front_end, options.hints, self._progress)
        with about(options.manifest):
            examples = protected_examples(examples, plan, self._progress)
        checkpoint = self._checkpoint(str(options.manifest.resolve()), ledger)
        network = fit_privately(plan, examples, ledger, options.stop, self._show, checkpoint)
        if distributed.leads() and self._state.done < 1:
            taken = f"{self._state.steps} of {ledger.spends[-1].steps} steps"
            notice(f"Time ran out after {taken}. The ledger counts them all; give more --minutes to use them.")
        return self._write(network, examples[0].frame_shape, {}, {}, ledger=ledger)

    def _checkpoint(self, data: object, ledger: Ledger | None = None) -> Checkpoint:
        options, plan = self._options, self._plan
        settings = (
            plan.recipe.model_dump(),
            asdict(plan.language),
            repr(options.hints),
            plan.kept,
            options.seed,
            options.stop.steps,
        )
        limit = asdict(ledger) if ledger else options.stop.minutes
        mark = fingerprint(data, settings, limit, list(map(asdict, plan.parents)))
        return Checkpoint(self._checkpoint_path, mark, ledger)

    def _show(self, state: TrainingState) -> None:
        if state is not self._state and state.steps:
            self._progress.notice(f"Resuming from step {progress.steps}.")
        self._state, rate = state, state.error_rate
        self._progress.update("Training" if rate is None else f"Training, validation WER {rate:.1%}", state.done)

    def _write(
        self,
        network: nn.Module,
        frame_shape: tuple[int, ...],
        facts: dict[str, Any],
        decoding: dict[str, Any],
        **more: Any,
    ) -> ModelInfo:
        options, (plan, network) = self._options, self._plan.pruned(network, frame_shape)
        inference = {**asdict(plan.alphabet), "frame_s": plan.frame_s, "language": asdict(plan.language)}
        inference |= decoding | describe_noise(plan.recipe.network.noise, facts.get("valid_wer"))
        origin = str(plan.start_from) if str(plan.start_from).startswith("starter:") else "an earlier model"
        facts = facts | {
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "started_from": origin if plan.base else None,
            "distilled": plan.teacher is not None,
            "has_private_runs": bool(more["ledger"]) or any(p.training["has_private_runs"] for p in plan.parents),
            "device": plan.device.type,
        }
        sensor, recipe = plan.sensor, plan.recipe.model_dump()
        info = ModelInfo("recognize", sensor.name, sensor.version, plan.front_end, inference, recipe, facts, **more)
        if distributed.leads():
            graph = export_recognizer(network.cpu(), frame_shape)
            graphs = {"recognizer": quantized(graph) if plan.recipe.export.int8 else graph}
            check_destination(options.out, options.overwrite)
            write_model(options.out, info, graphs, safetensors.torch.save(network.state_dict()), model_card(info))
            self._checkpoint_path.unlink(missing_ok=True)
        return info


def _seen(examples: Sequence[Example], parents: Sequence[ModelInfo]) -> dict[str, list[str]]:
    ours = {
        "speakers": {fingerprint(example.row.speaker) for example in examples if example.row.speaker},
        "recordings": {example.fingerprint for example in examples},
    }
    return {kind: sorted(marks.union(*(info.seen.get(kind, ()) for info in parents))) for kind, marks in ours.items()}
