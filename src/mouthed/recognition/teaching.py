"""Few-shot enrolment: a personal model from a few examples of each phrase, without PyTorch."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.core.model import check_destination
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.core.provenance import Provenance
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row
from mouthed.data.provenance import uses_of
from mouthed.data.utterances import cached_utterances
from mouthed.recognition.card import write_beside
from mouthed.recognition.decoders.dtw import Template
from mouthed.recognition.decoders.few_shot import (
    NOT_A_PHRASE,
    FewShotClassifier,
    FewShotDecoder,
    template_of,
)
from mouthed.recognition.metadata import RecognizerInfo, TaughtExamples
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Features, Hints, Settings, Utterance
from mouthed.sensors.endpointing import MAX_JOINED_GAP_S, MAX_UTTERANCE_S
from mouthed.sensors.registry import ModelName
from mouthed.text.normalize import normalize, phrase_key

LEAST_EXAMPLES, MAX_EXAMPLES = 2, 2000
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def teach(
    model: ModelName,
    rows: Sequence[Row],
    out: Path,
    *,
    remove: Sequence[str] = (),
    forget: Collection[str] = (),
    overwrite: bool = False,
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> FewShotClassifier:
    """Write `model` with the examples that it has and those of the rows. A row without text is "not a phrase".

    The phrases in `remove` are left out, and so are the recordings whose fingerprints are in `forget`.
    """
    check_destination(out, overwrite)
    recognizer = Recognizer.load(model)
    info, hints = recognizer.info, recognizer.expecting(hints)
    if recognizer.network.noisy or info.inference.head:
        raise MouthedError(f"{model}: is randomised, and taught examples would not be. Start from a plain model.")
    classifier, marks = _taught(recognizer)
    unwanted = {name for phrase in remove for name in _removed(classifier, phrase)}
    kept = {mark: at for at, mark in enumerate(marks) if mark not in forget and classifier.phrases[at] not in unwanted}
    if len(kept) + len(rows) > MAX_EXAMPLES:
        raise MouthedError(f"more than {MAX_EXAMPLES} examples are too many to teach. Use `mouthed train`.")
    read = usable_rows(rows, partial(_example, recognizer), hints, progress)
    added = {example.mark: example for _, example in read}
    kept = {mark: at for mark, at in kept.items() if mark not in added}  # a correction replaces what was taught

    typed = [*(classifier.phrases[at] for at in kept.values()), *(_as_typed(each.row) for each in added.values())]
    spellings = {phrase_key(phrase): phrase for phrase in typed}  # the latest wins
    phrases = [spellings[phrase_key(phrase)] for phrase in typed]
    if few := _too_few(phrases) & set(phrases[len(kept) :]):
        cause = f"'{min(few)}' has one usable example"
        raise MouthedError(f"{cause}. Give at least {LEAST_EXAMPLES} of each; five are better.")
    for phrase in sorted(_too_few(phrases)):
        progress.notice(f"'{phrase}' has only one example left, so it is no longer taught.")
    classifier = replace(classifier.subset(list(kept.values())), phrases=phrases[: len(kept)])
    if added:
        classifier = classifier.with_examples(phrases[len(kept) :], [each.template for each in added.values()])
    classifier, marks = _complete(classifier, [*kept, *added])
    if not classifier.names:
        raise MouthedError("no phrase is left to teach. Give a manifest whose rows have text.")

    if info.ledger:
        progress.notice(f"The taught model holds your examples, so it loses the privacy guarantee of {model}.")
    settings = recognizer.sensor.kept(Source.of(rows[0], hints).hints(rows[0])) if rows else {}
    kinds = {*(info.inference.kinds or () if kept else ()), *(each.kind for each in added.values())}
    info = replace(
        info,
        front_end=info.front_end | dict(settings),
        inference=replace(info.inference, kinds=sorted(kinds - {""}) if kinds else None),
        provenance=info.provenance.grown(uses_of("teach", [(each.row, each.mark) for each in added.values()])),
    )
    _write(recognizer.folder, out, info, classifier, marks)
    return classifier


def forget(model: Path, recordings: Collection[str], provenance: Provenance) -> int:
    """Rewrite a taught model without these recordings, and with this record. Return how many examples went."""
    classifier, marks = _taught(recognizer := Recognizer.load(model))
    kept = [at for at, mark in enumerate(marks) if mark not in recordings]
    classifier, left = _complete(classifier.subset(kept), [marks[at] for at in kept])
    _write(recognizer.folder, model, replace(recognizer.info, provenance=provenance), classifier, left)
    return len(marks) - len(left)


def _taught(recognizer: Recognizer) -> tuple[FewShotClassifier, list[str]]:
    """Return a model's examples, and the fingerprint of each one's recording."""
    if isinstance(decoder := recognizer.decoder, FewShotDecoder) and (taught := recognizer.info.inference.taught):
        return decoder.classifier, taught.recordings
    return FewShotClassifier(recognizer.sensor.teaching_reach), []


def _write(original: Path, out: Path, info: RecognizerInfo, classifier: FewShotClassifier, marks: list[str]) -> None:
    taught = TaughtExamples(classifier.phrases, marks) if marks else None
    info = replace(info, inference=replace(info.inference, taught=taught))
    write_beside(original, out, info, classifier.to_bytes() if taught else None)


def _removed(classifier: FewShotClassifier, phrase: str) -> list[str]:
    if not (names := classifier.named(phrase)):
        known = ", ".join(classifier.names) or "none"
        raise MouthedError(f"'{phrase}' was not taught, so it cannot be removed. The phrases are: {known}.")
    return names


def _too_few(phrases: Sequence[str]) -> set[str]:
    return {phrase for phrase, count in Counter(phrases).items() if count < LEAST_EXAMPLES} - {NOT_A_PHRASE}


def _complete(classifier: FewShotClassifier, marks: list[str]) -> tuple[FewShotClassifier, list[str]]:
    """Leave out the phrases that have too few examples. Without any phrase, nothing is left."""
    few = _too_few(classifier.phrases)
    kept = [
        at for at, phrase in enumerate(classifier.phrases) if phrase not in few and len(few) < len(classifier.names)
    ]
    return classifier if len(kept) == len(marks) else classifier.subset(kept), [marks[at] for at in kept]


def _as_typed(row: Row) -> str:
    typed = " ".join(_CONTROLS.sub(" ", row.columns.get("text", "")).split())
    typed = typed if normalize(typed) == row.text else row.text
    return typed if phrase_key(typed) else NOT_A_PHRASE


@dataclass(frozen=True)
class _Example:
    row: Row
    mark: str
    template: Template
    kind: str


def _example(recognizer: Recognizer, source: Source, row: Row) -> _Example:
    features = _as_heard_live(source, row, recognizer.info.front_end)
    if len(features.frames) > MAX_UTTERANCE_S * recognizer.sensor.rate_hz(recognizer.info.front_end):
        raise MouthedError(f"is longer than the {MAX_UTTERANCE_S:g} s of a phrase. Cut it with start_s and end_s.")
    if _as_typed(row) and not features.moving:
        raise NoSignalError("nothing moves in it. Record it again.")
    template = template_of(recognizer.sensor, recognizer.network, features)
    return _Example(row, source.fingerprint(row), template, features.kind)


def _as_heard_live(source: Source, row: Row, settings: Settings) -> Features:
    """Return the longest run of utterances in a take that a stream would read together, or else the whole take."""
    runs: list[list[Utterance]] = []
    for found in cached_utterances(source, row, settings):
        if not runs or found.start_s - (runs[-1][-1].end_s or 0) > MAX_JOINED_GAP_S:
            runs.append([])
        runs[-1].append(found)
    run = max(runs, key=lambda run: (run[-1].end_s or 0) - run[0].start_s, default=[])
    features = run[0].features if len(run) == 1 else run and run[-1].since(run[0].start_s)
    return features or cached_features(source, row, settings)
