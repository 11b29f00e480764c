"""Working through a recording of any length in overlapping stretches, so that memory does not grow with it."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple, Protocol, Self

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.sonar.probe import Probe, Tones
from mouthed.sensors.sonar.receiver.diagnosis import why_no_probe, wrong_rate
from mouthed.sensors.sonar.receiver.echo_cancellation import MAX_OFFSET_S, EchoCanceller, find_offset_s
from mouthed.sensors.sonar.receiver.echoes import Echo, Residual, extract_echoes
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid, grid_of
from mouthed.sensors.sonar.receiver.synchronization import Aligned, Synchronizer
from mouthed.sensors.sonar.receiver.tones import align_tone, tone_echo

STRETCH_S, OVERLAP_S = 12.0, 1.0
_FOLLOWED_S = 0.6  # how far from its last offset the audio is looked for first


class _Sliceable(Protocol):
    def __getitem__(self, part: slice, /) -> Self: ...


class Frames(NamedTuple):
    """Evenly spaced moments of a recording."""

    start_s: float
    rate_hz: float
    total: int


class ReceivedStretch(NamedTuple):
    """The receiver's result for one stretch of a recording."""

    aligned: Aligned  # of several tones, the first
    residual: Residual | None  # a tone has none
    echoes: list[Echo]  # one for each beam


def stretches(start_s: float, end_s: float) -> Iterator[tuple[float, float]]:
    count = max(math.ceil((end_s - start_s - OVERLAP_S) / (STRETCH_S - OVERLAP_S)), 1)
    step_s = (end_s - start_s - OVERLAP_S) / count
    return ((start_s + index * step_s, start_s + (index + 1) * step_s + OVERLAP_S) for index in range(count))


def stitched[Block: _Sliceable](
    span_s: tuple[float, float],
    frames: Frames,
    hear: Callable[[float, float, np.ndarray], Block],
    missing: Callable[[np.ndarray], Block],
    continued: Callable[[Block, Block], Block],
) -> Iterator[Block]:
    """Yield `frames` in consecutive blocks, from the stretches of `span_s`.

    `hear` takes a stretch and the times of its frames. `missing` stands in for one without the probe; if all are,
    that is an error. `continued` makes a block agree with the frames that the last one had beyond what was kept.
    """
    spans, done, failures, overlap = list(stretches(*span_s)), 0, [], None
    for (start_s, end_s), following in zip_longest(spans, spans[1:]):
        last = min(math.floor((end_s - frames.start_s) * frames.rate_hz), frames.total) if following else frames.total
        times_s = frames.start_s + np.arange(done, last) / frames.rate_hz
        try:
            block = hear(start_s, end_s, times_s)
        except NoSignalError as error:
            failures.append(error)
            if len(failures) == len(spans):
                raise failures[0] from None
            block = missing(times_s)
        block = block if overlap is None else continued(block, overlap)
        # Each stretch is trusted up to the middle of its overlap with the next.
        kept = last - done - (round((end_s - following[0]) * frames.rate_hz / 2) if following else 0)
        done, overlap = done + kept, block[kept:]
        yield block[:kept]


class Receiver:
    """Reads stretches of one recording, in order of time. It follows the direct path from one to the next."""

    def __init__(
        self,
        audio: Audio,
        probe: Probe,
        played: Audio | None,
        start_s: float = 0.0,
        separating: bool = True,
        smooth: bool = False,
    ) -> None:
        if played and played.channels != len(probe.shifts_s):
            cause = f"the played audio has {played.channels} channels for {len(probe.shifts_s)} beams"
            raise MouthedError(f"{cause}. Give a channel for each beam, silent where nothing was played.")
        if probe.high_hz >= audio.rate_hz / 2:
            cause = f"at {audio.rate_hz:g} samples/s it cannot hold a probe that reaches {probe.high_hz:g} Hz"
            raise MouthedError(
                wrong_rate(audio, probe, start_s) or f"{cause}. Record at a higher rate, or check --probe."
            )
        self.audio, self.probe, self.played, self.start_s, self._separating = audio, probe, played, start_s, separating
        self._smooth = smooth
        self.lead_s: float | None = None  # of the played audio's time over the recording's, once it was heard

    @cached_property
    def synchronizer(self) -> Synchronizer:
        assert not isinstance(self.probe, Tones)
        return Synchronizer(grid_of(self.probe), self.start_s)

    def forget(self, before_s: float) -> None:
        if not isinstance(self.probe, Tones):
            self.synchronizer.forget(before_s)

    def hear(self, start_s: float, end_s: float) -> ReceivedStretch:
        """Follow a whole recording through its next stretch, and read that."""
        if not isinstance(self.probe, Tones):
            if end_s - start_s < (shortest_s := self.synchronizer.shortest_s):
                raise NoSignalError(f"is shorter than the {shortest_s:.1f} s that this probe needs. Record for longer.")
            self.synchronizer.forget(start_s)
            self.synchronizer.advance(self.audio, end_s, final=True)
        try:
            return self.read(start_s, end_s)
        except NoSignalError as error:
            raise NoSignalError(why_no_probe(self.audio, self.probe, start_s, end_s) or str(error)) from None

    def read(self, start_s: float, end_s: float) -> ReceivedStretch:
        """Read a stretch that has been followed."""
        if isinstance(probe := self.probe, Tones):
            each = {hz: align_tone(self.audio, hz, start_s, end_s) for hz in probe.frequencies_hz}
            beams = map(probe.of_beam, range(len(probe.shifts_s)))
            echoes = [tone_echo([each[hz] for hz in tones_hz], tones_hz, self.played is not None) for tones_hz in beams]
            return ReceivedStretch(each[probe.frequencies_hz[0]], None, echoes)
        aligned, grid = self.synchronizer.between(start_s, end_s), self.synchronizer.grid
        residual = Residual.of(aligned, grid, canceller := self._canceller(aligned, grid))
        return ReceivedStretch(
            aligned, residual, extract_echoes(residual, grid, canceller, self._separating, self._smooth)
        )

    def played_echoes(self, start_s: float, end_s: float, first: int, count: int) -> np.ndarray:
        """Predict the played audio's share of frames [count, hop] from `first` on, by what it was in a stretch."""
        grid = self.synchronizer.grid
        if canceller := self._canceller(self.synchronizer.between(start_s, end_s), grid):
            return canceller.predict(first * grid.hop, count * grid.hop).reshape(count, grid.hop)
        return np.zeros((count, grid.hop), np.complex64)

    def _canceller(self, aligned: Aligned, grid: SamplingGrid) -> EchoCanceller | None:
        if not self.played:
            return None
        began_s = aligned.times_s[0]
        for reach_s in (MAX_OFFSET_S,) if self.lead_s is None else (_FOLLOWED_S, MAX_OFFSET_S):
            offset_s = find_offset_s(self.played, aligned, grid.probe, began_s + (self.lead_s or 0), reach_s)
            if offset_s is not None:
                self.lead_s = offset_s - began_s
                return EchoCanceller(self.played, offset_s - aligned.first * grid.frame_s, aligned, grid)
        return None
