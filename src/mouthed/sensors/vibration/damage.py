"""What devices do to a log: samples repeated by polling, packets lost, and clipping at the sensor's range."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mouthed.sensors.vibration.log import VibrationLog

_NEAR_STEP, _CLEAR_STEP = (
    1.5,
    6,
)  # in the sensor's smallest steps. After a clear one, a run of equal samples is no chance.
_POLLED_SHARE = 0.03
_MIN_HELD = 3
_MIN_CLIPPED = 8


def mended(log: VibrationLog) -> VibrationLog:
    """Drop samples that polling repeated. Mark as lost those that a logger filled with zeros or with the last value."""
    if log.samples.shape[1] < 3:  # on fewer axes, equal samples are common
        return log
    return _without_repeats(_without_zeros(log))


def _without_zeros(log: VibrationLog) -> VibrationLog:
    x, y, z = log.samples.T
    zero = (x == 0) & (y == 0) & (z == 0)
    if not 0 < np.count_nonzero(zero) < len(zero) / 2:
        return log
    kept = log.samples[~zero]
    if np.linalg.norm(kept.mean(0)) < np.linalg.norm(kept.std(0)):  # without gravity, a sample may be zero
        return log
    filled = VibrationLog.with_gaps(np.flatnonzero(~zero), kept, log.rate_hz)
    lost = np.union1d(filled.lost, log.lost - zero.argmin())
    return replace(log, samples=filled.samples, lost=lost[(lost >= 0) & (lost < len(filled.samples))])


def _without_repeats(log: VibrationLog) -> VibrationLog:
    x, y, z = (log.samples[1:] != log.samples[:-1]).T
    if np.count_nonzero(changed := x | y | z) in (0, len(changed)):
        return log
    starts = np.r_[0, 1 + np.flatnonzero(changed)]
    lengths, into = np.diff(np.r_[starts, len(log.samples)]), np.abs(np.diff(log.samples[starts].T))
    steps = np.r_[0, into.sum(0) / into[into > 0].min()]
    clear = (steps > _CLEAR_STEP) & np.r_[False, into.all(0)]
    # On a coarse sensor samples are equal by chance, but then they are nearly equal more often still.
    equal, nearly = lengths[clear] - 1, (lengths[:-1] == 1)[clear[:-1]] & (steps[1:][clear[:-1]] < _NEAR_STEP)
    if clear.sum() < 1 / _POLLED_SHARE or equal.sum() < 2 * nearly.sum() + _MIN_HELD:
        return log
    polls = int(np.quantile(lengths[clear], 1 - _POLLED_SHARE))  # the most that return one sample
    counts = -(-lengths // polls)
    kept = np.repeat(starts, counts)
    held = np.repeat(clear & (counts >= _MIN_HELD), counts) & np.r_[False, np.diff(kept) == 0]
    moved = np.minimum(np.searchsorted(kept, log.lost), len(kept) - 1) if polls > 1 else log.lost
    rate_hz = float(f"{log.rate_hz * len(kept) / len(log.samples):.5g}") if polls > 1 else log.rate_hz
    polled = f"its samples repeat: it was polled at {log.rate_hz:.0f} Hz, and the sensor gave {rate_hz:.0f} Hz."
    return replace(
        log,
        samples=log.samples[kept],
        rate_hz=rate_hz,
        problems=(*log.problems, polled) if polls > 1 else log.problems,
        lost=np.union1d(moved, np.flatnonzero(held)),
    )


@dataclass(frozen=True)
class Damage:
    """The samples of a log that do not hold what the sensor felt."""

    samples: np.ndarray  # their indices
    causes: list[str]  # each with its remedy

    @classmethod
    def of(cls, log: VibrationLog) -> Self | None:
        found = [*_clipping(log), *_losses(log)]
        return cls(np.concatenate([at for at, _ in found]), [cause for _, cause in found]) if found else None


def _losses(log: VibrationLog) -> list[tuple[np.ndarray, str]]:
    if not len(log.lost):
        return []
    longest = np.diff(np.flatnonzero(np.r_[True, np.diff(log.lost) > 1, True])).max()
    gaps = f"{len(log.lost)} samples are missing, in gaps of up to {1000 * longest / log.rate_hz:.0f} ms"
    return [(log.lost, f"{gaps}, as when packets are lost. Check the link to the sensor.")]


def _clipping(log: VibrationLog) -> list[tuple[np.ndarray, str]]:
    """A clipped axis sits at its limit far more often than at the next value inside it."""
    found = []
    for name, axis in zip("xyz", np.array(log.samples.T, order="C"), strict=False):
        for limit in (axis.min(), axis.max()):
            if _MIN_CLIPPED <= np.count_nonzero(at := axis == limit) < len(axis):
                inside = np.abs(axis[~at] - limit)
                if at.sum() > 4 * np.count_nonzero(inside == inside.min()) and inside.max() > 4 * inside.min():
                    cause = f"axis {name} is clipped at {limit:.3g} m/s2. Widen the sensor's range."
                    found.append((np.flatnonzero(at), cause))
    return found
