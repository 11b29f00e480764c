"""Fitting a command head on top of a model, without PyTorch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.model import check_destination
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row
from mouthed.data.provenance import uses_of
from mouthed.privacy.accounting import EPSILON_RANGE, check_range
from mouthed.privacy.mechanisms import RandomizedResponse
from mouthed.recognition.card import write_beside
from mouthed.recognition.decoders.command_head import summarize
from mouthed.recognition.metadata import HeadSettings, RecognizerInfo
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import ModelName

MAX_COMMANDS = 1000


def fit_head(
    model: ModelName,
    rows: Sequence[Row],
    commands: Sequence[str],
    out: Path,
    *,
    label_epsilon: float | None = None,
    answer_epsilon: float | None = None,
    allow_guessing: bool = False,
    overwrite: bool = False,
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> RecognizerInfo:
    """Write `model` with a head that chooses among the public, normalised `commands`. Any ledger is voided."""
    check_destination(out, overwrite)
    numbers = {command: number for number, command in enumerate(dict.fromkeys(commands))}
    check_range("the number of commands", len(numbers), 2, MAX_COMMANDS)
    if unlisted := [row for row in rows if row.text not in numbers]:
        raise MouthedError(f"{unlisted[0].name}: '{unlisted[0].text}' is not one of the commands. List or remove it.")
    doubt = _doubt(len(rows), len(numbers), label_epsilon, answer_epsilon)
    if doubt and not allow_guessing:
        raise MouthedError(f"{doubt}: it could only guess. Raise that epsilon, or pass --allow-guessing to measure it.")

    recognizer = Recognizer.load(model)
    if recognizer.info.inference.taught:
        raise MouthedError(f"{model}: answers with taught phrases. Start from the model that it was taught from.")
    found = list(usable_rows(rows, partial(_summary, recognizer), recognizer.expecting(hints), progress))
    # One draw for each recording, however often it is listed: a second would spend its epsilon again.
    examples = {mark: (summary, numbers[row.text]) for row, (summary, mark) in found}
    learned = recognizer.info.provenance.seen.recordings
    if label_epsilon and not examples.keys().isdisjoint(learned):
        raise MouthedError(f"{model}: has already learned these recordings' labels. Start from a model that has not.")
    summaries, labels = map(np.array, zip(*examples.values(), strict=True))
    response = RandomizedResponse(label_epsilon or np.inf, len(numbers))
    weights = _ridge(summaries, response.unbiased(response.respond(labels)))
    head = HeadSettings(list(numbers), weights.round(5).tolist(), label_epsilon, answer_epsilon, bool(doubt))
    provenance = recognizer.info.provenance.grown(uses_of("head", ((row, mark) for row, (_, mark) in found)))
    info = replace(recognizer.info, inference=replace(recognizer.info.inference, head=head), provenance=provenance)
    write_beside(recognizer.folder, out, info)
    return info


def _summary(recognizer: Recognizer, source: Source, row: Row) -> tuple[np.ndarray, str]:
    frames = cached_features(source, row, recognizer.info.front_end).frames
    return summarize(recognizer.network.run(frames, "embeddings")), source.fingerprint(row)


def _doubt(examples: int, choices: int, label_epsilon: float | None, answer_epsilon: float | None) -> str | None:
    """Say why a head with these settings would be mostly wrong, if it would."""
    for flag, epsilon in (("--label-epsilon", label_epsilon), ("--answer-epsilon", answer_epsilon)):
        if epsilon is not None:
            check_range(flag, epsilon, *EPSILON_RANGE)
    if answer_epsilon and (kept := RandomizedResponse(answer_epsilon, choices).kept) < 0.5:
        return f"--answer-epsilon {answer_epsilon:g} gives the true one of {choices} commands {kept:.2%} of the time"
    if label_epsilon:
        labels, each = RandomizedResponse(label_epsilon, choices), examples / choices
        # The true label must win the vote among a command's examples by a standard deviation.
        if (
            each * (labels.kept - labels.swapped) ** 2
            < labels.kept + labels.swapped - (labels.kept - labels.swapped) ** 2
        ):
            return f"--label-epsilon {label_epsilon:g} keeps {labels.kept:.2%} of {each:.0f} labels for each command"
    return None


def _ridge(summaries: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least squares stays unbiased under randomised labels. Leave-one-out error on those labels sets the penalty."""
    centre, level = summaries.mean(0), targets.mean(0)
    left, sizes, right = np.linalg.svd(summaries - centre, full_matrices=False)
    projected = left.T @ (targets - level)

    def held_out_error(penalty: float) -> float:
        shares = sizes**2 / (sizes**2 + penalty)
        leverage = left**2 @ shares + 1 / len(left)
        return np.square((targets - level - left * shares @ projected) / (1 - leverage + 1e-9)[:, None]).sum()

    penalty = min(np.geomspace(1e-3, 100, 11), key=held_out_error)
    weights = right.T * (sizes / (sizes**2 + penalty)) @ projected
    return np.c_[weights.T, level - centre @ weights]
