"""Running every audit on one model."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch

from mouthed.audit import reidentification
from mouthed.audit.inversion import MATCH_MM, inversion
from mouthed.audit.membership import bounds, membership
from mouthed.audit.retraining import Retraining
from mouthed.audit.subject import ModelOutputs, read, speakers_of
from mouthed.audit.summary import verdicts
from mouthed.core.errors import MouthedError, about
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.core.provenance import Provenance, Seen
from mouthed.data.cache import cached_features
from mouthed.data.columns import is_time
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row, known_columns
from mouthed.data.provenance import name_fingerprints
from mouthed.recognition.decoders.command_head import command_scores
from mouthed.recognition.metadata import RecognizerInfo, read_info
from mouthed.sensors.base import EVERYTHING, Hints
from mouthed.sensors.depth.tracker import MOUTH
from mouthed.sensors.registry import ModelName
from mouthed.training.dp.safeguards import count_speakers
from mouthed.training.examples import Example, load_example
from mouthed.training.models.recognizer import RecognizerNetwork
from mouthed.training.plan import TrainingPlan

SWEEP = (0.5, 1.5, 4.0, 8.0)
_MIN_RECORDINGS, _MIN_SPEAKERS = 5, 4
_MAX_VALUES = 20
_NOT_ATTRIBUTES = {"path", "text", "speaker", "audio", "played", "word_times_s"}
_NOT_PRIVATE = "This report is computed from the recordings without noise. It is not itself private."


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    model: ModelName
    members: Sequence[Row]  # that the model was trained on
    others: Sequence[Row]  # like them, but never trained on
    attributes: Sequence[str] = ()  # default: every column with a few values
    start_from: ModelName | None = None  # what the model was trained from; a starter is known without this
    retrain: bool = False
    epsilons: Sequence[float] = SWEEP
    minutes: float = 5.0  # for each new model
    hints: Hints = field(default_factory=Hints)


def audit(options: AuditOptions, progress: ProgressCallback = NO_PROGRESS) -> dict[str, Any]:
    """Return the findings as JSON values. Each figure has a `value`, and the `low` and `high` of its 95% interval."""
    info = read_info(options.model)
    columns, start_from = (
        known_columns([*options.members, *options.others], options.attributes),
        _base_model(options, info),
    )
    plan = TrainingPlan.of_model(info, options.model)
    (members, inside), (others, outside) = (
        _load(rows, plan, replace(options.hints, sensor=plan.sensor), progress)
        for rows in (options.members, options.others)
    )
    examples, recordings = [*members, *others], [*inside, *outside]
    _check(members, others)
    notices = [_NOT_PRIVATE, *_overlaps(info.provenance, members, others)]
    if options.retrain:
        with about("--members"):
            count_speakers(options.members)

    progress.update("Auditing", 0)
    torch.manual_seed(0)
    member, network = np.arange(len(examples)) < len(members), plan.network(examples[0].frame_shape).eval()
    readings, reference = read(network, plan.alphabet, examples), _reference(start_from, plan, examples)
    if head := info.inference.head:
        weights = np.array(head.weights)
        readings = replace(
            readings, top_logit=np.array([command_scores(weights, each).max() for each in readings.embeddings])
        )
    found: dict[str, Any] = {
        "members": len(members),
        "others": len(others),
        "listed_members": sum(_listed(info.seen, members, by_name=True)),
        "taught": len(info.inference.taught.recordings) if info.inference.taught else 0,
        "ledger": info.ledger,
        "bounds": info.ledger and bounds(info.ledger),
        "membership": membership(examples, member, readings, reference),
        **_identity_attacks(examples, {"recordings": recordings, "embeddings": readings.embeddings}, columns),
        "notices": notices,
    }
    progress.update("Auditing", 0.5)
    if isinstance(network, RecognizerNetwork):
        cell_mm = 1000 * MOUTH.cell_m if plan.sensor.has_surface else None
        truths = [maps[:, 0] for maps in recordings] if cell_mm else recordings
        found["inversion"] = inversion(network, examples, readings.embeddings, truths, cell_mm)
        found["inversion_match_mm"] = MATCH_MM
    if options.retrain:
        runs = Retraining(info, replace(plan, start_from=start_from), members, others, options.minutes, progress)
        found |= {"canaries": runs.canaries(), "sweep": runs.sweep(options.epsilons, reference)}
        found["total_epsilon"] = runs.total_epsilon()
    if found["membership"]["recording"]["loss"].auc.high < 0.5:
        notices.append("The model fits --others better than --members. They may be swapped, or differ in another way.")
    return json.loads(json.dumps({"verdicts": verdicts(found)} | found, default=asdict))


def _base_model(options: AuditOptions, info: RecognizerInfo) -> ModelName | None:
    origin = info.training.started_from
    if options.start_from or origin is None or origin.startswith("starter:"):
        return options.start_from or origin
    if options.retrain:
        raise MouthedError(
            f"{options.model}: was trained from another model, which --retrain needs too. Give it as --from."
        )
    return None


def _load(
    rows: Sequence[Row], plan: TrainingPlan, hints: Hints, progress: ProgressCallback
) -> tuple[list[Example], list[np.ndarray]]:
    def lips_source(row: Row) -> Source:
        """Of an audio-visual model's recordings, only the lips are attacked."""
        return Source.of(row, replace(hints, sensor=plan.sensor.name))

    def load(source: Source, row: Row) -> tuple[Example, np.ndarray]:
        example = load_example(source, row, plan.front_end)
        return example, cached_features(lips_source(row), row, {**EVERYTHING, **plan.kept}).frames.astype(np.float16)

    loaded = [both for _, both in usable_rows(rows, load, hints, progress)]
    return [example for example, _ in loaded], [everything for _, everything in loaded]


