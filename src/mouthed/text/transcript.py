"""What was read from a recording."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from mouthed.text.normalize import written


@dataclass(frozen=True)
class Word:
    word: str
    start: float  # seconds
    end: float
    confidence: float


@dataclass(frozen=True)
class Alternative:
    text: str
    confidence: float


@dataclass(frozen=True)
class Transcript:
    """No words means that nothing was said or, when matching commands, none of them."""

    words: tuple[Word, ...] = ()
    confidence: float = 1.0
    beam: int | None = None  # for sonar
    final: bool = True  # false for what a stream has read of an utterance that is still going on
    alternatives: tuple[Alternative, ...] = ()  # the next best answers, or the best ones that were refused
    span_s: tuple[float, float] | None = None  # of the utterance in its stream, with the rest around it

    @property
    def text(self) -> str:
        return written(word.word for word in self.words)

    def shifted(self, seconds: float) -> Self:
        """Return the transcript of a part, with times that count from the start of the whole take."""
        words = (replace(w, start=round(w.start + seconds, 3), end=round(w.end + seconds, 3)) for w in self.words)
        return replace(self, words=tuple(words))

    def to_json(self) -> dict[str, Any]:
        beam = {} if self.beam is None else {"beam": self.beam}
        return beam | {"text": self.text, "confidence": self.confidence, "words": [asdict(word) for word in self.words]}

    @classmethod
    def joined(cls, parts: Sequence[Self], beam: int | None) -> Self:
        """Return one person's utterances as one transcript."""
        spoken = [part for part in parts if part.words] or parts
        confidence = sum(part.confidence for part in spoken) / len(spoken) if spoken else 1.0
        return cls(tuple(word for part in parts for word in part.words), round(confidence, 3), beam)
