"""Training a recogniser: from manifests to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import safetensors.torch
import torch
from torch import nn

from mouthed.core.errors import MouthedError, about
from mouthed.core.ledger import Ledger
from mouthed.core.model import ModelInfo, check_destination, fingerprint, write_model
from mouthed.corpus.batch import Reporter
from mouthed.corpus.manifest import Row, read_manifest
from mouthed.runtime.card import model_card, use_notices
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.examples import Example, load_examples
from mouthed.training.export import export_recognizer
from mouthed.training.loop import Progress
from mouthed.training.noise import describe_noise, refuse_guessing
from mouthed.training.plan import Job, Plan
from mouthed.training.private import fit_privately, open_ledger
from mouthed.training.recognition import fit
from mouthed.training.speakers import count_speakers, protected_examples

__all__ = ["Job", "train"]


def train(job: Job, reporter: Reporter | None = None) -> ModelInfo:
    """Train, export and write a model. After a kill, the same job goes on where it stopped."""
    reporter = reporter or Reporter()
    if job.delta is not None and job.epsilon is None:
        raise MouthedError("--delta alone makes nothing private. Give --epsilon too.")
    check_destination(job.out, job.overwrite)
    rows = read_manifest(job.manifest)
    plan = Plan.of_job(job, rows)
    with about(job.config or job.start_from):
        refuse_guessing(plan.recipe.network.noise, rows)
    torch.manual_seed(job.seed)
    run = _Run(replace(job, hints=replace(job.hints, sensor=plan.sensor.name)), plan, reporter)
    info = run.plainly(rows) if job.epsilon is None else run.privately(rows, job.epsilon)
    for notice in use_notices(info):
        reporter.notice(notice)
    return info


class _Run:
    def __init__(self, job: Job, plan: Plan, reporter: Reporter) -> None:
        self._job, self._plan, self._reporter = job, plan, reporter
        self._progress = Progress()
        self._checkpoint_path = job.out.resolve().with_name(f"{job.out.resolve().name}.checkpoint")

    def plainly(self, rows: Sequence[Row]) -> ModelInfo:
        job, base = self._job, self._plan.base
        if base and base.ledger:
            self._reporter.notice(f"Without --epsilon, the new model loses the privacy guarantee of {job.start_from}.")
        valid_rows = read_manifest(job.valid) if job.valid else []
        valid, examples = (
            load_examples(some, self._plan.front_end, job.hints, self._reporter, job.budget)
            for some in (valid_rows, rows)
        )
        data = [(str(row.path.resolve()), row.text, row.start_s, row.end_s, row.name) for row in (*rows, *valid_rows)]
        network = fit(self._plan, examples, job.budget, self._show, self._checkpoint(data), valid)
        facts = {
            "recordings": len(examples),
            "speakers": len({example.row.speaker for example in examples} - {""}),
            "simulated": all(e.row.simulated for e in examples) and (not base or base.training.get("simulated", False)),
            "steps": self._progress.steps,
            "minutes": round(self._progress.spent_s / 60, 1),
            "valid_wer": self._progress.error_rate,
        }
        decoding = {}
        if windows := self._plan.recipe.network.windows:
            from mouthed.training.correction import fit_correction

            decoding["windows"] = fit_correction(network, self._plan, windows, examples)
        return self._write(network, examples[0].frame_shape, facts, decoding, seen=_seen(examples, base))

    def privately(self, rows: Sequence[Row], epsilon: float) -> ModelInfo:
        """Only the network and the number of speakers may pass from the rows into the model."""
        job, plan, notice = self._job, self._plan, self._reporter.notice
        with about(job.manifest):
            ledger = open_ledger(plan, count_speakers(rows), epsilon, job.delta, job.budget.steps)
        if job.valid:
            notice("--valid is not used: choosing weights on it would not be private. Run `evaluate` afterward.")
        examples = load_examples(rows, plan.front_end, job.hints, self._reporter)
        with about(job.manifest):
            examples = protected_examples(examples, plan, self._reporter)
        checkpoint = self._checkpoint(str(job.manifest.resolve()), ledger)
        network = fit_privately(plan, examples, ledger, job.budget, self._show, checkpoint)
        if self._progress.done < 1:
            taken = f"{self._progress.steps} of {ledger.spends[-1].steps} steps"
            notice(f"Time ran out after {taken}. The ledger counts them all; give more --minutes to use them.")
        return self._write(network, examples[0].frame_shape, {}, {}, ledger=ledger)

    def _checkpoint(self, data: object, ledger: Ledger | None = None) -> Checkpoint:
        job, plan = self._job, self._plan
        settings = (
            plan.recipe.model_dump(),
            asdict(plan.language),
            repr(job.hints),
            plan.kept,
            job.seed,
            job.budget.steps,
        )
        limit = asdict(ledger) if ledger else job.budget.minutes
        mark = fingerprint(data, settings, limit, plan.base and asdict(plan.base))
        return Checkpoint(self._checkpoint_path, mark, ledger)

    def _show(self, progress: Progress) -> None:
        if progress is not self._progress and progress.steps:
            self._reporter.notice(f"Resuming from step {progress.steps}.")
        self._progress, rate = progress, progress.error_rate
        self._reporter.progress("Training" if rate is None else f"Training, validation WER {rate:.1%}", progress.done)

    def _write(
        self,
        network: nn.Module,
        frame_shape: tuple[int, ...],
        facts: dict[str, Any],
        decoding: dict[str, Any],
        **more: Any,
    ) -> ModelInfo:
        job, plan, network = self._job, self._plan, network.cpu()
        inference = {**asdict(plan.alphabet), "frame_s": plan.frame_s, "language": asdict(plan.language)}
        inference |= decoding | describe_noise(plan.recipe.network.noise, facts.get("valid_wer"))
        origin = str(plan.start_from) if str(plan.start_from).startswith("starter:") else "an earlier model"
        facts = facts | {
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "started_from": origin if plan.base else None,
            "has_private_runs": "ledger" in more or bool(plan.base and plan.base.training["has_private_runs"]),
            "device": plan.device.type,
        }
        sensor, recipe = plan.sensor, plan.recipe.model_dump()
        info = ModelInfo("recognize", sensor.name, sensor.version, plan.front_end, inference, recipe, facts, **more)
        graphs = {"recognizer": export_recognizer(network, frame_shape)}
        check_destination(job.out, job.overwrite)
        write_model(job.out, info, graphs, safetensors.torch.save(network.state_dict()), model_card(info))
        self._checkpoint_path.unlink(missing_ok=True)
        return info


def _seen(examples: Sequence[Example], base: ModelInfo | None) -> dict[str, list[str]]:
    ours = {
        "speakers": {fingerprint(example.row.speaker) for example in examples if example.row.speaker},
        "recordings": {example.fingerprint for example in examples},
    }
    return {kind: sorted(marks.union(base.seen.get(kind, ()) if base else ())) for kind, marks in ours.items()}