def _check(members: Sequence[Example], others: Sequence[Example]) -> None:
    if both := {example.fingerprint for example in members} & {example.fingerprint for example in others}:
        raise MouthedError(f"{len(both)} recordings are in both --members and --others. Keep each in one.")
    if min(len(members), len(others)) < _MIN_RECORDINGS:
        raise MouthedError(f"too few to tell anything. Give at least {_MIN_RECORDINGS} recordings in each manifest.")


def _listed(seen: Seen, examples: Sequence[Example], by_name: bool = False) -> list[bool]:
    recordings, names = set(seen.recordings), set(seen.speakers if by_name else ())
    return [each.fingerprint in recordings or not names.isdisjoint(name_fingerprints(each.row)) for each in examples]


def _overlaps(record: Provenance, members: Sequence[Example], others: Sequence[Example]) -> Iterator[str]:
    """Hold the manifests against the recordings that the model lists. A private run lists none."""
    inside, outside = (sum(_listed(record.seen, each)) for each in (members, others))
    counts = f"{outside} of the {len(others)} others and {inside} of the {len(members)} members"
    if outside / len(others) > 0.5 > inside / len(members):
        raise MouthedError(f"--members and --others are swapped: the model has seen {counts}. Exchange them.")
    if outside:
        yield f"The model has seen {counts}, which hides a leak. Give --others that it has never seen."
    if not inside and not record.private_runs:
        yield "The model lists none of the members' recordings. Were these the ones that it was trained on?"
    if set(speakers_of(members)) & set(speakers_of(others)):
        yield "Some speakers are in both manifests. The guarantee, and its bounds, are by speaker."


def _reference(start_from: ModelName | None, plan: TrainingPlan, examples: Sequence[Example]) -> ModelOutputs | None:
    """Return the base model's outputs, which calibrate the membership tests for each recording's difficulty."""
    if start_from is None:
        return None
    base = TrainingPlan.of_model(read_info(start_from), start_from)
    if (base.sensor.name, base.recipe.front_end) != (plan.sensor.name, plan.recipe.front_end):
        raise MouthedError(f"{start_from}: reads other features than the audited model. Give the one it started from.")
    return read(base.network(examples[0].frame_shape), base.alphabet, examples)


def _identity_attacks(
    examples: Sequence[Example], views: dict[str, list[np.ndarray]], columns: Sequence[str]
) -> dict[str, Any]:
    speakers, described = speakers_of(examples), {name: reidentification.describe(view) for name, view in views.items()}
    attributes = {}
    present = {name for example in examples for name in example.row.columns if not is_time(name)}
    for column in columns or sorted(present - _NOT_ATTRIBUTES):
        values = np.array([example.row.columns.get(column, "") for example in examples])
        given = values != ""
        if 2 <= len(set(values[given])) <= _MAX_VALUES and len(set(speakers[given])) >= _MIN_SPEAKERS:
            attributes[column] = {
                view: reidentification.attribute({k: v[given] for k, v in each.items()}, values[given], speakers[given])
                for view, each in described.items()
            }
        elif columns:
            cause = f"'{column}' needs 2 to {_MAX_VALUES} values, over at least {_MIN_SPEAKERS} speakers"
            raise MouthedError(f"{cause}. Put numbers into bands.")
    several = described if len(set(speakers)) >= _MIN_SPEAKERS else {}
    linked = {view: reidentification.reidentification(each, speakers) for view, each in several.items()}
    return {"attributes": attributes, "reidentification": {view: each for view, each in linked.items() if each}}
