"""Training a recogniser: from a dataset to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from mouthed.core.errors import MouthedError, about
from mouthed.core.model import CurvePoint, TrainingInfo, check_destination, fingerprint, write_model
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.core.provenance import DataUse, Provenance
from mouthed.data.manifest import Row
from mouthed.data.provenance import kind_of, uses_of
from mouthed.privacy.accounting import epsilon_of
from mouthed.recognition.card import model_card, use_notices, why_no_guarantee
from mouthed.recognition.metadata import GRAPH, Inference, RecognizerInfo, WindowSettings
from mouthed.text.confidence import Calibration, fit_calibration
from mouthed.training import distributed
from mouthed.training.augment.synthetic import synthesize
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.compression.quantization import quantized
from mouthed.training.dp.dp_sgd import fit_privately, plan_budget
from mouthed.training.dp.feature_noise import describe_noise, refuse_guessing
from mouthed.training.dp.safeguards import (
    checked_exposures,
    count_speakers,
    protected_examples,
    refuse_untrusted_network,
)
from mouthed.training.examples import Example, load_examples
from mouthed.training.export import export_recognizer, library_versions
from mouthed.training.loop import TrainingState
from mouthed.training.plan import TrainingOptions, TrainingPlan
from mouthed.training.recognition import fit


def train(options: TrainingOptions, progress: ProgressCallback = NO_PROGRESS) -> RecognizerInfo:
    """Train, export and write a model.

    After a kill, the same options go on where they stopped. Under `torchrun`, every process calls this.
    """
    if options.delta is not None and options.epsilon is None:
        raise MouthedError("--delta alone makes nothing private. Give --epsilon too.")
    if options.epsilon is not None:
        refuse_untrusted_network(options.trusted_network)
    check_destination(options.out, options.overwrite)
    plan = TrainingPlan.of_options(options)
    with about(options.config if isinstance(options.config, Path) else options.start_from or "the configuration"):
        refuse_guessing(plan.recipe.network.noise, options.data)
    torch.manual_seed(options.seed)
    run = TrainingRun(replace(options, hints=replace(options.hints, sensor=plan.sensor)), plan, progress)
    with distributed.process_group(plan.device):
        settings = plan.recipe.model_dump(), asdict(plan.alphabet), options.seed, options.epsilon, options.delta
        distributed.check_same("settings and models", settings, asdict(plan.inherited))
        info = run.plainly() if options.epsilon is None else run.privately(options.epsilon)
    for notice in use_notices(info):
        progress.notice(notice)
    return info


class TrainingRun:
    def __init__(self, options: TrainingOptions, plan: TrainingPlan, progress: ProgressCallback) -> None:
        self._options, self._plan, self._progress = options, plan, progress
        self._state = TrainingState()
        self._checkpoint_path = options.out.resolve().with_name(f"{options.out.resolve().name}.checkpoint")

    def plainly(self) -> RecognizerInfo:
        options, plan = self._options, self._plan
        rows = [*options.data, *(options.valid or ())]
        self._warn_of_lost_guarantee(self._after_plain_use(rows))
        valid, examples = (
            load_examples(some, plan.front_end, options.hints, self._progress, options.stop)
            for some in (options.valid or (), options.data)
        )
        in_memory = sorted(example.fingerprint for example in examples if example.row.recording is not None)
        synthetic = partial(synthesize, plan, options.hints, self._progress)
        network = fit(
            plan,
            examples,
            options.stop,
            self._show,
            self._checkpoint([list(map(_identity, rows)), in_memory]),
            valid,
            synthetic,
        )
        provenance = self._after_plain_use(rows, [*examples, *valid])
        facts = TrainingInfo(
            parameters=0,
            recordings=len(examples),
            speakers=len({example.row.speaker for example in examples} - {""}),
            simulated=provenance.simulated,
            steps=self._state.steps,
            minutes=round(self._state.spent_s / 60, 1),
            valid_wer=self._state.error_rate,
            curve=[CurvePoint(*point) for point in self._state.curve],
        )
        windows = None
        if sliding := plan.recipe.network.windows:
            from mouthed.training.crf_correction import fit_correction

            windows = fit_correction(network, plan, sliding, examples)
        return self._write(network, examples, facts, provenance, windows, fit_calibration(self._state.latest))

    def _after_plain_use(self, rows: Sequence[Row], read: Sequence[Example] = ()) -> Provenance:
        """Every row counts, as even one that could not be read gave its transcript."""
        used = [*((row, None) for row in rows), *((example.row, example.fingerprint) for example in read)]
        return self._plan.inherited.grown(uses_of("distill" if self._plan.teacher else "train", used))

    def _warn_of_lost_guarantee(self, provenance: Provenance) -> None:
        options, plan = self._options, self._plan
        for model, info in ((options.start_from, plan.base), (options.teacher, plan.teacher and plan.teacher.info)):
            if info and info.ledger and not provenance.ledger:
                self._progress.notice(f"Without --epsilon, the new model loses the privacy guarantee of {model}.")

    def privately(self, epsilon: float) -> RecognizerInfo:
        """Only the network and the kind of recording may pass from the rows into the model."""
        options, plan, notice = self._options, self._plan, self._progress.notice
        with about(options.data.name):
            budget = plan_budget(plan, count_speakers(options.data), epsilon, options.delta, options.stop.steps)
        if options.valid:
            notice("--valid is not used: choosing weights on it would not be private. Run `evaluate` afterward.")
        examples = load_examples(options.data, plan.front_end, options.hints, self._progress)
        with about(options.data.name):
            run = DataUse(action="train", spends=budget.spends, checked=checked_exposures(plan.inherited, examples))
            examples = protected_examples(examples, plan, options.hints, self._progress)
        provenance = plan.inherited.grown_privately(run, budget.delta, epsilon_of)
        if not provenance.ledger:
            notice(f"The new model will claim no guarantee. {why_no_guarantee(provenance)} Start from a public model.")
        data = [(each.fingerprint, each.row.speaker, each.row.text) for each in examples]
        checkpoint = self._checkpoint(sorted(data), provenance)
        network = fit_privately(plan, examples, budget, options.stop, self._show, checkpoint)
        if distributed.is_rank_zero() and self._state.done < 1:
            taken = f"{self._state.steps} of {budget.gradients.steps} steps"
            notice(f"Time ran out after {taken}. The ledger counts them all; give more --minutes to use them.")
        return self._write(network, examples, TrainingInfo(parameters=0), provenance)

    def _checkpoint(self, data: object, private: Provenance | None = None) -> Checkpoint:
        """A private run may be given more minutes and still resume, as its steps are fixed."""
        options, plan = self._options, self._plan
        settings = (
            plan.recipe.model_dump(),
            asdict(plan.language),
            repr(options.hints),
            plan.kept,
            repr(plan.own_network),
        )
        limit = options.seed, options.stop.steps, asdict(private) if private else options.stop.minutes
        notes = {"ledger": private.ledger and asdict(private.ledger)} if private else {}
        return Checkpoint(self._checkpoint_path, fingerprint(data, settings, limit, asdict(plan.inherited)), notes)

    def _show(self, state: TrainingState) -> None:
        if state is not self._state and state.steps:
            self._progress.notice(f"Resuming from step {state.steps}.")
        self._state, rate = state, state.error_rate
        self._progress.update("Training" if rate is None else f"Training, validation WER {rate:.1%}", state.done)

    def _write(
        self,
        network: nn.Module,
        examples: Sequence[Example],
        facts: TrainingInfo,
        provenance: Provenance,
        windows: WindowSettings | None = None,
        calibration: Calibration | None = None,
    ) -> RecognizerInfo:
        options, (plan, network) = self._options, self._plan.pruned(network, examples[0].frame_shape)
        origin = str(plan.start_from) if str(plan.start_from).startswith("starter:") else "an earlier model"
        info = RecognizerInfo(
            sensor=plan.sensor.name,
            front_end_version=plan.sensor.version,
            front_end=plan.front_end,
            inference=Inference(
                **asdict(plan.alphabet),
                frame_s=plan.frame_s,
                language=plan.language,
                kinds=sorted({example.kind for example in examples} - {""}) or None,
                windows=windows,
                calibration=calibration,
                noise=describe_noise(plan.recipe.network.noise, facts.valid_wer),
            ),
            recipe=plan.recipe.model_dump(),
            training=replace(
                facts,
                parameters=sum(parameter.numel() for parameter in network.parameters()),
                started_from=origin if plan.base else None,
                distilled=plan.teacher is not None,
                has_private_runs=bool(provenance.spends) or any(p.training.has_private_runs for p in plan.parents),
                device=plan.device.type,
                seed=options.seed,
                versions=library_versions(),
            ),
            provenance=provenance,
        )
        if distributed.is_rank_zero():
            graph = export_recognizer(network.cpu(), examples[0].frame_shape)
            graphs = {GRAPH: quantized(graph) if plan.recipe.export.int8 else graph}
            check_destination(options.out, options.overwrite)
            weights = safetensors.torch.save(
                {name: each.contiguous().clone() for name, each in network.state_dict().items()}
            )
            write_model(options.out, info, graphs, weights, model_card(info))
            self._checkpoint_path.unlink(missing_ok=True)
        return info


def _identity(row: Row) -> tuple[object, ...]:
    """Return all that a resumed run must find unchanged, so that the record also holds for the steps before."""
    file = row.path.stat() if row.recording is None and row.path.exists() else None
    place = str(row.path.resolve()), row.start_s, row.end_s, row.name, file and (file.st_size, file.st_mtime_ns)
    return *place, row.text, row.speaker, kind_of(row)
