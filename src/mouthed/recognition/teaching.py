"""Few-shot enrolment: a personal model from a few examples of each phrase, without PyTorch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.core.model import Seen, check_destination, fingerprint
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row
from mouthed.recognition.card import write_beside
from mouthed.recognition.decoders.few_shot import FewShotClassifier, Views, views_of
from mouthed.recognition.metadata import TaughtExamples
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Hints
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.registry import ModelName
from mouthed.text.normalize import normalize

LEAST_EXAMPLES, MAX_EXAMPLES = 2, 1000


def teach(
    model: ModelName,
    rows: Sequence[Row],
    out: Path,
    *,
    remove: Sequence[str] = (),
    overwrite: bool = False,
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> FewShotClassifier:
    """Write `model` with the phrases that it was taught before, less `remove`, and those of the rows."""
    check_destination(out, overwrite)
    recognizer = Recognizer.load(model)
    info, hints = recognizer.info, recognizer.expecting(hints)
    if recognizer.network.noisy or info.inference.head:
        raise MouthedError(f"{model}: is randomised, and taught examples would not be. Start from a plain model.")
    examples, rows = _kept(recognizer, remove), [row for row in rows if row.text]
    if len(examples) + len(rows) > MAX_EXAMPLES:
        raise MouthedError(f"more than {MAX_EXAMPLES} examples are too many to teach. Use `mouthed train`.")
    speakers, kinds = set[str](), set(info.inference.kinds or () if examples else ())
    for row, (mark, views, kind) in usable_rows(rows, partial(_example, recognizer), hints, progress):
        examples[mark] = row.text, views
        kinds.add(kind)
        speakers |= {fingerprint(row.speaker)} if row.speaker else set()
    counts = Counter(phrase for phrase, _ in examples.values())
    if not counts:
        raise MouthedError("no phrase is left to teach. Give a manifest whose rows have text.")
    if few := [phrase for phrase, count in counts.items() if count < LEAST_EXAMPLES]:
        raise MouthedError(
            f"'{few[0]}' has one usable example. Give at least {LEAST_EXAMPLES} of each; five are better."
        )

    classifier = FewShotClassifier.of(*zip(*examples.values(), strict=True))
    if info.ledger:
        progress.notice(f"The taught model holds your examples, so it loses the privacy guarantee of {model}.")
    kept = recognizer.sensor.kept(Source.of(rows[0], hints).hints(rows[0])) if rows else {}
    taught = TaughtExamples(classifier.phrases, list(examples))
    info = replace(
        info,
        front_end=info.front_end | dict(kept),
        inference=replace(info.inference, taught=taught, kinds=sorted(kinds - {""}) if kinds else None),
        seen=info.seen | Seen(list(speakers), list(examples)),
        ledger=None,
    )
    write_beside(recognizer.folder, out, info, classifier.to_bytes())
    return classifier


def _kept(recognizer: Recognizer, remove: Sequence[str]) -> dict[str, tuple[str, Views]]:
    """Return the earlier examples that stay, by their recordings' fingerprints."""
    taught, unwanted = recognizer.info.inference.taught, set(map(normalize, remove))
    if unknown := unwanted - set(names := recognizer.decoder.phrases if taught else []):
        known = ", ".join(names) or "none"
        raise MouthedError(f"'{min(unknown)}' was not taught, so it cannot be removed. The phrases are: {known}.")
    if not taught:
        return {}
    each = zip(
        taught.recordings,
        taught.phrases,
        FewShotClassifier.load(recognizer.folder, taught.phrases).examples,
        strict=True,
    )
    return {mark: (phrase, views) for mark, phrase, views in each if phrase not in unwanted}


def _example(recognizer: Recognizer, source: Source, row: Row) -> tuple[str, Views, str]:
    features = cached_features(source, row, recognizer.info.front_end)
    if len(features.frames) > MAX_UTTERANCE_S * recognizer.sensor.rate_hz(recognizer.info.front_end):
        raise MouthedError(f"is longer than the {MAX_UTTERANCE_S:g} s of a phrase. Cut it with start_s and end_s.")
    if not features.moving:
        raise NoSignalError("nothing moves in it. Record it again.")
    return source.fingerprint(row), views_of(recognizer.sensor, recognizer.network, features), features.kind
