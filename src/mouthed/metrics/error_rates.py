"""Word, character and sentence error rates (WER, CER, SER), with bootstrap intervals that resample speakers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from rapidfuzz.distance import Levenshtein

from mouthed.metrics.bootstrap import Estimate, gap, rate
from mouthed.text.normalize import words_of, written
from mouthed.text.transcript import Word

MIN_SPEAKERS = 3  # fewer say nothing of how people differ, so only their recordings are resampled


@dataclass(frozen=True)
class Outcome:
    """What was said in a recording and what was read from it, both normalised."""

    name: str
    reference: str
    hypothesis: str = ""
    confidence: float = 0.0
    failure: str | None = None  # why the recording could not be read; it then counts as all wrong
    columns: dict[str, str] = field(default_factory=dict)
    timed: tuple[Word, ...] = ()  # the hypothesis, word by word

    @cached_property
    def said(self) -> list[str]:
        return words_of(self.reference)

    @cached_property
    def read(self) -> list[str]:
        return words_of(self.hypothesis)

    @cached_property
    def counts(self) -> tuple[tuple[int, int], ...]:
        """(errors, total) of words, of characters and of sentences. Spaces count only in scripts that write them."""
        said = written(self.said)
        return (
            (Levenshtein.distance(self.said, self.read), len(self.said)),
            (Levenshtein.distance(said, written(self.read)), len(said)),
            (int(not self.right), 1),
        )

    @property
    def right(self) -> bool:
        return self.failure is None and self.said == self.read

    @property
    def speaker(self) -> str:
        return self.columns.get("speaker", "")

    @property
    def wer(self) -> float:
        errors, words = self.counts[0]
        return errors / max(words, 1)

    def to_row(self) -> dict[str, Any]:
        (word_errors, words), (character_errors, characters), _ = self.counts
        return self.columns | {
            "hypothesis": self.hypothesis,
            "confidence": self.confidence,
            "right": self.right,
            "word_errors": word_errors,
            "words": words,
            "character_errors": character_errors,
            "characters": characters,
            "error": self.failure or "",
        }

    def alignment(self) -> list[tuple[str, str]]:
        """Return (said, read) pairs of words, with "" where one was dropped or added."""
        pairs: list[tuple[str, str]] = []
        for step in Levenshtein.opcodes(self.said, self.read):
            left, right = self.said[step.src_start : step.src_end], self.read[step.dest_start : step.dest_end]
            pairs += zip(left or [""] * len(right), right or [""] * len(left), strict=True)
        return pairs


def sum_by_speaker(outcomes: Sequence[Outcome], counts: np.ndarray) -> np.ndarray:
    """Add up each speaker's counts [N, ...]."""
    speakers = _speaker_numbers(outcomes)
    sums = np.zeros((speakers.max(initial=-1) + 1, *counts.shape[1:]), int)
    np.add.at(sums, speakers, counts)
    return sums


def _speaker_numbers(outcomes: Sequence[Outcome]) -> np.ndarray:
    """A recording without a speaker counts as its own."""
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(o.speaker or index, len(numbers)) for index, o in enumerate(outcomes)], int)


def has_enough_speakers(outcomes: Sequence[Outcome]) -> bool:
    return len({outcome.speaker for outcome in outcomes} - {""}) >= MIN_SPEAKERS


def estimate(outcomes: Sequence[Outcome], counts: Sequence[Sequence[int]] | np.ndarray) -> Estimate:
    """Return a rate from each outcome's (errors, total)."""
    errors, totals = np.array(counts, int).T
    return rate(errors, totals, _speaker_numbers(outcomes) if has_enough_speakers(outcomes) else None)


def wer_gap(first: Sequence[Outcome], second: Sequence[Outcome]) -> Estimate:
    """Return the first WER less the second, for two readings of the same recordings."""
    (ours, words), (theirs, _) = (np.array([o.counts[0] for o in each]).T for each in (first, second))
    return gap(ours - theirs, words, _speaker_numbers(first) if has_enough_speakers(first) else None)


@dataclass(frozen=True)
class Rates:
    wer: Estimate
    cer: Estimate
    ser: Estimate
    recordings: int
    failed: int
    resampled: str  # "speakers" or "recordings"
    words: int  # that were said. Without any, WER and CER only count what was inserted.

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        wer, cer, ser = (estimate(outcomes, counts) for counts in np.array([o.counts for o in outcomes]).swapaxes(0, 1))
        failed = sum(outcome.failure is not None for outcome in outcomes)
        resampled = "speakers" if has_enough_speakers(outcomes) else "recordings"
        return cls(wer, cer, ser, len(outcomes), failed, resampled, sum(len(outcome.said) for outcome in outcomes))

    def to_json(self) -> dict[str, Any]:
        rates = {"wer": self.wer, "cer": self.cer, "ser": self.ser}
        return {
            **{name: rate.value for name, rate in rates.items()},
            "recordings": self.recordings,
            "failed": self.failed,
            "intervals": {name: [rate.low, rate.high] for name, rate in rates.items()},
            "resampled": self.resampled,
        }
