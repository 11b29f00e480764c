"""Training a recogniser: from manifests to a model folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.model import WEIGHTS, ModelInfo, check_destination, fingerprint, locate, read_info, write_model
from mouthed.core.sensor import Hints, Sensor
from mouthed.corpus.batch import Show, each_row, quiet
from mouthed.corpus.manifest import Row, read_manifest
from mouthed.corpus.sensors import sensor_for
from mouthed.corpus.splits import hold_out
from mouthed.nets.recognizer import RecognizerNetwork
from mouthed.text.alphabet import Alphabet
from mouthed.text.decoder import Decoder
from mouthed.text.language import Language
from mouthed.training.budget import Budget
from mouthed.training.card import model_card
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.examples import Example, load_example
from mouthed.training.export import export_recognizer
from mouthed.training.loop import Loop, Progress
from mouthed.training.recipe import Recipe, make_recipe, preset
from mouthed.training.recognition import Recognition

_PREPARING_SHARE = 0.6  # of the time, after which training starts with the recordings that are ready
_ENOUGH_TO_START = 32


@dataclass(frozen=True, kw_only=True)
class Job:
    manifest: Path
    out: Path
    valid: Path | None = None
    grammar: Path | None = None
    preset: str | None = None
    config: Path | None = None
    start_from: Path | str | None = None
    budget: Budget = field(default_factory=Budget)
    hints: Hints = field(default_factory=Hints)
    device: str | None = None
    seed: int = 0
    overwrite: bool = False


@dataclass(frozen=True)
class Reporter:
    notice: Callable[[str], None] = lambda text: None
    progress: Show = quiet


def train(job: Job, reporter: Reporter | None = None) -> ModelInfo:
    """Train, export and write a model. After a kill, the same job goes on where it stopped."""
    reporter = reporter or Reporter()
    check_destination(job.out, job.overwrite)
    rows, valid_rows = read_manifest(job.manifest), read_manifest(job.valid) if job.valid else []
    base = read_info(locate(job.start_from)) if job.start_from else None
    sensor = sensor_for(next((row.path for row in rows if row.path.exists()), rows[0].path))
    recipe, device = _recipe(job, sensor, base), _device(job.device)
    alphabet, language = _vocabulary(job, rows, base)
    frame_s = 1 / (sensor.rate_hz * recipe.network.upsample)
    with about(job.grammar or job.manifest):
        decoder = Decoder(alphabet, frame_s, language)

    valid = _prepare(valid_rows, job, recipe, reporter, "Reading validation recordings")
    examples = _prepare(rows, job, recipe, reporter, "Reading recordings")
    held = set() if job.valid else hold_out([example.row for example in examples], np.random.default_rng(job.seed))
    kept = [example for index, example in enumerate(examples) if index not in held]
    task = Recognition(
        kept, valid or [examples[i] for i in sorted(held)], bool(held), alphabet, decoder, recipe, device
    )

    torch.manual_seed(job.seed)
    frame_shape = tuple(examples[0].frames.shape[1:])
    network = RecognizerNetwork(recipe.network, frame_shape, alphabet.sizes)
    if job.start_from:
        with about(job.start_from), parsing("model"):
            network.adopt(safetensors.torch.load((locate(job.start_from) / WEIGHTS).read_bytes()))
    checkpoint = _checkpoint(job, [*rows, *valid_rows], recipe, base)
    loop = Loop(network.to(device), task, recipe.schedule, checkpoint)
    if loop.progress.steps:
        reporter.notice(f"Resuming from step {loop.progress.steps}.")
    trained = loop.run(job.budget, lambda progress: reporter.progress(_describe(progress), progress.done)).cpu()

    inference = {**asdict(alphabet), "frame_s": frame_s, "language": asdict(language)}
    run = _run_facts(loop.progress, examples, trained, base) | {"device": device.type}
    info = ModelInfo(
        "recognize",
        sensor.name,
        sensor.version,
        recipe.front_end,
        inference,
        recipe.model_dump(),
        run,
        _seen(examples, base),
    )
    graphs = {"recognizer": export_recognizer(trained, frame_shape)}
    check_destination(job.out, job.overwrite)
    write_model(job.out, info, graphs, safetensors.torch.save(trained.state_dict()), model_card(info))
    checkpoint.path.unlink(missing_ok=True)
    return info


def _recipe(job: Job, sensor: Sensor, base: ModelInfo | None) -> Recipe:
    settings = base.recipe if base and not job.preset else preset(sensor.name, job.preset or "default")
    recipe = make_recipe(settings, job.config)
    if (recipe.network.points is None) == ("points" in recipe.front_end):
        raise MouthedError(f"{job.config}: network.points and front_end.points go together. Use --preset points.")
    if base:
        earlier = make_recipe(base.recipe, None).network.model_copy(update={"dropout": recipe.network.dropout})
        if (base.sensor, base.front_end_version, earlier) != (sensor.name, sensor.version, recipe.network):
            raise MouthedError(f"{job.start_from}: has another sensor or network. Leave out --preset and --config.")
    return recipe


def _device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise MouthedError("PyTorch finds no CUDA device. Leave out --device, or install a CUDA build.")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def _vocabulary(job: Job, rows: Sequence[Row], base: ModelInfo | None) -> tuple[Alphabet, Language]:
    """Without a grammar, the model keeps an n-gram model of its transcripts."""
    texts = [row.text for row in rows]
    if not any(texts):
        raise MouthedError(f"{job.manifest}: every transcript is empty. Fill in the text column.")
    language = Language.read("grammar", job.grammar) if job.grammar else Language.of_sentences(texts)
    alphabet = Alphabet(base.inference["characters"], tuple(base.inference["words"])) if base else Alphabet()
    # A grammar may have characters that no transcript has. Joined up, its words do not count as examples.
    return alphabet.extended([*texts, "".join(language.automaton.words)]), language


def _prepare(rows: Sequence[Row], job: Job, recipe: Recipe, reporter: Reporter, stage: str) -> list[Example]:
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    examples: list[Example] = []
    failures: list[MouthedError] = []
    for _, result in each_row(shuffled, partial(load_example, settings=recipe.front_end), job.hints):
        if isinstance(result, MouthedError):
            failures.append(result)
        else:
            examples.append(result)
        left = len(rows) - len(examples) - len(failures)
        reporter.progress(stage, 1 - left / len(rows))
        if left and len(examples) >= _ENOUGH_TO_START and job.budget.spent_s > _PREPARING_SHARE * job.budget.seconds:
            reporter.notice(f"No time to read {left} of {len(rows)} recordings. Give more --minutes to use them all.")
            break
    if len(failures) > len(examples):
        raise MouthedError(f"{len(failures)} of {len(rows)} recordings cannot be used, such as {failures[0]}")
    for failure in failures:
        reporter.notice(f"Left out {failure}")
    return examples


def _checkpoint(job: Job, rows: Sequence[Row], recipe: Recipe, base: ModelInfo | None) -> Checkpoint:
    data = [(str(row.path.resolve()), row.text, row.start_s, row.end_s) for row in rows]
    settings = recipe.model_dump(), asdict(job.hints), job.seed, job.budget.minutes, job.budget.steps
    grammar = Language.read("grammar", job.grammar).text if job.grammar else None
    out = job.out.resolve()
    return Checkpoint(
        out.with_name(f"{out.name}.checkpoint"), fingerprint(data, settings, grammar, base and asdict(base))
    )


def _describe(progress: Progress) -> str:
    return "Training" if progress.error_rate is None else f"Training, validation WER {progress.error_rate:.1%}"


def _run_facts(
    progress: Progress, examples: Sequence[Example], network: torch.nn.Module, base: ModelInfo | None
) -> dict[str, object]:
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "recordings": len(examples),
        "speakers": len({example.row.speaker for example in examples} - {""}),
        "simulated": all(e.row.simulated for e in examples) and (base is None or base.training["simulated"]),
        "fine_tuned": base is not None,
        "steps": progress.steps,
        "minutes": round(progress.spent_s / 60, 1),
        "valid_wer": progress.error_rate,
    }


def _seen(examples: Sequence[Example], base: ModelInfo | None) -> dict[str, list[str]]:
    ours = {
        "speakers": {fingerprint(example.row.speaker) for example in examples if example.row.speaker},
        "recordings": {example.fingerprint for example in examples},
    }
    return {kind: sorted(marks.union(base.seen.get(kind, ()) if base else ())) for kind, marks in ours.items()}
