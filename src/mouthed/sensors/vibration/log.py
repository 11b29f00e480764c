"""An accelerometer log: uniformly sampled acceleration."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.sensors.vibration.timestamps import even_clock

GRAVITY_MS2 = 9.80665
MAX_SAMPLES = 30_000_000
_MAX_MS2 = 1e12  # far past any sensor, and small enough to square


@dataclass(frozen=True, eq=False)
class VibrationLog:
    """Acceleration [samples, axes] in m/s², on one to three axes, with or without gravity."""

    sensor: ClassVar[str] = "vibration"

    samples: np.ndarray
    rate_hz: float
    simulated: bool = False
    problems: tuple[str, ...] = ()  # what reading had to mend or assume
    lost: np.ndarray = field(default_factory=lambda: np.zeros(0, int), repr=False)  # which samples were filled in

    def __post_init__(self) -> None:
        object.__setattr__(self, "samples", _axes(self.samples))
        if not 0 < self.rate_hz < np.inf:
            raise MouthedError(f"has a rate of {self.rate_hz} Hz. Give a number above 0.")

    @classmethod
    def from_times(cls, times_s: np.ndarray, samples: np.ndarray) -> Self:
        """Take samples with their timestamps [samples], which may jitter, repeat or have gaps."""
        samples, times_s = _axes(samples), np.asarray(times_s, float)
        if times_s.shape != (len(samples),) or not np.isfinite(times_s).all():
            raise MouthedError(f"has {len(samples)} samples and {np.isfinite(times_s).sum()} times. Give one for each.")
        ticks, rate_hz = even_clock(times_s)
        return cls.with_gaps(ticks, samples, rate_hz)

    @classmethod
    def with_gaps(cls, ticks: np.ndarray, samples: np.ndarray, rate_hz: float) -> Self:
        """Take samples with their rising numbers [samples], such as a sensor's own counter. Gaps are interpolated."""
        samples, ticks = _axes(samples), np.asarray(ticks, int) - ticks[0]
        if ticks.shape != (len(samples),) or (np.diff(ticks) < 1).any():
            raise MouthedError("its samples' numbers do not rise. Give one for each, and unwrap a counter that wraps.")
        if ticks[-1] + 1 == len(ticks):
            return cls(samples, rate_hz)
        if ticks[-1] + 1 > 2 * len(ticks):
            raise MouthedError("has lost more samples in gaps than it holds. Split it there, or record it again.")
        every = np.arange(ticks[-1] + 1)
        filled = np.stack([np.interp(every, ticks, axis) for axis in samples.T], 1)
        return cls(filled, rate_hz, lost=np.delete(every, ticks))

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate_hz

    def cut(self, start_s: float, end_s: float | None) -> Self:
        first = round(start_s * self.rate_hz)
        part = self.samples[first : None if end_s is None else round(end_s * self.rate_hz)]
        if not len(part):
            raise MouthedError(f"lasts {self.seconds:.2f} s, so it has no part from {start_s:g} s. Fix start_s.")
        return replace(
            self, samples=part, lost=self.lost[(self.lost >= first) & (self.lost < first + len(part))] - first
        )


def _axes(samples: np.ndarray) -> np.ndarray:
    samples = np.asarray(samples)
    axes = samples[:, None] if samples.ndim == 1 else samples
    if axes.ndim != 2 or axes.dtype.kind not in "iuf" or not 1 <= axes.shape[1] <= 3:
        raise MouthedError(f"samples are {samples.dtype} {list(samples.shape)}. Give numbers [samples, 1 to 3 axes].")
    if not 1 <= len(axes) <= MAX_SAMPLES:
        raise MouthedError(f"holds {len(axes)} samples. Give between 1 and {MAX_SAMPLES:,}.")
    axes = np.asarray(axes, float)
    if not np.abs(axes).max() < _MAX_MS2:
        raise MouthedError("holds samples that are NaN or beyond any sensor's range. Export it again.")
    return axes
