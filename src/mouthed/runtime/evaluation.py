"""Scoring a model on a manifest."""

from collections.abc import Sequence
from dataclasses import replace

from mouthed.core.errors import MouthedError
from mouthed.core.model import fingerprint
from mouthed.core.sensor import Hints
from mouthed.corpus.batch import Show, Source, each_row, quiet
from mouthed.corpus.cache import cached_features
from mouthed.corpus.manifest import Row, known_columns
from mouthed.runtime.card import use_notices
from mouthed.runtime.recognizer import Recognizer
from mouthed.scoring.errors import Outcome
from mouthed.scoring.summary import Evaluation
from mouthed.text.transcript import Transcript

_UNKNOWN_OVERLAP = "Private training keeps no list of its speakers or recordings, so overlap cannot be checked."


def evaluate(
    recognizer: Recognizer,
    rows: Sequence[Row],
    *,
    by: Sequence[str] = (),
    always_answer: bool = False,
    hints: Hints | None = None,
    show: Show = quiet,
) -> Evaluation:
    """Transcribe every row. One that cannot be read counts as all wrong."""
    by = known_columns(rows, by)
    seen = {kind: set(recognizer.info.seen.get(kind, ())) for kind in ("speakers", "recordings")}

    def score(source: Source, row: Row) -> tuple[Transcript, str]:
        features = cached_features(source, row, recognizer.info.front_end)
        return recognizer.decode(features, always_answer=always_answer), source.fingerprint(row)

    outcomes, repeated = [], 0
    for row, result in each_row(rows, score, recognizer.expecting(hints)):
        outcome = Outcome(row.name, row.text, columns=dict(row.columns))
        if isinstance(result, MouthedError):
            outcomes.append(replace(outcome, failure=str(result)))
        else:
            transcript, mark = result
            outcomes.append(replace(outcome, hypothesis=transcript.text, confidence=transcript.confidence))
            repeated += mark in seen["recordings"]
        show("Reading", len(outcomes) / len(rows))

    speakers = {row.speaker for row in rows} - {""}
    known = sum(fingerprint(speaker) in seen["speakers"] for speaker in speakers)
    notices = {
        f"{repeated} of these {len(rows)} recordings were used in training, so the rates are too good.": repeated,
        f"{known} of these {len(speakers)} speakers were trained on, so the rates do not hold for new people.": known,
        "These people are simulated. The rates say nothing about real ones.": all(row.simulated for row in rows),
        _UNKNOWN_OVERLAP: recognizer.info.training["has_private_runs"],
    }
    held = [text for text, holds in notices.items() if holds]
    return Evaluation(outcomes, by, [*held, *use_notices(recognizer.info)])
