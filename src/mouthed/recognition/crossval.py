"""Cross-validation: a model for each fold, which reads what it has not seen and is then deleted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from mouthed.core.errors import about
from mouthed.core.files import scratch_folder
from mouthed.core.progress import ProgressCallback
from mouthed.data.manifest import Row
from mouthed.data.splits import Fold
from mouthed.metrics.error_rates import Outcome
from mouthed.metrics.evaluation import Evaluation
from mouthed.recognition.evaluation import evaluate
from mouthed.recognition.export import write_table
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Hints

Learn = Callable[[Sequence[Row], Path, ProgressCallback], object]
"""Trains or teaches a model from rows, into a folder."""


def crossval(
    folds: Sequence[Fold], learn: Learn, table: Path | None, by: Sequence[str], hints: Hints, progress: ProgressCallback
) -> Evaluation:
    """The `table` gains a row for each recording as soon as its fold is done."""
    results, outcomes = [], list[Outcome]()
    for number, fold in enumerate(folds):
        within = progress.within(f"Fold {number + 1} of {len(folds)}")
        with scratch_folder() as folder, about(fold.name):
            learn(fold.train, model := folder / "model", within)
            results.append(evaluate(Recognizer.load(model), fold.test, hints=hints, progress=within))
        outcomes += [replace(each, columns=each.columns | {"fold": fold.name}) for each in results[-1].outcomes]
        if table:
            write_table(table, Evaluation(outcomes).rows)
    notices = dict.fromkeys(notice for result in results for notice in result.notices)
    commands = dict.fromkeys(command for result in results for command in result.commands)
    return Evaluation(outcomes, [*by, "fold"], list(notices), list(commands))
