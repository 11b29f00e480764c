"""Word, character and sentence errors of one recording."""

from dataclasses import dataclass, field
from functools import cached_property

from rapidfuzz.distance import Levenshtein


@dataclass(frozen=True)
class Outcome:
    """What was said in a recording and what was read from it, both normalised."""

    name: str
    reference: str
    hypothesis: str = ""
    confidence: float = 0.0
    failure: str | None = None  # why the recording could not be read; it then counts as all wrong
    columns: dict[str, str] = field(default_factory=dict)

    @cached_property
    def counts(self) -> tuple[tuple[int, int], ...]:
        """(errors, total) of words, of characters with spaces, and of sentences."""
        words = self.reference.split()
        return (
            (Levenshtein.distance(words, self.hypothesis.split()), len(words)),
            (Levenshtein.distance(self.reference, self.hypothesis), len(self.reference)),
            (int(self.failure is not None or self.reference != self.hypothesis), 1),
        )

    @property
    def wer(self) -> float:
        errors, words = self.counts[0]
        return errors / max(words, 1)

    def alignment(self) -> list[tuple[str, str]]:
        """Return (said, read) pairs of words, with "" where one was dropped or added."""
        said, read = self.reference.split(), self.hypothesis.split()
        pairs: list[tuple[str, str]] = []
        for step in Levenshtein.opcodes(said, read):
            left, right = said[step.src_start : step.src_end], read[step.dest_start : step.dest_end]
            pairs += zip(left or [""] * len(right), right or [""] * len(left), strict=True)
        return pairs
