"""IQ demodulation: a band of a recording as complex baseband, by polyphase decimation and sinc interpolation."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.kernels import kernel
from mouthed.sensors.sonar.probe import phasor

OVERSAMPLING = 1.36
_FILTER_STEPS = 18  # with that oversampling, enough for 70 dB
_TAPS, _PHASES = 18, 256
_KAISER = 7.0


@dataclass(frozen=True)
class Baseband:
    """Amplitudes z [channels, N] such that the recording is the real part of z exp(2 pi j centre_hz t)."""

    samples: np.ndarray
    start_s: float
    rate_hz: float
    centre_hz: float

    @classmethod
    def of(cls, audio: Audio, centre_hz: float, reach_hz: float, start_s: float, end_s: float, power: int = 1) -> Self:
        """Keep `reach_hz` on each side of the centre, of the samples raised to `power`."""
        step = max(int(audio.rate_hz / (2 * OVERSAMPLING * reach_hz)), 1)
        rate_hz, taps = audio.rate_hz / step, _polyphase(step, centre_hz / audio.rate_hz)
        first, count = math.floor(start_s * rate_hz) - _TAPS, math.ceil((end_s - start_s) * rate_hz) + 2 * _TAPS
        origin = (first - _FILTER_STEPS // 2) * step
        samples = audio.read(origin, origin + (count + _FILTER_STEPS) * step)
        if step == 1 and not centre_hz:  # there is nothing to filter out
            return cls(np.ascontiguousarray(samples.T**power, np.complex64), origin / rate_hz, rate_hz, 0)
        blocks = np.ascontiguousarray(samples.T if power == 1 else samples.T**power).reshape(-1, step)
        parts = (blocks @ taps).view(np.complex64).reshape(audio.channels, -1, _FILTER_STEPS)
        mixed = _sum_polyphase_parts(parts, count) * phasor(-centre_hz * (first + np.arange(count)) / rate_hz)
        return cls(mixed, first / rate_hz, rate_hz, centre_hz)

    @staticmethod
    def margin_s(reach_hz: float) -> float:
        """Return how far beyond a moment the filters read."""
        return (_FILTER_STEPS + _TAPS + 2) / (4 * OVERSAMPLING * reach_hz)

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """Return [channels, times], with zeros outside of what was read."""
        return _interpolate(self.samples, (times_s - self.start_s) * self.rate_hz, _sinc_table())

    def on_clock(self, times_s: np.ndarray, clock_s: np.ndarray) -> np.ndarray:
        """Resample at `times_s`, with the carrier's phase corrected to a clock that reads `clock_s` at those times."""
        return self.at(times_s) * phasor(self.centre_hz * (times_s - clock_s))


def _windowed_sinc(offsets: np.ndarray, reach: float) -> np.ndarray:
    return np.sinc(offsets) * np.i0(_KAISER * np.sqrt(np.maximum(1 - (offsets / reach) ** 2, 0))) / np.i0(_KAISER)


@cache
def _polyphase(step: int, turns_per_sample: float) -> np.ndarray:
    """Return a band-pass filter as a real matrix [step, 2 * steps], so that one product applies it."""
    offsets = np.arange(step * _FILTER_STEPS) - step * _FILTER_STEPS // 2
    gain = (2 if turns_per_sample else 1) / step
    taps = gain * _windowed_sinc(offsets / step, _FILTER_STEPS / 2) * phasor(-turns_per_sample * offsets)
    return np.ascontiguousarray(taps.reshape(_FILTER_STEPS, step).T, np.complex64).view(np.float32)


@cache
def _sinc_table() -> np.ndarray:
    offsets = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES + 1)[:, None] / _PHASES
    return _windowed_sinc(offsets, _TAPS / 2).astype(np.float32)


@kernel(fastmath=True)
def _sum_polyphase_parts(parts: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros((len(parts), count), np.complex64)
    for channel in range(len(parts)):
        for index in range(count):
            total = np.complex64(0)
            for lag in range(_FILTER_STEPS):
                total += parts[channel, index + lag, lag]
            out[channel, index] = total
    return out


@kernel(fastmath=True)
def _interpolate(samples: np.ndarray, places: np.ndarray, table: np.ndarray) -> np.ndarray:
    out = np.zeros((len(samples), len(places)), np.complex64)
    for channel in range(len(samples)):
        real, imaginary = samples[channel].real.copy(), samples[channel].imag.copy()
        for index, place in enumerate(places):
            whole = math.floor(place)
            first, phase = whole - (_TAPS // 2 - 1), int((place - whole) * _PHASES)
            if 0 <= first <= len(real) - _TAPS:
                share, x, y = np.float32((place - whole) * _PHASES - phase), np.float32(0), np.float32(0)
                below, above, xs, ys = table[phase], table[phase + 1], real[first:], imaginary[first:]
                for tap in range(_TAPS):
                    weight = below[tap] + share * (above[tap] - below[tap])
                    x += weight * xs[tap]
                    y += weight * ys[tap]
                out[channel, index] = complex(x, y)
    return out
