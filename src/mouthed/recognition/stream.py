"""Reading a recording while it is being made."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from mouthed.core.errors import MouthedError
from mouthed.sensors.base import Features, LipSensor, Recording, Settings, Signal, Utterance
from mouthed.text.transcript import Transcript

_FASTEST_CHARACTERS_PER_S = 18  # over an utterance with the rest around it


class Stream:
    """Takes chunks of any size. Times count from the first, and a result's `final` says whether it may still change."""

    def __init__(
        self,
        sensor: LipSensor,
        settings: Settings,
        decode: Callable[[Features], Transcript],
        partials: bool,
        spelled: bool,
    ) -> None:
        self._sensor, self._listener, self._decode, self._partials = sensor, sensor.listener(settings), decode, partials
        self._fastest = _FASTEST_CHARACTERS_PER_S if spelled else math.inf  # a taught phrase may have any name
        self._shown: dict[int | None, str] = {}

    @property
    def signal(self) -> Signal:
        return self._listener.signal

    def push(self, chunk: Recording) -> list[Transcript]:
        if not self._sensor.accepts(chunk):
            raise MouthedError(f"this is a {chunk.sensor} chunk. Give the stream one from {self._sensor.name}.")
        return self._results(self._listener.push(chunk))

    def flush(self) -> list[Transcript]:
        """End whatever is being said."""
        return self._results(self._listener.flush())

    def _results(self, utterances: Iterable[Utterance]) -> list[Transcript]:
        """An empty result is given only to take back a partial one."""
        results = []
        for found in utterances:
            if found.final or self._partials:
                said, shown = self._read(found), self._shown.get(found.beam, "")
                if said.text != shown or (found.final and shown):
                    span_s = round(found.start_s, 3), round(found.end_s or found.start_s, 3)
                    results.append(replace(said, beam=found.beam, final=found.final, span_s=span_s))
                self._shown[found.beam] = "" if found.final else said.text
        return results

    def _read(self, found: Utterance) -> Transcript:
        """Under a grammar, even the parting of the lips can be read as a whole sentence, but one too long to say."""
        said, seconds = self._decode(found.features), (found.end_s or 0) - found.start_s
        return said.shifted(found.start_s) if len(said.text) <= self._fastest * seconds else Transcript()
