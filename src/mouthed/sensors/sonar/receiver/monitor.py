"""A quick, causal look at each beam's echo in a stream, from which utterances are found as they end.

It keeps its state, so each sample is gated once. It adapts at fixed moments, so chunks make no difference.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.probe import Tones
from mouthed.sensors.sonar.receiver import tones
from mouthed.sensors.sonar.receiver.acquisition import NO_PROBE
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.bursts import BurstMask
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid
from mouthed.sensors.sonar.receiver.range_gating import changing_power, strongest_delays_s
from mouthed.sensors.sonar.receiver.stream import Receiver

STEP_S = 0.04
MEMORY_S = 4.4
_STEPS_TO_ADAPT = 25
_FORGETTING = 0.7  # of where the motion was, each time that the monitor adapts
_MOVED_S = 3e-4  # a change of delay, 5 cm of range, for which the gates are made anew
_FAR_S = 0.0045  # from this delay on, a gate also has nulls on the direct paths
_RIDGE = 1e-4
_TONE_FRAME_S = 0.01


@dataclass(frozen=True)
class Glimpse:
    """The last `MEMORY_S` of the echoes, with their clutter, and then some new steps."""

    echoes: np.ndarray  # [beams, frames] complex, 0 where not known
    times_s: np.ndarray  # [steps] the start of each new step
    frame_s: float
    span: int  # frames after which the clutter repeats
    places: np.ndarray | None = None  # [beams, span] of the last frames in the sweep, from -1 to 1; a tone has none


class Monitor(Protocol):
    @property
    def problem(self) -> str | None: ...

    def glimpses(self, until_s: float, final: bool) -> Iterator[Glimpse]: ...


def monitor_of(receiver: Receiver) -> Monitor:
    return ToneMonitor(receiver, receiver.probe) if isinstance(receiver.probe, Tones) else SweepMonitor(receiver)


class SweepMonitor:
    """Gates each beam at the range that has changed most of late."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver, self._sync, grid = receiver, receiver.synchronizer, receiver.synchronizer.grid
        self._step, beams = round(STEP_S / grid.frame_s), len(grid.probe.shifts_s)
        self._memory, self._done, self._due = round(MEMORY_S / grid.frame_s), 0, 0
        self._heard = np.zeros((self._memory + self._step, grid.hop), np.complex64)  # without the played audio
        self._echoes = np.zeros((beams, self._memory), np.complex64)
        self._places = np.zeros((beams, grid.frames), np.float32)
        self._power, self._delays_s = np.zeros(1, np.float32), np.full(beams, np.inf)
        self._gates = np.zeros((grid.frames, beams, self._step * grid.hop), np.complex64)
        self._bursts = BurstMask(grid)
        self._audio = np.zeros((_STEPS_TO_ADAPT * self._step, grid.hop), np.complex64)  # its echoes, until the next due

    @property
    def problem(self) -> str | None:
        return None if self._sync.valid[-self._sync.grid.epoch :].any() else self._sync.problem

    def glimpses(self, until_s: float, final: bool) -> Iterator[Glimpse]:
        sync, grid = self._sync, self._sync.grid
        sync.advance(self._receiver.audio, until_s, final)
        while self._done + self._step <= sync.frames and (self._done < self._due or self._adapt(final)):
            first, count = (
                self._done - sync.first,
                (min(sync.frames, self._due) - self._done) // self._step * self._step,
            )
            heard = self._bursts.masked(self._without_audio(count))
            self._heard, self._done = (
                np.concatenate([self._heard[-self._memory - self._step :], heard]),
                self._done + count,
            )
            self._echoes = np.concatenate([self._echoes[:, -self._memory :], self._gated(count)], 1)
            places = self._places.take(np.arange(self._done - grid.span, self._done) % grid.frames, 1)
            yield Glimpse(
                self._echoes, sync.times_s[first : first + count : self._step], grid.frame_s, grid.span, places
            )

    def _without_audio(self, count: int) -> np.ndarray:
        new = slice(self._done - self._sync.first, self._done - self._sync.first + count)
        return (self._sync.samples[new] - self._audio[self._done - self._due :][:count]) * self._sync.valid[new, None]

    def _gated(self, count: int) -> np.ndarray:
        """Return the echoes [beams, count] in the latest frames, each from the step that ends with it."""
        heard, hop = self._heard[1 - count - self._step :], self._heard.shape[1]
        windows = sliding_window_view(heard.ravel(), self._step * hop)[::hop]
        known = sliding_window_view(heard[:, 0] != 0, self._step).all(1)
        return (
            np.vecdot(self._gates[np.arange(self._done - count, self._done) % len(self._gates)], windows[:, None]).T
            * known
        )

    def _adapt(self, final: bool) -> bool:
        """Learn from the frames before these. Where there are none, wait for these and learn from them."""
        sync, grid, size = self._sync, self._sync.grid, len(self._audio)
        starting = np.count_nonzero(self._heard[-size:, 0]) < size // 2
        ahead = max(size, 3 * grid.span) if starting else 0
        if sync.frames < self._done + ahead and not final:
            return False
        self._due, until = self._done + size, min(self._done + ahead, sync.frames)
        if self._receiver.played and until > sync.first:
            with suppress(NoSignalError):
                until_s = sync.times_s[until - sync.first - 1]
                self._audio = self._receiver.played_echoes(until_s - MEMORY_S, until_s, self._done, size)
        heard = self._without_audio(min(size, until - self._done)) if starting else self._heard[-size - grid.span :]
        first = self._done if starting else self._done - len(heard)
        heard = heard[-first % grid.frames :]
        self._aim(heard[: len(heard) // grid.frames * grid.frames].reshape(-1, grid.length), grid)
        return True

    def _aim(self, periods: np.ndarray, grid: SamplingGrid) -> None:
        lag = grid.span // grid.frames if len(periods) > grid.span // grid.frames else 1
        changes = (periods[lag:] - periods[:-lag]) * ((periods[lag:] != 0) & (periods[:-lag] != 0))
        self._power = _FORGETTING * self._power + changing_power(changes, grid)
        delays_s = strongest_delays_s(self._power, grid)
        if np.abs(delays_s - self._delays_s).max() > _MOVED_S:
            self._delays_s, self._gates = delays_s, _gates(delays_s, self._step, grid)
            self._echoes = self._gated(self._memory)
            middles_s = np.add(grid.probe.shifts_s, delays_s) + (self._step / 2 - 1) * grid.frame_s
            self._places = (grid.sweep_hz(middles_s) / grid.reach_hz).astype(np.float32)


def _gates(delays_s: np.ndarray, step: int, grid: SamplingGrid) -> np.ndarray:
    """Return [frames, beams, samples]: a least-squares fit of the step that ends with each frame of the period.

    Every beam's echo has a level and a slope in it. The direct paths have a level too, unless somebody is near them.
    """
    shifts_s, size = np.array(grid.probe.shifts_s), step * grid.hop
    arrivals = grid.delayed(
        grid.spectrum, np.r_[shifts_s + delays_s, shifts_s[: len(shifts_s) * (delays_s.min() > _FAR_S)]]
    )
    places = (np.arange(1, grid.frames + 1)[:, None] * grid.hop + np.arange(-size, 0)) % grid.length
    window = np.hanning(size + 2)[1:-1].astype(np.float32)
    levels = arrivals.astype(np.complex64)[:, places].swapaxes(0, 1)
    shapes = np.concatenate([levels, levels[:, : len(shifts_s)] * np.linspace(-1, 1, size, dtype=np.float32)], 1)
    gram = (shapes.conj() * window) @ shapes.mT
    gram += np.float32(_RIDGE * gram[:, 0, 0].real.max()) * np.eye(gram.shape[1], dtype=np.float32)
    return np.linalg.inv(gram)[:, : len(shifts_s)].conj() @ (shapes * window)


class ToneMonitor:
    """Follows the first tone of each beam. The clocks drift, so its clutter does not keep its phase."""

    def __init__(self, receiver: Receiver, probe: Tones) -> None:
        self._receiver, self._tones_hz, self._steps = receiver, probe.frequencies_hz[: len(probe.shifts_s)], 0
        self._memory, self._channel = round(MEMORY_S / _TONE_FRAME_S), 0
        self._echoes = np.zeros((len(self._tones_hz), self._memory), np.complex64)

    @property
    def problem(self) -> str | None:
        latest = self._echoes[0, -100:]
        return None if abs(np.vdot(latest[:-4], latest[4:])) > 0.7 * np.vdot(latest, latest).real else NO_PROBE

    def glimpses(self, until_s: float, final: bool) -> Iterator[Glimpse]:
        audio, began_s = self._receiver.audio, self._receiver.start_s
        ready = int((min(until_s, audio.seconds - Baseband.margin_s(tones.REACH_HZ)) - began_s) / STEP_S)
        while (count := min(ready - self._steps, _STEPS_TO_ADAPT)) > 0:
            size, hop = round(STEP_S * tones.RATE_HZ), round(_TONE_FRAME_S * tones.RATE_HZ)
            times_s = began_s + np.arange(self._steps * size + hop - size, (self._steps + count) * size) / tones.RATE_HZ
            bands = np.stack(
                [Baseband.of(audio, hz, tones.REACH_HZ, times_s[0], times_s[-1]).at(times_s) for hz in self._tones_hz]
            )
            channels = sliding_window_view(bands, size, 2)[:, :, ::hop] @ np.hanning(size + 2)[1:-1].astype(np.float32)
            levels = np.abs(channels).sum((0, 2))  # one microphone is often mute
            self._channel = int(levels.argmax()) if levels.max() > 4 * levels[self._channel] else self._channel
            echoes = channels[:, self._channel] * (times_s[: 1 - size : hop] > 0.02)
            self._echoes, self._steps = (
                np.concatenate([self._echoes[:, -self._memory :], echoes], 1),
                self._steps + count,
            )
            yield Glimpse(self._echoes, times_s[size - hop :: size], _TONE_FRAME_S, 25)
