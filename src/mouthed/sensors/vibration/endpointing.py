"""Endpointing: cutting a stream of samples into spoken commands, by the energy of the voice band."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfilt, sosfilt_zi

from mouthed.core.errors import MouthedError
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.utterance import HOP_S, refuse_slow

_VOICE_FROM_HZ = 130
_ABOVE_FLOOR = 8  # in energy
# In hops:
_FLOOR, _ONSET, _BEFORE, _PAUSE, _LONGEST = 150, 4, 25, 35, 750


@dataclass(frozen=True)
class Command:
    rows: np.ndarray  # [N, axes + 1] the samples, and their times or NaN
    rate_hz: float
    start_s: float

    def log(self) -> VibrationLog:
        samples, times_s = self.rows[:, :-1], self.rows[:, -1]
        timed = np.isfinite(times_s).all()
        return VibrationLog.from_times(times_s, samples) if timed else VibrationLog(samples, self.rate_hz)


class Endpointer:
    """A command starts after 80 ms of sound, and ends after 0.7 s without such a run. Chunk sizes do not matter."""

    def __init__(self, rate_hz: float) -> None:
        refuse_slow(rate_hz)
        self._rate_hz, self._size = rate_hz, round(HOP_S * rate_hz)
        self._filter = butter(6, _VOICE_FROM_HZ, "highpass", fs=rate_hz, output="sos")
        self._state = self._rest = np.zeros(0)  # of the filter, and the rows after the last whole hop
        self._hops, self._energies = deque[np.ndarray](), deque[float](maxlen=_FLOOR)
        self._count = self._loud = 0  # hops so far, and in the present run of sound
        self._quiet: int | None = None  # hops since the last run, within a command

    @property
    def seconds(self) -> float:
        return (self._count * self._size + len(self._rest)) / self._rate_hz

    def push(self, samples: np.ndarray, times_s: np.ndarray | None = None) -> list[Command]:
        if not len(samples):
            return []
        rows = self._rows(samples, times_s)
        whole = len(rows) // self._size * self._size
        rows, self._rest = rows[:whole], rows[whole:]
        if not whole:
            return []
        voice, self._state = sosfilt(self._filter, rows[:, :-1], axis=0, zi=self._state)
        energies = (voice**2).reshape(whole // self._size, -1).mean(1).tolist()
        return [one for hop in zip(np.split(rows, len(energies)), energies, strict=True) for one in self._step(*hop)]

    def flush(self) -> list[Command]:
        if self._quiet is None:
            return []
        start_s = (self._count - len(self._hops)) * self._size / self._rate_hz
        command = Command(np.concatenate(self._hops), self._rate_hz, start_s)
        self._hops, self._quiet = deque(list(self._hops)[len(self._hops) - min(self._quiet, _BEFORE) :]), None
        return [command]

    def _rows(self, samples: np.ndarray, times_s: np.ndarray | None) -> np.ndarray:
        axes = VibrationLog(samples, self._rate_hz).samples
        if not self._state.size:
            self._state, self._rest = sosfilt_zi(self._filter)[..., None] * axes[0], np.zeros((0, axes.shape[1] + 1))
        times_s = np.full(len(axes), np.nan) if times_s is None else times_s
        if axes.shape[1] + 1 != np.size(self._rest, 1) or np.shape(times_s) != (len(axes),):
            raise MouthedError(f"a chunk has the shape {axes.shape}. Keep to the same axes, with a time a row.")
        return np.r_[self._rest, np.c_[axes, times_s]]

    def _step(self, hop: np.ndarray, energy: float) -> list[Command]:
        self._hops.append(hop)
        self._energies.append(energy)
        self._count += 1
        floor = sorted(self._energies)[len(self._energies) // 10]
        self._loud = self._loud + 1 if energy > _ABOVE_FLOOR * floor else 0
        if self._loud >= _ONSET:
            self._quiet = 0
        elif self._quiet is not None:
            self._quiet += 1
        elif len(self._hops) > _BEFORE:
            self._hops.popleft()
        return self.flush() if self._quiet == _PAUSE or len(self._hops) >= _LONGEST else []
