"""Measuring models."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mouthed.api.arguments import AnyPath, as_grammar, as_recognizer, listed, optional_path, require_training
from mouthed.api.training import train
from mouthed.core.errors import MouthedError, about
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from mouthed.data.dataset import Data
    from mouthed.metrics.evaluation import Evaluation, PairedComparison
    from mouthed.recognition.evaluation import Condition
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName
    from mouthed.text.language import Language

_FOLDS = 5


def evaluate(
    model: ModelName,
    data: Data,
    *,
    by: str | Sequence[str] = (),
    grammar: AnyPath | Language | None = None,
    always_answer: bool = False,
    snr: Sequence[float] = (),
    noise: AnyPath | None = None,
    attack: str | Sequence[str] = (),
    radius: Sequence[float] = (),
    report: AnyPath | None = None,
    export: AnyPath | None = None,
    sclite: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Evaluation:
    """Measure word, character and sentence error rates. `model` may be a `Recognizer`, with its way of decoding."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset
    from mouthed.metrics.sclite import FILES, write_sclite
    from mouthed.recognition import evaluation

    for path in [*_report_files(report, export), *(Path(sclite, name) for name in FILES if sclite)]:
        refuse_existing(path, overwrite)
    rows, recognizer = as_dataset(data), as_recognizer(model)
    recognizer = recognizer.under(language) if (language := as_grammar(grammar)) else recognizer
    conditions = _conditions(recognizer, snr, optional_path(noise), listed(attack), radius)
    result = evaluation.evaluate(
        recognizer, rows, by=listed(by), under=conditions, always_answer=always_answer, hints=hints or rows.hints,
        progress=progress,
    )  # fmt: skip
    _write_reports(result, f"{recognizer.name} on {Path(rows.name).name}", report, export, progress)
    if sclite:
        write_sclite(Path(sclite), result.outcomes)
    return result


def compare(
    first: ModelName | Evaluation, second: ModelName | Evaluation, data: Data | None = None, **options: Any
) -> PairedComparison:
    """Compare two models on one test set, with the `options` of `evaluate`; or two evaluations that you have."""
    from mouthed.metrics.evaluation import Evaluation, PairedComparison

    def scored(subject: ModelName | Evaluation) -> Evaluation:
        if isinstance(subject, Evaluation):
            return subject
        if data is None:
            raise MouthedError("models are compared on a test set. Give one.")
        return evaluate(subject, data, **options)

    return PairedComparison(scored(first), scored(second))


def crossval(
    data: Data,
    *,
    hold_out: str | Sequence[str],
    within: str | None = None,
    folds: int | None = None,
    leave_one_out: bool = False,
    teach: ModelName | None = None,
    by: str | Sequence[str] = (),
    out: AnyPath | None = None,
    report: AnyPath | None = None,
    export: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
    **training: Any,
) -> Evaluation:
    """Train a model for each fold with the options of `train`, or `teach` one, and score it on what it has not seen.

    Each column's values are dealt into `folds` folds, 5 by default. With `leave_one_out` each value is a fold.
    """
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset
    from mouthed.data.manifest import Row, known_columns
    from mouthed.data.splits import make_folds
    from mouthed.recognition import crossval as validation
    from mouthed.recognition import teaching

    if teach and any(value is not None for name, value in training.items() if name not in ("seed", "device")):
        raise MouthedError("--teach trains nothing, and makes nothing private. Leave out the options of training.")
    if not (columns := list(dict.fromkeys(listed(hold_out)))):
        raise MouthedError("nothing is held out. Give --hold-out COLUMN, or --leave-one-speaker-out.")
    if folds and leave_one_out:
        raise MouthedError("leaving one out at a time decides the number of folds. Leave out --folds.")
    rows = as_dataset(data)
    for path in filter(None, [optional_path(out), *_report_files(report, export)]):
        refuse_existing(path, overwrite and path.resolve() != Path(rows.name).resolve())
    with about(rows.name):
        planned = make_folds(rows, columns, None if leave_one_out else folds or _FOLDS, within)
        groups = known_columns(rows, listed(by))
    if not folds and any(fold.pooled for fold in planned):
        progress.notice(f"Each of {_FOLDS} folds holds out several at once. For one at a time, add --leave-one-out.")

    def learn(some: Sequence[Row], model: Path, progress: ProgressCallback) -> object:
        if teach:
            return teaching.teach(teach, some, model, hints=hints or rows.hints, progress=progress)
        return train(replace(rows, rows=tuple(some)), out=model, hints=hints, progress=progress, **training)

    if training.get("epsilon") is not None:
        progress.notice("Each fold's model is private, and is deleted. The scores and the table are not private.")
    result = validation.crossval(planned, learn, optional_path(out), groups, hints or rows.hints, progress)
    _write_reports(result, f"{Path(rows.name).name}, holding out {' and '.join(columns)}", report, export, progress)
    return result


def _report_files(report: AnyPath | None, export: AnyPath | None) -> list[Path]:
    from mouthed.recognition.export import FILES

    return [*filter(None, [optional_path(report)]), *(Path(export, name) for name in FILES if export)]


def _write_reports(
    result: Evaluation, title: str, report: AnyPath | None, export: AnyPath | None, progress: ProgressCallback
) -> None:
    from mouthed.recognition.export import write_export

    if report:
        from mouthed.metrics.report import write_report

        write_report(Path(report), result, title)
    if export:
        write_export(Path(export), result, progress)


def _conditions(
    model: ModelName, snrs_db: Sequence[float], noise: Path | None, attacks: Sequence[str], radii: Sequence[float]
) -> dict[str, Condition]:
    from mouthed.recognition.evaluation import in_noise

    if (noise and not snrs_db) or (radii and not attacks):
        raise MouthedError("--noise goes with --snr, and --radius with --attack. Give both.")
    conditions = in_noise(snrs_db, noise) if snrs_db else {}
    if attacks:
        require_training()
        from mouthed.audit.adversarial import RADIUS, attack

        conditions |= {f"{kind} {size:g}": attack(model, kind, size) for kind in attacks for size in radii or [RADIUS]}
    return conditions
