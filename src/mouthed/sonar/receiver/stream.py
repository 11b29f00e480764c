"""Working through a recording of any length in overlapping stretches, so that memory does not grow with it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError
from mouthed.sonar.probe import Probe, Tones, carriers
from mouthed.sonar.receiver import tones
from mouthed.sonar.receiver.clock import Aligned, align, grid_of
from mouthed.sonar.receiver.echoes import Echo, follow
from mouthed.sonar.receiver.played import MAX_OFFSET_S, Canceller, Carrier, find_offset_s
from mouthed.sonar.receiver.still import from_rest, without_still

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
            return self._align_tone(self.probe.frequencies_hz[0], 0, start_s, end_s)
        grid = grid_of(self.probe)
        aligned = align(self.audio, grid, start_s, end_s)
        return aligned, self._canceller(aligned, partial(carriers, self.probe), grid.reach_hz)

    def echoes(self, start_s: float, end_s: float) -> list[Echo]:
        """Return each beam's echo."""
        if isinstance(self.probe, Tones):
            return [self._tone_echo(self.probe, beam, start_s, end_s) for beam in range(len(self.probe.shifts_s))]
        aligned, canceller = self.align(start_s, end_s)
        return follow(aligned, grid_of(self.probe), canceller, self._separating)

    def _canceller(self, aligned: Aligned, carrier: Carrier, reach_hz: float) -> Canceller | None:
        if self.played is None:
            return None
        began_s, offset_s = aligned.times_s[0], None
        if self.lead_s is not None:
            offset_s = find_offset_s(self.played, aligned, carrier, began_s + self.lead_s, _FOLLOWED_S)
        if offset_s is None:
            offset_s = find_offset_s(self.played, aligned, carrier, began_s + (self.lead_s or 0), MAX_OFFSET_S)
        if offset_s is None:
            return None
        self.lead_s = offset_s - began_s
        return Canceller(self.played, offset_s, aligned, carrier, reach_hz)

    def _align_tone(self, hz: float, beam: int, start_s: float, end_s: float) -> tuple[Aligned, Canceller | None]:
        aligned = tones.align_tone(self.audio, hz, start_s, end_s)
        own = np.eye(len(self.probe.shifts_s), dtype=np.complex64)[beam, :, None]
        return aligned, self._canceller(aligned, lambda times_s: own.repeat(len(times_s), 1), tones.REACH_HZ)

    def _tone_echo(self, probe: Tones, beam: int, start_s: float, end_s: float) -> Echo:
        each, valid = [], np.array(True)
        for hz in probe.of_beam(beam):
            aligned, canceller = self._align_tone(hz, beam, start_s, end_s)
            audio = [canceller.echoes(aligned.samples) for _ in range(3)][-1] if canceller else 0
            each.append(without_still(aligned.samples - audio, aligned.valid))
            valid = valid & aligned.valid
        samples, carrier_hz = np.stack(each), np.array(probe.of_beam(beam))[:, None]
        return Echo(samples, from_rest(samples, valid), valid, aligned.times_s, tones.RATE_HZ, carrier_hz)
