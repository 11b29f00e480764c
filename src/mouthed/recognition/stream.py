"""From utterances to transcripts, live or in a file: both cut a recording at its pauses, and read it alike."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from mouthed.core.errors import MouthedError
from mouthed.sensors.base import Features, LipSensor, Recording, Settings, Signal, Utterance
from mouthed.sensors.endpointing import MAX_JOINED, MAX_JOINED_GAP_S
from mouthed.text.normalize import normalize, words_of
from mouthed.text.transcript import Transcript

AWAKE_S = 10.0  # after the wake phrase, and after each answer
type Decode = Callable[[Features], Transcript]


class UtteranceReader:
    """Reads utterances in order of time. People pause within a sentence, so one that was refused may be its start.

    It is then also read together with what soon follows, and the most confident answer wins.
    """

    def __init__(self, decode: Decode) -> None:
        self.decode = decode
        self._refused: dict[int | None, list[tuple[float, float]]] = {}

    def read(self, found: Utterance) -> Transcript:
        end_s, earlier = found.end_s or found.start_s, self._refused.get(found.beam, [])
        earlier = earlier if earlier and found.start_s - earlier[-1][1] <= MAX_JOINED_GAP_S else []
        readings = [(found.start_s, found.features), *((start_s, found.since(start_s)) for start_s, _ in earlier)]
        start_s, said = max(
            ((start_s, self.decode(features)) for start_s, features in readings if features),
            key=lambda reading: _merit(reading[1]),
        )
        if found.final:
            self._refused[found.beam] = [] if said.words else [*earlier, (found.start_s, end_s)][-MAX_JOINED:]
        span_s = round(start_s, 3), round(end_s, 3)
        return replace(said.shifted(start_s), beam=found.beam, final=found.final, span_s=span_s)


def _merit(said: Transcript) -> tuple[bool, float]:
    return bool(said.words), max([said.confidence, *(other.confidence for other in said.alternatives)])


class WakePhrase:
    """Passes on only what a person says soon after the phrase, and never the phrase itself."""

    def __init__(self, phrase: str) -> None:
        self._words = words_of(normalize(phrase))
        self._awake_until_s: dict[int | None, float] = {}

    def filter(self, said: Transcript) -> Transcript:
        start_s, end_s = said.span_s or (0, 0)
        wakes = words_of(normalize(said.text)) == self._words
        awake = start_s <= self._awake_until_s.get(said.beam, -1)
        if said.final and said.words and (wakes or awake):
            self._awake_until_s[said.beam] = end_s + AWAKE_S
        return said if awake and not wakes else replace(said.refused(), alternatives=())


class Stream:
    """Takes chunks of any size. Times count from the first, and a result's `final` says whether it may still change.

    `partials` and `reader.decode` may be changed between two chunks.
    """

    def __init__(
        self,
        sensor: LipSensor,
        settings: Settings,
        decode: Decode,
        partials: bool,
        refusals: bool = False,
        wake: str | None = None,
    ) -> None:
        self.reader, self.partials = UtteranceReader(decode), partials
        self._sensor, self._listener, self._refusals = sensor, sensor.listener(settings), refusals
        self._wake = WakePhrase(wake) if wake else None
        self._shown: dict[int | None, str] = {}

    @property
    def signal(self) -> Signal:
        return self._listener.signal

    def push(self, chunk: Recording) -> list[Transcript]:
        if not self._sensor.accepts(chunk):
            raise MouthedError(f"this is a {chunk.sensor} chunk. Give the stream one from {self._sensor.name}.")
        self._listener.partials = self.partials
        return self._results(self._listener.push(chunk))

    def flush(self) -> list[Transcript]:
        """End whatever is being said."""
        return self._results(self._listener.flush())

    def _results(self, utterances: Iterable[Utterance]) -> list[Transcript]:
        """Without `refusals`, an empty result is given only to take back a partial one."""
        results = []
        for found in utterances:
            if found.final or self.partials:
                said, shown = self.reader.read(found), self._shown.get(found.beam, "")
                said = self._wake.filter(said) if self._wake else said
                if said.text != shown or (found.final and (shown or self._refusals)):
                    results.append(said)
                self._shown[found.beam] = "" if found.final else said.text
        return results
