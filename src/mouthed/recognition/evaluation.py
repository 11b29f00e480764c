"""Scoring a model on a manifest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.model import fingerprint
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source, each_row
from mouthed.data.manifest import Row, known_columns
from mouthed.data.utterances import cached_utterances
from mouthed.metrics.error_rates import Outcome, Rates
from mouthed.metrics.evaluation import Evaluation
from mouthed.recognition.card import use_notices
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.audio.features import Voice
from mouthed.sensors.base import Features, Hints, Settings
from mouthed.sensors.registry import lip_sensor
from mouthed.text.normalize import UNSPACED, normalize
from mouthed.text.transcript import Transcript

Condition = Callable[[Source, Row, Settings], Features]
"""Gives a row's features as they would be in noise, or under attack."""

_UNKNOWN_OVERLAP = "Private training keeps no list of its speakers or recordings, so overlap cannot be checked."
_NO_SPACES = "Chinese and Japanese have no spaces, so each of their characters counts as a word. Quote the CER."


def evaluate(
    recognizer: Recognizer,
    rows: Sequence[Row],
    *,
    by: Sequence[str] = (),
    under: Mapping[str, Condition] | None = None,
    always_answer: bool = False,
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> Evaluation:
    """Transcribe every row, and then again `under` each condition. One that cannot be read counts as all wrong.

    A condition changes a row's features as a whole, so under it the row is read as one utterance.
    """
    by, marks = known_columns(rows, by), list[str]()

    def read(condition: Condition | None, source: Source, row: Row) -> tuple[Transcript, str]:
        settings, mark = recognizer.info.front_end, source.fingerprint(row)
        if condition:
            return recognizer.decode(condition(source, row, settings), always_answer=always_answer), mark
        [said] = recognizer.read(
            lambda: cached_utterances(source, row, settings),
            {None: lambda: cached_features(source, row, settings)},
            source.recording(row).seconds,
            always_answer,
        )
        return said, mark

    def score(stage: str, condition: Condition | None = None) -> list[Outcome]:
        outcomes = []
        marks.clear()
        for row, result in each_row(rows, partial(read, condition), recognizer.expecting(hints)):
            outcome = Outcome(row.name, row.text, columns=dict(row.columns))
            if isinstance(result, MouthedError):
                outcomes.append(replace(outcome, failure=str(result)))
            else:
                said, mark = result
                outcomes.append(
                    replace(outcome, hypothesis=normalize(said.text), confidence=said.confidence, timed=said.words)
                )
                marks.append(mark)
            progress.update(stage, len(outcomes) / len(rows))
        return outcomes

    outcomes = score("Reading")
    notices = _notices(recognizer, rows, marks)
    harder = {name: Rates.of(score(name, condition)) for name, condition in (under or {}).items()}
    return Evaluation(outcomes, by, notices, recognizer.commands, harder)


def in_noise(snrs_db: Sequence[float], path: Path | None) -> dict[str, Condition]:
    """Return a condition for each signal-to-noise ratio. Without a recording of noise, it is white."""
    noise = Voice.read(path) if path else None
    if noise and not noise.samples.any():
        raise MouthedError(f"{path}: is silent. Give a recording of noise.")
    return {f"SNR {snr_db:g} dB": _at_ratio(snr_db, noise) for snr_db in snrs_db}


def _at_ratio(snr_db: float, noise: Voice | None) -> Condition:
    """Each recording gets the same stretch of noise at every ratio, and for every model."""
    if not -100 <= snr_db <= 200:
        raise MouthedError(f"--snr is {snr_db:g}. Give decibels from -100 to 200.")

    def features(source: Source, row: Row, settings: Settings) -> Features:
        rng = np.random.default_rng(int(source.fingerprint(row), 16))
        recording, clean = source.recording(row), cached_features(source, row, settings)
        return lip_sensor(source.sensor).in_noise(recording, clean, settings, lambda v: v.in_noise(snr_db, noise, rng))

    return features


def _notices(recognizer: Recognizer, rows: Sequence[Row], marks: Sequence[str]) -> list[str]:
    seen_speakers, seen_recordings = set(recognizer.info.seen.speakers), set(recognizer.info.seen.recordings)
    speakers = {row.speaker for row in rows} - {""}
    known = sum(fingerprint(speaker) in seen_speakers for speaker in speakers)
    repeated = sum(mark in seen_recordings for mark in marks)
    notices = {
        f"{repeated} of these {len(rows)} recordings were used in training, so the rates are too good.": repeated,
        f"{known} of these {len(speakers)} speakers were trained on, so the rates do not hold for new people.": known,
        "These people are simulated. The rates say nothing about real ones.": all(row.simulated for row in rows),
        _UNKNOWN_OVERLAP: recognizer.info.training.has_private_runs,
        _NO_SPACES: any(UNSPACED.search(row.text) for row in rows),
    }
    return [*(text for text, holds in notices.items() if holds), *use_notices(recognizer.info)]
