"""Working through a recording of any length in overlapping stretches, so that memory does not grow with it."""

import math
from collections.abc import Iterator

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError
from mouthed.sonar.probe import Probe, Tones
from mouthed.sonar.receiver.clock import Aligned, align
from mouthed.sonar.receiver.echoes import Echo, follow
from mouthed.sonar.receiver.grid import Grid, grid_of
from mouthed.sonar.receiver.played import MAX_OFFSET_S, Canceller, find_offset_s
from mouthed.sonar.receiver.tones import align_tone, tone_echo

STRETCH_S, OVERLAP_S = 12.0, 1.0
_FOLLOWED_S = 1.0  # how far from its last offset the audio is looked for first


def stretches(start_s: float, end_s: float) -> Iterator[tuple[float, float]]:
    count = max(math.ceil((end_s - start_s - OVERLAP_S) / (STRETCH_S - OVERLAP_S)), 1)
    step_s = (end_s - start_s - OVERLAP_S) / count
    return ((start_s + index * step_s, start_s + (index + 1) * step_s + OVERLAP_S) for index in range(count))


class Receiver:
    """Reads stretches of one recording. All that it keeps between them is where the played audio had got to."""

    def __init__(self, audio: Audio, probe: Probe, played: Audio | None, separating: bool = True) -> None:
        if probe.high_hz >= audio.rate_hz / 2:
            cause = f"at {audio.rate_hz:g} samples/s it cannot hold a probe that reaches {probe.high_hz:g} Hz"
            raise MouthedError(f"{cause}. Record at a higher rate, or check --probe.")
        if played and played.channels != len(probe.shifts_s):
            cause = f"the played audio has {played.channels} channels for {len(probe.shifts_s)} beams"
            raise MouthedError(f"{cause}. Give a channel for each beam, silent where nothing was played.")
        self.audio, self.probe, self.played, self._separating = audio, probe, played, separating
        self.lead_s: float | None = None  # of the played audio's time over the recording's, once it was heard

    def align(self, start_s: float, end_s: float) -> tuple[Aligned, Canceller | None]:
        """Of several tones, this takes the first."""
        if isinstance(self.probe, Tones):
            return align_tone(self.audio, self.probe.frequencies_hz[0], start_s, end_s), None
        aligned = align(self.audio, grid := grid_of(self.probe), start_s, end_s)
        return aligned, self._canceller(self.played, aligned, grid) if self.played else None

    def echoes(self, start_s: float, end_s: float) -> list[Echo]:
        """Return each beam's echo."""
        if isinstance(self.probe, Tones):
            each = (self.probe.of_beam(beam) for beam in range(len(self.probe.shifts_s)))
            return [tone_echo(self.audio, tones_hz, start_s, end_s, self.played is not None) for tones_hz in each]
        aligned, canceller = self.align(start_s, end_s)
        return follow(aligned, grid_of(self.probe), canceller, self._separating)

    def _canceller(self, played: Audio, aligned: Aligned, grid: Grid) -> Canceller | None:
        began_s = aligned.times_s[0]
        for reach_s in (MAX_OFFSET_S,) if self.lead_s is None else (_FOLLOWED_S, MAX_OFFSET_S):
            offset_s = find_offset_s(played, aligned, grid.probe, began_s + (self.lead_s or 0), reach_s)
            if offset_s is not None:
                self.lead_s = offset_s - began_s
                return Canceller(played, offset_s, aligned, grid)
        return None
