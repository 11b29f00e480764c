"""Reading a recording while it is being made."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from mouthed.core.errors import MouthedError
from mouthed.core.sensor import Features, LipSensor, Recording, Settings, Signal, Utterance
from mouthed.text.transcript import Transcript


class Stream:
    """Takes chunks of any size. Times count from the first, and a result's `final` says whether it may still change."""

    def __init__(
        self, sensor: LipSensor, settings: Settings, decode: Callable[[Features], Transcript], partials: bool
    ) -> None:
        self._sensor, self._listener, self._decode, self._partials = sensor, sensor.listener(settings), decode, partials
        self._shown: dict[int | None, str] = {}

    @property
    def signal(self) -> Signal:
        return self._listener.signal

    def push(self, chunk: Recording) -> list[Transcript]:
        if chunk.sensor != self._sensor.name:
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
                said, shown = self._decode(found.features).shifted(found.start_s), self._shown.get(found.beam, "")
                if said.text != shown or (found.final and shown):
                    results.append(replace(said, beam=found.beam, final=found.final))
                self._shown[found.beam] = "" if found.final else said.text
        return results
