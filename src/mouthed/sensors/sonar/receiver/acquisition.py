"""Acquisition: finding the probe in a recording, the drift between the two clocks, and the direct path's delay."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from scipy import fft

from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.probe import phasor
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

MAX_DRIFT = 5e-4
FEWEST_SPANS = 3
_PRESENT = 30.0  # the direct path's power over the median delay's; noise gives about 10
_FAINTEST_BEAM = 8.0  # the same, for each beam
_FAINTEST_END = 1e-3  # the power at one end of the band against the other, each against the probe's own
_LEAST_COHERENCE, _SURE_COHERENCE = 0.5, 0.98  # between one span and the next
_MOST_STRETCHES = 4
_CLEARLY = 1.03  # how much sharper a direct path must be, to displace a likelier one
_DISTINCT_RAD = 0.3  # two estimates of the drift that differ by less over a span are the same

NO_PROBE = "the probe is not in it. Check --probe, and that it was playing through a speaker that reaches its band."


@dataclass(frozen=True)
class Clock:
    """Maps the probe's own time to the recording's."""

    start_s: float
    pace: float = 1.0
    turns: float = 0.0  # that are added to the carrier's phase

    def time_s(self, probe_s: float) -> float:
        return self.start_s + self.pace * probe_s

    def later(self, lag_s: float) -> Self:
        return replace(self, start_s=self.start_s + lag_s)

    def slower(self, share: float, from_s: float) -> Self:
        """Return a clock that agrees with this one at the probe's time `from_s`."""
        return replace(self, start_s=self.start_s - share * from_s, pace=self.pace + share)

    def read(self, band: Baseband, grid: SamplingGrid, first: int, count: int) -> np.ndarray:
        """Return frames [count, hop] of the band's first channel, on the probe's clock."""
        probe_s = np.arange(first * grid.hop, (first + count) * grid.hop) / grid.rate_hz
        samples = band.on_clock(self.start_s + self.pace * probe_s, probe_s - self.turns / band.centre_hz)
        return samples[0].reshape(count, grid.hop)


@dataclass(frozen=True)
class Template:
    """One period [frames, hop] of what the microphone hears, in which each beam's direct path arrives at its shift."""

    whole: np.ndarray
    direct: np.ndarray  # the direct paths alone, which a face that is near and loud does not disturb

    @classmethod
    def of(cls, period: np.ndarray, grid: SamplingGrid) -> Self:
        return cls(period, fft.ifft(grid.direct_path(fft.fft(period.ravel()))).reshape(period.shape))

    def at(self, first: int, count: int) -> Self:
        frames = np.arange(first, first + count) % len(self.whole)
        return type(self)(self.whole[frames], self.direct[frames])

    def gain(self, heard: np.ndarray) -> complex:
        """Return the complex gain of the direct path in as many frames as these."""
        return complex(np.vdot(self.direct, heard) / (np.vdot(self.direct, self.whole) + 1e-30))

    def lag_s(self, heard: np.ndarray, grid: SamplingGrid) -> float:
        """Return how late the direct path's envelope is in as many frames as these, if that is under a sample."""
        offsets_hz = fft.fftfreq(heard.size, 1 / grid.rate_hz)
        direct, own, given = fft.fft(np.stack([self.direct, self.whole, heard]).reshape(3, -1))
        return _peak_s(given * direct.conj(), offsets_hz) - _peak_s(own * direct.conj(), offsets_hz)


def coarse_lag_s(heard: np.ndarray, expected: np.ndarray, grid: SamplingGrid) -> float:
    """Return how late `heard` is against a span of `expected`, by cross-correlation. It may be the shorter."""
    offsets_hz = fft.fftfreq(size := expected.size, 1 / grid.rate_hz)
    products = fft.fft(heard.ravel(), size) * fft.fft(expected.ravel()).conj() * grid.taper(offsets_hz)
    lag_s = int(np.abs(fft.ifft(products)).argmax()) / grid.rate_hz
    return lag_s + _peak_s(products * phasor(lag_s * offsets_hz), offsets_hz)


def _peak_s(products: np.ndarray, offsets_hz: np.ndarray) -> float:
    """Return the delay, near zero, at which a cross-spectrum's correlation peaks, by a step of Newton's method."""
    total = products.sum() + 1e-30
    mean_hz, square_hz = products @ offsets_hz / total, products @ offsets_hz**2 / total
    limit_s = 0.5 / offsets_hz.max()
    return float(min(max(-mean_hz.imag / (2 * np.pi * max(square_hz.real - mean_hz.real**2, 1)), -limit_s), limit_s))


def lag_of_phase_s(gain: complex, grid: SamplingGrid) -> float:
    """Return the least delay that turns the carrier as `gain` does."""
    return -math.atan2(gain.imag, gain.real) / (2 * math.pi * grid.probe.centre_hz)


