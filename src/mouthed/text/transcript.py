"""What was read from a recording."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class Word:
    word: str
    start: float  # seconds
    end: float
    confidence: float


@dataclass(frozen=True)
class Transcript:
    """No words means that nothing was said or, when matching commands, none of them."""

    words: tuple[Word, ...] = ()
    confidence: float = 1.0

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)

    def shifted(self, seconds: float) -> Self:
        """Return the transcript of a part, with times that count from the start of the whole take."""
        words = (replace(w, start=round(w.start + seconds, 3), end=round(w.end + seconds, 3)) for w in self.words)
        return replace(self, words=tuple(words))

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "confidence": self.confidence, "words": [asdict(word) for word in self.words]}
