"""What was read from a recording."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from mouthed.text.normalize import written

MAX_ALTERNATIVES = 4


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
    """No words means that nothing was said, or nothing that the model may answer."""

    words: tuple[Word, ...] = ()
    confidence: float = 0.0  # the probability that all the words are right; 0 without any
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

    def refused(self) -> Self:
        """Return no words, with these as the first alternative."""
        offered = (Alternative(self.text, self.confidence), *self.alternatives) if self.words else self.alternatives
        return replace(self, words=(), confidence=0.0, alternatives=offered)

    def to_json(self) -> dict[str, Any]:
        beam = {} if self.beam is None else {"beam": self.beam}
        lists = {"words": list(map(asdict, self.words)), "alternatives": list(map(asdict, self.alternatives))}
        return beam | {"text": self.text, "confidence": self.confidence} | lists

    @classmethod
    def joined(cls, parts: Sequence[Self], beam: int | None) -> Self:
        """Return one person's utterances as one transcript. An alternative differs from it in one of them."""
        spoken = [part for part in parts if part.words]
        if not spoken:
            offers = (part.alternatives for part in parts if part.alternatives)
            return cls(beam=beam, alternatives=max(offers, key=lambda offer: offer[0].confidence, default=()))
        confidence, texts = math.prod(part.confidence for part in spoken), [part.text for part in spoken]
        swaps = [
            (other.confidence / max(part.confidence, 1e-3), at, other.text)
            for at, part in enumerate(spoken)
            for other in part.alternatives
        ]
        others = (
            Alternative(written([*texts[:at], text, *texts[at + 1 :]]), round(confidence * odds, 3))
            for odds, at, text in sorted(swaps, key=lambda swap: -swap[0])[:MAX_ALTERNATIVES]
        )
        words = tuple(word for part in spoken for word in part.words)
        return cls(words, round(confidence, 3), beam, alternatives=tuple(others))
