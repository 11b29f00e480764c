"""Where utterances start and end in a stream of frames. The answer depends on the frames alone, not on their chunks."""

from dataclasses import dataclass

VERSION = 2  # of where listeners cut. The feature cache is keyed by it.
MAX_UTTERANCE_S = 30.0
MAX_JOINED = 3  # earlier pieces of one sentence, where its speaker paused within it
MAX_JOINED_GAP_S = 0.5  # between two pieces, beyond the rest that each includes
_PARTIAL_EVERY_S = 0.6
_PARTIAL_AFTER_S = 0.3  # since the last one, where a rest begins
_HALF_LIFE_S = 2.0  # of the memory of how strongly this person moves


@dataclass(frozen=True)
class Span:
    first: int  # frames since the stream began
    last: int
    final: bool


@dataclass
class Endpointer:
    rate_hz: float
    lead_s: float  # of rest that is kept before an utterance
    pause_s: float  # of rest that ends one
    faintest: float = 0.0  # motion with less than this share of the recent peak's power counts as rest
    early_s: float = 0.0  # of rest, after which the utterance is returned at once as not final; 0 never does that
    frames: int = 0
    _first: int | None = None
    _ended: int = 0
    _told: int = 0
    _quiet: int = 0
    _peak: float = 0.0

    @property
    def needed_from(self) -> int:
        """The earliest frame that an utterance may still include."""
        return max(self.frames - round(self.lead_s * self.rate_hz), self._ended) if self._first is None else self._first

    def step(self, moving: bool, power: float = 1.0) -> Span | None:
        """Take one frame. While an utterance lasts, it is returned now and then as not final."""
        self._peak = max(power, self._peak * 0.5 ** (1 / (_HALF_LIFE_S * self.rate_hz)))
        self._quiet = 0 if moving and power >= self.faintest * self._peak else self._quiet + 1
        self._first = self._first if self._quiet else self.needed_from
        self.frames += 1
        if self._first is None:
            return None
        if self._quiet >= self.pause_s * self.rate_hz or self.frames - self._first >= MAX_UTTERANCE_S * self.rate_hz:
            return self.flush()
        # Each partial result reads the whole utterance, so a long one gets them less often.
        length = self.frames - self._first
        resting = self._quiet > 0 and self._quiet == round(self.early_s * self.rate_hz)
        wait = (
            max(_PARTIAL_AFTER_S * self.rate_hz, length / 16)
            if resting
            else max(_PARTIAL_EVERY_S * self.rate_hz, length / 4)
        )
        if self.frames < self._told + wait or length <= self.rate_hz:
            return None
        self._told = self.frames
        return Span(self._first, self.frames, final=False)

    def flush(self) -> Span | None:
        if self._first is None:
            return None
        span, self._first = Span(self._first, self.frames, final=True), None
        self._ended = self.frames - min(self._quiet, round(self.pause_s * self.rate_hz))  # rest may serve both
        return span