def holds_probe(periods: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Say which of the periods [N, L] hold the probe."""
    power = np.square(np.abs(fft.ifft(fft.fft(periods) * grid.matched)))
    return power.max(1) > _PRESENT * np.partition(power, grid.length // 2, axis=1)[:, grid.length // 2]


def acquire(band: Baseband, grid: SamplingGrid, start_s: float, spans: int) -> tuple[Clock, Template]:
    """Lock on to the probe in `spans` spans of a recording.

    A slipped sample can pass for drift, and the carrier's phase is ambiguous by whole cycles. So of all the paces that
    fit, the one is taken that gives the sharpest direct path.
    """
    heard = Clock(start_s).read(band, grid, 0, spans * grid.span)
    present = holds_probe(heard.reshape(-1, grid.length), grid).repeat(grid.frames)
    if present.sum() < FEWEST_SPANS * grid.span:
        raise NoSignalError(NO_PROBE)
    heard *= present[:, None]
    best: tuple[float, Clock, int] | None = None
    for first, count, coherence in islice(_steady_stretches(heard, grid.span), _MOST_STRETCHES):
        for clock in _paces(band, grid, Clock(start_s + first * grid.frame_s), count, coherence < _SURE_COHERENCE):
            sharpness = np.abs(grid.profiles(clock.read(band, grid, 0, grid.frames).ravel())).max()
            best = (sharpness, clock, count) if best is None or sharpness > _CLEARLY * best[0] else best
    if best is None:
        raise NoSignalError(NO_PROBE)
    return _lock(band, grid, *best[1:])


def _steady_stretches(heard: np.ndarray, span: int) -> Iterator[tuple[int, int, float]]:
    """Yield (first, count, coherence) of frames that are repeated a span later. No two are alike in their phase."""
    products, energies = np.vecdot(heard[:-span], heard[span:]), np.vecdot(heard, heard).real
    found, least = list[complex](), _LEAST_COHERENCE
    for count in span, span // 2, span // 8:
        sums, early, late = (
            np.convolve(each, np.ones(count), "valid") for each in (products, energies[:-span], energies[span:])
        )
        # Dividing by the mean of the two energies, and not by their geometric mean, counts against a fade.
        coherence = 2 * np.abs(sums) / (early + late + 0.001 * max(early.max(), late.max()) + 1e-30)
        while True:
            distinct = coherence * (np.abs(np.angle(sums[:, None] * np.conj(found))) > _DISTINCT_RAD).all(1)
            if not distinct[best := int(distinct.argmax())] > least:
                break
            yield best, count, coherence[best]
            found, least = [*found, sums[best]], max(least, 1 - 3 * (1.01 - coherence[best]))


def _paces(band: Baseband, grid: SamplingGrid, clock: Clock, count: int, unsure: bool) -> Iterator[Clock]:
    """Yield a clock at each pace at which its first `count` frames may repeat a span later."""
    span_s, earlier = grid.span * grid.frame_s, clock.read(band, grid, 0, grid.span)
    lag_s = math.remainder(coarse_lag_s(clock.read(band, grid, grid.span, count), earlier, grid), grid.probe.period_s)
    if abs(lag_s) < 2 * MAX_DRIFT * span_s:
        lag_s += lag_of_phase_s(np.vdot(earlier[:count], clock.later(lag_s).read(band, grid, grid.span, count)), grid)
        shares = [(lag_s + cycles / grid.probe.centre_hz) / span_s for cycles in ((0, -1, 1) if unsure else (0,))]
        yield from (clock.slower(share, 0) for share in shares if abs(share) < MAX_DRIFT)


def _lock(band: Baseband, grid: SamplingGrid, clock: Clock, count: int) -> tuple[Clock, Template]:
    """Shift the clock so that the direct path arrives at zero, and measure its pace again on that path alone."""
    spectrum = fft.fft(clock.read(band, grid, 0, grid.frames).ravel())
    _check_band(spectrum, grid)
    direct_s = _direct_path_s(spectrum, grid)
    clock, first = clock.later(direct_s - grid.probe.period_s), grid.frames - round(direct_s / grid.frame_s)
    template = Template.of(np.roll(clock.read(band, grid, first, grid.frames), first, 0), grid)
    gain = template.at(first, count).gain(clock.read(band, grid, first + grid.span, count))
    share = lag_of_phase_s(gain, grid) / (grid.span * grid.frame_s)
    return clock.slower(share, (first + grid.frames / 2) * grid.frame_s), template


def _check_band(spectrum: np.ndarray, grid: SamplingGrid) -> None:
    """A sweep that shares only part of the probe's band still correlates with it."""
    ends = (np.abs(grid.offsets_hz / grid.reach_hz - end) < 0.2 for end in (-0.7, 0.7))
    low, high = (np.square(np.linalg.norm(spectrum[end]) / np.linalg.norm(grid.spectrum[end])) for end in ends)
    if min(low, high) < _FAINTEST_END * max(low, high):
        cause = f"the {'top' if high < low else 'bottom'} of the probe's band is missing"
        raise NoSignalError(f"{cause}. Check --probe, or choose a band that the speaker and microphone pass.")


def _direct_path_s(spectrum: np.ndarray, grid: SamplingGrid) -> float:
    """Return the delay, within the period, at which every beam's probe first arrives."""
    power, delays_s = np.abs(grid.upsampled_ifft(spectrum * grid.matched)) ** 2, grid.delays_s
    beams = np.array([np.roll(power, -round(shift_s / delays_s[1])) for shift_s in grid.probe.shifts_s])
    score = np.exp(np.log(beams + (floor := np.partition(power, len(power) // 2)[len(power) // 2])).mean(0))
    best, reach = int(score.argmax()), min(round(0.012 / delays_s[1]), len(score) // 8)
    earlier = score[np.arange(best - reach, best + 2) % len(score)]  # an echo may be louder than the direct path
    shares = np.where(delays_s[reach::-1] > 0.001, 0.04, 0.25)  # a faint one just before is the case ringing
    first = best - reach + int(np.argmax((earlier[:-1] >= earlier[1:]) & (earlier[:-1] > shares * score[best])))
    if beams[:, first].min() < _FAINTEST_BEAM * floor:
        cause = f"it holds fewer than the probe's {len(beams)} beams, so whose echo is whose is not known"
        raise NoSignalError(f"{cause}. Give the probe that was played, with --probe.")
    return float(delays_s[first])
