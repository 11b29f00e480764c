"""Synchronisation: estimating the probe's start, the clock drift and any dropped buffers, and resampling to match."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import fft

from mouthed.core.audio import Audio
from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.probe import phasor
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

MIN_PERIODS = 3
_PRESENT = 30.0  # the direct path's power over the median delay's; noise gives about 10
_FAINTEST_BEAM = 8.0  # its direct path's power over the median delay's
_PIECE = 32  # samples in a coarse spectrum
_FAINTEST_END = 3e-4  # one end of the band against the other
_GUARD_SAMPLES = 16  # on each side of a break, where the filters ring

NO_PROBE = "the probe is not in it. Check --probe, and record without noise suppression, which removes ultrasound."


@dataclass(frozen=True)
class Aligned:
    """A stretch of a recording in whole periods of the probe. The direct path of a beam arrives at its shift."""

    samples: np.ndarray  # [periods, L] complex, 0 where not valid
    valid: np.ndarray  # [periods, L]
    times_s: np.ndarray  # [periods * L] in the recording
    rate_hz: float
    drift_ppm: float  # how much faster the emitter's clock runs
    breaks_s: tuple[float, ...]  # where samples were dropped or added


def align(audio: Audio, grid: SamplingGrid, start_s: float, end_s: float) -> Aligned:
    period_s = grid.probe.period_s
    periods = int((end_s - start_s) / period_s / 1.0005)
    if periods < MIN_PERIODS:
        raise NoSignalError(f"is shorter than {MIN_PERIODS + 1} periods of the probe. Record for longer.")
    band = Baseband.of(audio, grid.probe.centre_hz, grid.reach_hz, start_s, end_s)
    clock_s = np.arange(periods * grid.length) / grid.rate_hz
    channels = band.at(start_s + clock_s).reshape(-1, periods, grid.length)
    channel = int(np.abs(channels[:, :: max(periods // 4, 1)]).sum((1, 2)).argmax())  # one microphone is often mute
    band = Baseband(band.samples[channel, None], band.start_s, band.rate_hz, band.centre_hz)
    spectra = fft.fft(channels[channel]) * grid.in_band
    present = _periods_with_probe(spectra, grid)
    _check_band(channels[channel].ravel(), grid)
    pace = 1 + _lag_per_period_s(spectra, grid) / period_s

    heard = band.on_clock(start_s + pace * clock_s, clock_s).reshape(periods, grid.length)
    spectra = fft.fft(heard) * grid.in_band
    usual = spectra[_steadiest(spectra, present)]
    direct_s = _direct_path_s(usual, grid)
    lags_s, breaks = _unbroken_runs(heard, spectra, usual, direct_s, present, grid)
    edges = [0, *breaks, (end_s - start_s) / pace * grid.rate_hz]
    places, valid = _sample_positions(edges, (lags_s + direct_s) * grid.rate_hz, grid.length)
    valid &= present[(places // grid.length).astype(int).clip(0, periods - 1)]
    times_s = start_s + pace * places / grid.rate_hz
    samples = band.on_clock(times_s, np.arange(len(places)) / grid.rate_hz)[0] * valid
    breaks_s = tuple(start_s + pace * at / grid.rate_hz for at in breaks)
    shape = -1, grid.length
    return Aligned(samples.reshape(shape), valid.reshape(shape), times_s, grid.rate_hz, 1e6 * (1 / pace - 1), breaks_s)


def _periods_with_probe(spectra: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Say which periods hold the probe."""
    power = np.abs(fft.ifft(spectra * grid.matched)) ** 2
    present = power.max(1) > _PRESENT * np.partition(power, grid.length // 2, axis=1)[:, grid.length // 2]
    if present.sum() < MIN_PERIODS:
        raise NoSignalError(NO_PROBE)
    return present


def _check_band(samples: np.ndarray, grid: SamplingGrid) -> None:
    """A sweep that shares only part of the probe's band still correlates with it."""
    pieces = samples[: len(samples) // _PIECE * _PIECE].reshape(-1, _PIECE) * np.hanning(_PIECE).astype(np.float32)
    power, places = np.square(np.abs(fft.fft(pieces))).sum(0), fft.fftfreq(_PIECE, 1 / grid.rate_hz) / grid.reach_hz
    low, high = (power[np.abs(places - end) < 0.2].sum() for end in (-0.7, 0.7))
    if min(low, high) < _FAINTEST_END * max(low, high):
        cause = f"the {'top' if high < low else 'bottom'} of the probe's band is missing"
        raise NoSignalError(f"{cause}. Check --probe, or choose a band that the speaker and microphone pass.")


def _period_correlation(spectra: np.ndarray) -> np.ndarray:
    """Return the complex correlation of each period with the one before."""
    sizes = np.linalg.norm(spectra, axis=1)
    return np.vecdot(spectra[:-1], spectra[1:]) / (sizes[:-1] * sizes[1:] + 1e-20)


def _steadiest(spectra: np.ndarray, present: np.ndarray) -> int:
    correlation = np.abs(_period_correlation(spectra)) * present[1:] * present[:-1]
    return int(np.minimum(correlation[:-1], correlation[1:]).argmax()) + 1


def _lag_per_period_s(spectra: np.ndarray, grid: SamplingGrid) -> float:
    correlation = _period_correlation(spectra)
    steady = np.flatnonzero(np.abs(correlation) > 0.8 * np.abs(correlation).max())
    if np.abs(correlation).max() < 0.5:
        return 0.0
    lag_s = _common_lag_s(*_lags(spectra[steady + 1] * spectra[steady].conj(), grid), grid)
    return lag_s if abs(lag_s) < 5e-4 * grid.probe.period_s else 0.0


def _lags(products: np.ndarray, grid: SamplingGrid, roughly: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the delays of cross-spectra [N, L] by their envelopes, and by the carrier's phase in turns.

    The nearest whole sample is taken from the cross-spectra `roughly`, if there are any.
    """
    coarse = np.abs(fft.ifft(products if roughly is None else roughly)).argmax(1)
    lags_s = ((coarse + grid.length // 2) % grid.length - grid.length // 2) / grid.rate_hz
    powers = (grid.offsets_hz[:, None] ** np.arange(3)).astype(np.complex64)
    for _ in range(2):  # Newton's method, toward the peak of the correlation
        total, first, second = ((products * phasor(lags_s[:, None] * grid.offsets_hz)) @ powers).T
        mean_hz, square_hz = first / (total + 1e-30), second / (total + 1e-30)
        step_s = -mean_hz.imag / (2 * np.pi * np.maximum(square_hz.real - mean_hz.real**2, 1))
        lags_s = lags_s + step_s.clip(-0.5 / grid.rate_hz, 0.5 / grid.rate_hz)
    return lags_s, -np.angle(total) / (2 * np.pi)


def _common_lag_s(lags_s: np.ndarray, turns: np.ndarray, grid: SamplingGrid) -> float:
    """Combine delays: the carrier's phase is precise but ambiguous by whole cycles, which the envelope resolves."""
    middle = np.angle(phasor(turns).sum()) / (2 * np.pi)
    phase = middle + np.median(_wrapped(turns - middle))
    return float(phase + np.rint(np.median(lags_s) * grid.probe.centre_hz - phase)) / grid.probe.centre_hz


def _wrapped(turns: np.ndarray) -> np.ndarray:
    return turns - np.rint(turns)


def _slipped(lags_s: np.ndarray, turns: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Say whether each period is out of step with the one before."""
    apart_s = _wrapped(np.diff(lags_s) / grid.probe.period_s) * grid.probe.period_s
    return (np.abs(apart_s) * grid.reach_hz > 0.06) | (np.abs(_wrapped(np.diff(turns))) > 0.06)


def _unbroken_runs(
    heard: np.ndarray, spectra: np.ndarray, usual: np.ndarray, direct_s: float, present: np.ndarray, grid: SamplingGrid
) -> tuple[np.ndarray, list[int]]:
    """Return the delay of each unbroken run against the usual period, and the sample at which each next one starts."""
    period_s, periods = grid.probe.period_s, np.flatnonzero(present)
    whole = spectra[periods] * usual.conj()
    lags_s, turns = _lags(spectra[periods] * grid.direct_path(usual, direct_s).conj(), grid, roughly=whole)
    # Only a dropped buffer shifts both the direct path and the whole period. A near face or a glitch shifts one.
    slipped = _slipped(lags_s, turns, grid) & _slipped(*_lags(whole, grid), grid)
    runs = np.split(np.arange(len(periods)), np.flatnonzero(slipped) + 1)
    if 2 * sum(len(run) == 1 for run in runs) < len(periods):  # a lone period then holds a break, and is no run
        runs = [run for run in runs if len(run) > 1]
    run_lags_s = np.array([_common_lag_s(lags_s[run], turns[run], grid) for run in runs])
    expected, breaks = grid.delayed(usual, run_lags_s), [0]
    for index, (before, after) in enumerate(pairwise(runs)):
        first, disputed = periods[before[-1]], heard[periods[before[-1]] : periods[after[0]] + 1]
        costs = np.abs(disputed - expected[index]) ** 2 - np.abs(disputed - expected[index + 1]) ** 2
        breaks.append(max(first * grid.length + int(costs.cumsum().argmin()), breaks[-1]))
    # A jump is known only modulo the period. Assume lost samples, which are more common than added ones.
    lost = np.r_[0, np.ceil(np.diff(run_lags_s) / period_s - 0.25).cumsum()]
    carried = _wrapped(lost * period_s * grid.probe.centre_hz) / grid.probe.centre_hz
    return run_lags_s - lost * period_s + carried, breaks[1:]


def _direct_path_s(spectrum: np.ndarray, grid: SamplingGrid) -> float:
    """Return the delay at which every beam's probe first arrives."""
    power, delays_s = np.abs(grid.upsampled_ifft(spectrum * grid.matched)) ** 2, grid.delays_s
    beams = np.array([np.roll(power, -round(shift_s / delays_s[1])) for shift_s in grid.probe.shifts_s])
    score = np.exp(np.log(beams + (floor := np.median(power))).mean(0))
    best, reach = int(score.argmax()), min(round(0.012 / delays_s[1]), len(score) // 8)
    earlier = score[np.arange(best - reach, best + 2) % len(score)]  # an echo may be louder than the direct path
    shares = np.where(delays_s[reach::-1] > 0.001, 0.04, 0.25)  # a faint one just before is the case ringing
    first = best - reach + int(np.argmax((earlier[:-1] >= earlier[1:]) & (earlier[:-1] > shares * score[best])))
    if beams[:, first].min() < _FAINTEST_BEAM * floor:
        cause = f"it holds fewer than the probe's {len(beams)} beams, so whose echo is whose is not known"
        raise NoSignalError(f"{cause}. Give the probe that was played, with --probe.")
    return delays_s[first]


def _sample_positions(edges: list[float], lags: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where in the recording each sample of the probe's clock lies, and whether it was recorded."""
    lags = lags + length * math.floor((edges[0] - lags[0]) / length)
    clock = np.arange(length * math.ceil((edges[-1] - lags[-1]) / length))
    places, valid = clock + lags[0], np.zeros(len(clock), bool)
    for (first, last), lag in zip(pairwise(edges), lags, strict=True):
        start = max(math.ceil(first - lag), 0) if first else 0
        places[start:] = clock[start:] + lag
        valid[start:] = (places[start:] > first + _GUARD_SAMPLES) & (places[start:] < last - _GUARD_SAMPLES)
    return places, valid
