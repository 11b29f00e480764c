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

    for path in filter(None, [optional_path(report), *(Path(sclite, name) for name in FILES if sclite)]):
        refuse_existing(path, overwrite)
    rows, recognizer = as_dataset(data), as_recognizer(model)
    recognizer = recognizer.under(language) if (language := as_grammar(grammar)) else recognizer
    conditions = _conditions(recognizer, snr, optional_path(noise), listed(attack), radius)
    result = evaluation.evaluate(
        recognizer, rows, by=listed(by), under=conditions, always_answer=always_answer, hints=hints or rows.hints,
        progress=progress,
    )  # fmt: skip
    if report:
        from mouthed.metrics.report import write_report

        write_report(Path(report), result, f"{recognizer.name} on {Path(rows.name).name}")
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
    folds: int = 5,
    teach: ModelName | None = None,
    by: str | Sequence[str] = (),
    out: AnyPath | None = None,
    report: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
    **training: Any,
) -> Evaluation:
    """Train a model for each fold with the options of `train`, or `teach` one, and score it on what it has not seen."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset
    from mouthed.data.manifest import Row, known_columns
    from mouthed.data.splits import make_folds
    from mouthed.recognition import crossval as validation
    from mouthed.recognition import teaching

    if teach and any(value is not None for name, value in training.items() if name not in ("seed", "device")):
        raise MouthedError("--teach trains nothing, and makes nothing private. Leave out the options of training.")
    rows, columns = as_dataset(data), listed(hold_out)
    for path in filter(None, map(optional_path, (out, report))):
        refuse_existing(path, overwrite and path.resolve() != Path(rows.name).resolve())
    with about(rows.name):
        planned, groups = make_folds(rows, columns, folds, within), known_columns(rows, listed(by))

    def learn(some: Sequence[Row], model: Path, progress: ProgressCallback) -> object:
        if teach:
            return teaching.teach(teach, some, model, hints=hints or rows.hints, progress=progress)
        return train(replace(rows, rows=tuple(some)), out=model, hints=hints, progress=progress, **training)

    if training.get("epsilon") is not None:
        progress.notice("Each fold's model is private, and is deleted. The scores and the table are not private.")
    result = validation.crossval(planned, learn, optional_path(out), groups, hints or rows.hints, progress)
    if report:
        from mouthed.metrics.report import write_report

        write_report(Path(report), result, f"{Path(rows.name).name}, holding out {' and '.join(columns)}")
    return result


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
