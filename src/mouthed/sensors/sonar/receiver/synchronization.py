"""Synchronisation: following the direct path through a recording, and resampling it on the probe's own clock.

Each frame is compared with a template of the period. Where one differs, the next span tells whether samples were lost
or added, the probe has stopped, or only its level or the echoes have changed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.receiver.acquisition import (
    FEWEST_SPANS,
    NO_PROBE,
    Clock,
    Template,
    acquire,
    coarse_lag_s,
    lag_of_phase_s,
)
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.clutter_removal import mean_period
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

_SPANS_TO_LOCK = 5
_TOLERANCES = 0.15, 0.6  # the least and the most by which a frame's gain may differ from the template's
_SETTLING = 2  # frames after one that differs, in which the break may lie
_SILENT = 0.01  # of the template's energy
_SAME_RAD, _WHOLE_SAMPLE_RAD = 0.2, 0.08  # a jump's phase may differ by this from none, or from that of whole samples
_CALM, _MOST_UNREST = 0.02, 0.4
_RESTARTED = 0.15  # cycles by which the envelope of a calm span disagrees with the phase, when the probe began anew
_LONGEST_LOST_S = 1.5  # after which the probe is acquired anew


@dataclass(frozen=True)
class Aligned:
    """A stretch of a recording in whole periods of the probe. The direct path of a beam arrives at its shift."""

    samples: np.ndarray  # [periods, L] complex, 0 where not valid
    valid: np.ndarray  # [periods, L]
    times_s: np.ndarray  # [periods * frames] in the recording; they stand still where samples were lost
    rate_hz: float
    drift_ppm: float  # how much faster the emitter's clock runs
    breaks_s: tuple[float, ...]  # where samples were dropped or added
    first: int = 0  # its first frame on the probe's clock


class Synchronizer:
    """Turns a recording into frames on the probe's clock. They do not depend on how it is divided into chunks."""

    def __init__(self, grid: SamplingGrid, start_s: float) -> None:
        self.grid, self.problem = grid, NO_PROBE  # the problem is why the probe was last not acquired
        self.first, self.breaks_s = 0, tuple[float, ...]()
        self.samples = np.empty((0, grid.hop), np.complex64)  # the frames from `first` on
        self.valid, self.times_s = np.empty(0, bool), np.empty(0)
        self._clock, self._channel = Clock(start_s), 0
        self._template: Template | None = None
        self._gain, self._tolerance, self._lost = complex(1), _TOLERANCES[0], True
        self._reached_s = self._followed_s = start_s
        self._updated, self._searching, self._confirmed = 0, True, False

    @property
    def frames(self) -> int:
        return self.first + len(self.valid)

    @property
    def shortest_s(self) -> float:
        """The least of a recording in which the probe can be found."""
        return (FEWEST_SPANS + 0.2) * self.grid.span * self.grid.frame_s

    def advance(self, audio: Audio, until_s: float, final: bool) -> None:
        """Work up to a time. Unless that is `final`, a decision that needs later samples waits for them."""
        until_s = min(until_s, audio.seconds - Baseband.margin_s(self.grid.reach_hz))
        while True:
            ready = math.floor((until_s - self._time_s(self.frames)) / self._clock.pace / self.grid.frame_s)
            step = self._acquire if self._searching else self._relock if self._lost else self._follow
            if not step(audio, ready, final):
                return

    def forget(self, before_s: float) -> None:
        keep = min(int(np.searchsorted(self.times_s, before_s)), len(self.valid) - self.grid.epoch - self.grid.span)
        if (drop := keep // self.grid.span * self.grid.span) > 0:
            self.samples, self.valid, self.times_s = self.samples[drop:], self.valid[drop:], self.times_s[drop:]
            self.first, self.breaks_s = self.first + drop, tuple(at for at in self.breaks_s if at >= self.times_s[0])

    def between(self, start_s: float, end_s: float) -> Aligned:
        """Return the periods that hold these times, without those at the ends that lack the probe."""
        grid, (first, last) = self.grid, np.searchsorted(self.times_s, [start_s, end_s]).tolist()
        found = first + np.flatnonzero(self.valid[first:last])
        if len(found) < (FEWEST_SPANS - 0.5) * grid.span:
            raise NoSignalError(self.problem)
        first, last = int(found[0]) // grid.frames * grid.frames, int(found[-1]) + 1
        count = -(-(last - first) // grid.frames) * grid.frames
        samples, valid = np.zeros((count, grid.hop), np.complex64), np.zeros(count, bool)
        valid[found - first], samples[found - first] = True, self.samples[found]
        padding = np.arange(1, count + first - last + 1)
        times_s = np.r_[self.times_s[first:last], self.times_s[last - 1] + grid.frame_s * padding]
        breaks_s, shape = tuple(at for at in self.breaks_s if start_s <= at < end_s), (-1, grid.length)
        return Aligned(
            samples.reshape(shape), valid.repeat(grid.hop).reshape(shape), times_s, grid.rate_hz,
            1e6 * (1 / self._clock.pace - 1), breaks_s, self.first + first,
        )  # fmt: skip

    def _time_s(self, frame: int) -> float:
        return self._clock.time_s(frame * self.grid.frame_s)

    def _band(self, audio: Audio, frames: int, around_s: float = 0.0) -> Baseband:
        grid, start_s = self.grid, self._time_s(self.frames)
        end_s = self._time_s(self.frames + frames)
        band = Baseband.of(audio, grid.probe.centre_hz, grid.reach_hz, start_s - around_s, end_s + around_s)
        if self._searching:  # one microphone is often mute
            self._channel = int(np.vecdot(band.samples, band.samples).real.argmax())
        return Baseband(band.samples[self._channel, None], band.start_s, band.rate_hz, band.centre_hz)

    def _emit(self, samples: np.ndarray, valid: bool) -> None:
        times_s = self._time_s(self.frames) + self._clock.pace * self.grid.frame_s * np.arange(len(samples))
        self.times_s = np.concatenate([self.times_s, np.maximum(times_s, self._reached_s)])
        self.samples = np.concatenate([self.samples, samples])
        self.valid = np.concatenate([self.valid, np.full(len(samples), valid)])
        self._reached_s = max(self._reached_s, self._time_s(self.frames))
        if valid and len(samples):
            self._followed_s, self._confirmed = self._reached_s, True

    def _skip(self, frames: int) -> None:
        self._emit(np.zeros((frames, self.grid.hop), np.complex64), False)

    def _acquire(self, audio: Audio, ready: int, final: bool) -> bool:
        span = self.grid.span
        if (spans := min(ready // span, _SPANS_TO_LOCK)) < (FEWEST_SPANS if final else _SPANS_TO_LOCK):
            return False
        grid, band = self.grid, self._band(audio, spans * span)
        try:
            clock, template = acquire(band, grid, self._reached_s, spans)
        except NoSignalError as error:
            self.problem = self.problem if str(error) == NO_PROBE else str(error)
            self._skip(spans // 2 * span)
            return True
        # After a pause the old lock gets a chance first, so that the frames on both sides of it agree.
        if not self._confirmed:
            self._adopt(clock, template)
        self._followed_s, self._updated = self._time_s(self.frames + spans * span), self.frames
        self._searching, self._confirmed, self.problem = False, False, NO_PROBE
        return True

    def _adopt(self, clock: Clock, template: Template) -> None:
        """The template may be from any of the spans ahead. Following starts at the first, whole periods earlier."""
        grid, probe = self.grid, self.grid.probe
        ahead_s = clock.time_s(self.frames * grid.frame_s) - self._reached_s
        back_s = probe.period_s * math.ceil(ahead_s / probe.period_s)
        self._clock = replace(clock.later(-back_s * clock.pace), turns=probe.centre_hz * back_s % 1)
        self._template, self._gain, self._tolerance, self._lost = template, 1, _TOLERANCES[0], False
        self._skip(math.ceil((self._reached_s - self._time_s(self.frames)) / grid.frame_s) + 1)

    def _misses(self, heard: np.ndarray, first: int, gain: complex) -> np.ndarray:
        """Return how far the complex gain of each frame and the next is from `gain`, as a share of it."""
        assert self._template
        whole = self._template.whole
        frames, energies = np.arange(first, first + len(heard)) % len(whole), np.vecdot(whole, whole).real
        misses = np.vecdot(whole[frames], heard) - gain * energies[frames]
        sizes = energies[frames] + 0.2 * energies.sum() / len(whole)
        return (misses[1:] + misses[:-1]) / (abs(gain) * (sizes[1:] + sizes[:-1]) + 1e-30)

    def _differences(self, heard: np.ndarray, first: int, gain: complex) -> np.ndarray:
        return np.abs(self._misses(heard, first, gain))

    def _follow(self, audio: Audio, ready: int, final: bool) -> bool:
        if self.frames >= self._updated + self.grid.epoch:
            self._update()
        if (count := min(ready - 1, self._updated + self.grid.epoch - self.frames)) < 1:
            return False
        heard = self._clock.read(self._band(audio, count + 1), self.grid, self.frames, count + 1)
        differs = self._differences(heard, self.frames, self._gain) > self._tolerance
        self._lost = bool(differs.any())
        self._emit(heard[: differs.argmax() if self._lost else count], True)
        return True

    def _update(self) -> None:
        """Take the pace, the template and the tolerance from the latest epoch."""
        assert self._template
        grid, self._updated = self.grid, self.frames
        count = min(len(self.valid), grid.epoch + grid.span) // grid.span * grid.span
        valid = self.valid[-count:].reshape(-1, grid.span, 1)
        spans = self.samples[-count:].reshape(-1, grid.span, grid.hop)
        template = self._template.at(self.frames, grid.span)
        expected = valid[..., 0] @ np.vecdot(template.direct, template.whole)
        gains = np.vecdot(template.direct, spans).sum(1) / (expected + 1e-30)
        known = valid.mean((1, 2)) > 0.5
        if not known[-1] or not len(steps := (gains[1:] * gains[:-1].conj())[known[1:] & known[:-1]]):
            return
        turn = np.exp(1j * np.median(np.angle(steps)))
        share = lag_of_phase_s(turn, grid) / (grid.span * grid.frame_s)
        self._clock = self._clock.slower(share, self.frames * grid.frame_s)
        steady, weights = spans[known] / gains[known, None, None].astype(np.complex64), valid[known]
        # Where no frame of the epoch is valid, the old template stays.
        periods = np.concatenate([steady, template.whole[None]]).reshape(-1, grid.length)
        shares = np.r_[weights, np.full_like(weights[:1], 0.01, np.float32)].repeat(grid.hop).reshape(periods.shape)
        self._template = Template.of(np.roll(mean_period(periods, shares).reshape(-1, grid.hop), self.frames, 0), grid)
        self._gain = complex(gains[-1] * np.sqrt(turn))
        self._tolerate(self._differences(steady.reshape(-1, grid.hop), self.frames, 1)[weights.ravel()[1:]])

    def _tolerate(self, differences: np.ndarray) -> None:
        usual = np.partition(differences, rank := len(differences) * 4 // 5)[rank]
        self._tolerance = min(max(3 * usual, _TOLERANCES[0]), _TOLERANCES[1])

    def _relock(self, audio: Audio, ready: int, final: bool) -> bool:
        """Decide what happened at a frame that differs, from the span after it."""
        assert self._template
        grid, size = self.grid, min(ready - _SETTLING, self.grid.span)
        if size < (grid.span // 4 if final else grid.span):
            return False
        band = self._band(audio, size + _SETTLING, 2 * grid.frame_s)
        heard = self._clock.read(band, grid, self.frames, size + _SETTLING)
        expected = self._template.at(self.frames, size + _SETTLING).whole
        sounding = np.vecdot(heard, heard).real > _SILENT * abs(self._gain) ** 2 * np.vecdot(expected, expected).real
        if silent := np.flatnonzero(~sounding[: _SETTLING + 1]).tolist():
            after = sounding[silent[-1] :]
            self._skip(silent[-1] + int(after.argmax() if after.any() else len(after)))
        elif not any(self._resume(audio, band, heard, count) for count in (size, size // 2, size // 4) if count > 3):
            self._skip(max(size // 8, 1))
        self._searching = self._reached_s - self._followed_s > _LONGEST_LOST_S
        return True

    def _resume(self, audio: Audio, band: Baseband, heard: np.ndarray, count: int) -> bool:
        """Follow the direct path again, if it is found in the `count` frames after the break."""
        assert self._template
        grid, after = self.grid, self.frames + _SETTLING
        expected, lag_s = self._template.at(after, grid.span), 0.0
        # While a near face moves, its echo may be louder than the direct path, and would draw the search to itself.
        if abs(self._template.at(after, count).gain(heard[_SETTLING:][:count]) / self._gain - 1) > _MOST_UNREST:
            lag_s = coarse_lag_s(heard[_SETTLING:][:count], expected.whole, grid)
            # A jump is known only modulo the period. Lost samples are more common than added ones.
            lag_s -= grid.probe.period_s * math.ceil(lag_s / grid.probe.period_s - 0.25)
        first = after - round(lag_s / grid.frame_s)
        template = self._template.at(first, count)
        moved = self._clock.later(lag_s).read(band, grid, first, count)
        gain = template.gain(moved)
        unrest = min(float(np.median(np.abs(np.diff(self._misses(moved, first, gain))))), _MOST_UNREST)
        envelope_s, gain = lag_s + template.lag_s(moved, grid), gain / self._gain
        lag_s = _jump_s(envelope_s, lag_s + lag_of_phase_s(gain, grid), grid.probe.centre_hz, audio.rate_hz, unrest)
        turns, off = 0.0, (envelope_s - lag_s) * grid.probe.centre_hz
        if count == grid.span and unrest < _CALM and abs(off) > _RESTARTED:  # the carrier has a new phase
            lag_s, turns = envelope_s, -off
        if not lag_s and count == len(heard) - _SETTLING:  # only the level or the echoes have changed
            self._carry_on(heard, count)
            return True
        clock, whole_span = replace(self._clock.later(lag_s), turns=self._clock.turns + turns), count == grid.span
        again = clock.read(band, grid, first, count)
        matching = self._differences(again, first, found := template.gain(again)) < self._tolerance
        if not (matching.mean() > 0.9 or (whole_span and abs(abs(gain) - 1) < 0.1)) or abs(gain) < _SILENT**0.5:
            return False
        self.breaks_s += (self._reached_s + grid.frame_s,) if lag_s and self.valid[-grid.epoch :].any() else ()
        self._clock, self._gain, self._lost = clock, found, False
        self._skip(max(first - self.frames, 1))
        return True

    def _carry_on(self, heard: np.ndarray, count: int) -> None:
        """Accept half of a span in which the direct path is where it was. After a gap, its start may be another's."""
        assert self._template
        self._gain = self._template.at(self.frames + _SETTLING, count).gain(heard[_SETTLING:])
        differences = self._differences(heard, self.frames, self._gain)
        foreign = differences[: count // 2] > max(self._tolerance, 2 * np.median(differences))
        if foreign.any() and not self.valid[-1]:
            self._skip(int(np.flatnonzero(foreign)[-1]) + 1)
            return
        self._tolerate(differences)
        self._emit(heard[: count // 2], True)
        self._lost = False


def _jump_s(envelope_s: float, phase_s: float, centre_hz: float, rate_hz: float, unrest: float) -> float:
    """Return the delay near `envelope_s` that agrees with the carrier's phase, as `phase_s` does.

    Most jumps are none or whole samples, so these are preferred: they are exact. A face that is near and loud disturbs
    the measurement, by about its `unrest`: how far the gain changes from frame to frame.
    """

    def miss_rad(lag_s: float) -> float:
        return 2 * math.pi * math.remainder((phase_s - lag_s) * centre_hz, 1)

    def cycles_off(lag_s: float) -> float:
        return abs(lag_s - envelope_s) * centre_hz

    if cycles_off(0) < 1.5 + 8 * unrest and abs(miss_rad(0)) < _SAME_RAD + 1.5 * unrest:
        return 0.0
    for lag_s in sorted(((round(envelope_s * rate_hz) + step) / rate_hz for step in range(-4, 5)), key=cycles_off):
        if cycles_off(lag_s) < 1 and abs(miss_rad(lag_s)) < _WHOLE_SAMPLE_RAD + unrest / 2:
            return lag_s
    return envelope_s + miss_rad(envelope_s) / (2 * math.pi * centre_hz)
