"""Probes, the signals that a sonar plays: FMCW chirps, continuous-wave (CW) tones, or any periodic waveform.

Each is a complex carrier around a centre frequency, with a copy for every beam.
"""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text, write_text

SOUND_M_S = 343.0
MAX_BEAMS = 8
MAX_TONES = 16
PERIOD_RANGE_S = (0.005, 1.0)
BAND_RANGE_HZ = (1000, 96_000)
_WIDTH_RANGE_HZ = (200, 20_000)
_TONE_SPACING_HZ = 400
_SHIFT_SPACING_S = 0.002


@dataclass(frozen=True)
class Sweep:
    """An FMCW chirp, with continuous phase between periods. A triangle rises, then falls, within one period."""

    shape: str = "triangle"
    low_hz: float = 20_000
    high_hz: float = 22_000
    period_s: float = 0.25
    shifts_s: tuple[float, ...] = (0.0,)  # beam i is delayed by shifts_s[i]

    def __post_init__(self) -> None:
        if self.shape not in ("triangle", "sawtooth"):
            raise MouthedError(f"there is no shape '{self.shape}'. Choose triangle, sawtooth, tone or file.")
        _check_periodic(self)

    @property
    def centre_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    def carrier(self, times_s: np.ndarray, beam: int = 0) -> np.ndarray:
        """Return the complex amplitude that, times exp(2 pi j centre_hz t), is what a beam plays."""
        along = (times_s - self.shifts_s[beam]) / self.period_s % 1
        middle = along - 0.5
        turns = middle * (0.5 - np.abs(middle)) if self.shape == "triangle" else along * (along - 1) / 2
        return phasor((self.high_hz - self.low_hz) * self.period_s * turns)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"shifts_s": list(self.shifts_s)}


@dataclass(frozen=True)
class Tones:
    """Continuous-wave tones. A delay cannot tell their beams apart, so the frequencies are dealt out among them."""

    frequencies_hz: tuple[float, ...] = (20_000,)
    shifts_s: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        _check_count("frequencies_hz", self.frequencies_hz, MAX_TONES)
        _check_count("shifts_s", self.shifts_s, MAX_BEAMS)
        for frequency_hz in self.frequencies_hz:
            _check_range("a frequency", frequency_hz, BAND_RANGE_HZ)
        if (np.diff(sorted(self.frequencies_hz)) < _TONE_SPACING_HZ).any():
            raise MouthedError(f"two tones' echoes would overlap. Keep them {_TONE_SPACING_HZ} Hz apart.")
        if len(self.frequencies_hz) < len(self.shifts_s):
            raise MouthedError("a delay does not change a tone. Give each beam a frequency of its own.")

    @property
    def low_hz(self) -> float:
        return min(self.frequencies_hz)

    @property
    def high_hz(self) -> float:
        return max(self.frequencies_hz)

    @property
    def centre_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    def of_beam(self, beam: int) -> tuple[float, ...]:
        return self.frequencies_hz[beam :: len(self.shifts_s)]

    def carrier(self, times_s: np.ndarray, beam: int = 0) -> np.ndarray:
        return np.mean(
            [phasor((hz - self.centre_hz) * (times_s - self.shifts_s[beam])) for hz in self.of_beam(beam)], 0
        )

    def to_json(self) -> dict[str, Any]:
        return {"shape": "tone", "frequencies_hz": list(self.frequencies_hz), "shifts_s": list(self.shifts_s)}


@dataclass(frozen=True)
class Waveform:
    """One whole period of any signal, played over and over."""

    samples: tuple[float, ...]
    rate_hz: float
    shifts_s: tuple[float, ...] = (0.0,)

    def __post_init__(self) -> None:
        _check_range("period_s", self.period_s, PERIOD_RANGE_S)
        _check_periodic(self)

    @property
    def period_s(self) -> float:
        return len(self.samples) / self.rate_hz

    @property
    def low_hz(self) -> float:
        return self._band[0] / self.period_s

    @property
    def high_hz(self) -> float:
        return self._band[1] / self.period_s

    @property
    def centre_hz(self) -> float:
        return sum(self._band) // 2 / self.period_s

    def carrier(self, times_s: np.ndarray, beam: int = 0) -> np.ndarray:
        along, table = (times_s - self.shifts_s[beam]) / self.period_s, self._table
        return np.interp(along, np.arange(len(table)) / len(table), table, period=1).astype(np.complex64)

    def to_json(self) -> dict[str, Any]:
        return {
            "shape": "file",
            "samples": list(self.samples),
            "rate_hz": self.rate_hz,
            "shifts_s": list(self.shifts_s),
        }

    @cached_property
    def _band(self) -> tuple[int, int]:
        """The harmonics between which 99% of the energy lies."""
        so_far = np.cumsum(np.abs(np.fft.rfft(self.samples)) ** 2)
        first, last = np.searchsorted(so_far, np.array([0.005, 0.995]) * so_far[-1]).tolist()
        return first, last

    @cached_property
    def _table(self) -> np.ndarray:
        """One period of the carrier, finely enough for straight lines between its samples."""
        harmonics = np.arange(self._band[0], self._band[1] + 1)
        spectrum = np.zeros(64 * len(harmonics), complex)
        spectrum[harmonics - sum(self._band) // 2] = np.fft.rfft(self.samples)[harmonics]
        table = np.fft.ifft(spectrum)
        return table / np.abs(table).max()

    @classmethod
    def read(cls, path: Path, shifts_s: tuple[float, ...]) -> Self:
        audio = Audio.open(path)
        with about(path):
            _check_range("its length in seconds, one period,", audio.seconds, PERIOD_RANGE_S)
            return cls(tuple(audio.read()[:, 0].astype(float).round(6).tolist()), audio.rate_hz, shifts_s)


Periodic = Sweep | Waveform
Probe = Sweep | Tones | Waveform


def phasor(turns: np.ndarray) -> np.ndarray:
    """Return exp(2 pi j turns) in single precision. Whole turns are dropped first, to keep it accurate."""
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    out = np.empty(angles.shape, np.complex64)
    out.real, out.imag = np.cos(angles), np.sin(angles)
    return out


def carriers(probe: Probe, times_s: np.ndarray) -> np.ndarray:
    """Return every beam's carrier [beams, times]."""
    return np.stack([probe.carrier(times_s, beam) for beam in range(len(probe.shifts_s))])


def read_probe(path: Path | str) -> Probe:
    text = read_text(path := Path(path))
    with about(path), parsing("probe", "Write one with `mouthed sonar probe`."):
        return probe_from_json(json.loads(text), path.parent)


def waveform_file(path: Path) -> Path | None:
    """Return the WAV that a probe's JSON names, if it names one."""
    with about(path), parsing("probe", "Write one with `mouthed sonar probe`."):
        content = json.loads(read_text(path))
        return _named_file(content, path.parent) if "path" in content else None


def _named_file(content: dict[str, Any], folder: Path) -> Path:
    return folder / content["path"].replace("\\", "/")


def write_probe(path: Path, probe: Probe) -> None:
    write_text(path, json.dumps(probe.to_json()) + "\n")


def default_probe(beams: int) -> Sweep:
    """Return M²Silent's probe: a triangle from 20 to 22 kHz, with beams 0.02 s apart."""
    return Sweep(shifts_s=tuple(round(0.02 * beam, 2) for beam in range(beams)))


def probe_from_json(content: dict[str, Any], folder: Path = Path()) -> Probe:
    shape, shifts_s = str(content["shape"]).strip().lower(), tuple(map(float, content.get("shifts_s", [0])))
    if shape == "tone":
        return Tones(tuple(map(float, content["frequencies_hz"])), shifts_s)
    if shape == "file" and "samples" in content:
        return Waveform(tuple(content["samples"]), float(content["rate_hz"]), shifts_s)
    if shape == "file":
        return Waveform.read(_named_file(content, folder), shifts_s)
    return Sweep(shape, float(content["low_hz"]), float(content["high_hz"]), float(content["period_s"]), shifts_s)


def _check_periodic(probe: Periodic) -> None:
    _check_range("low_hz", probe.low_hz, BAND_RANGE_HZ)
    _check_range("high_hz", probe.high_hz, BAND_RANGE_HZ)
    _check_range("high_hz less low_hz", probe.high_hz - probe.low_hz, _WIDTH_RANGE_HZ)
    _check_range("period_s", probe.period_s, PERIOD_RANGE_S)
    _check_count("shifts_s", probe.shifts_s, MAX_BEAMS)
    gaps_s = beam_gaps_s(probe)
    if gaps_s.min() < _SHIFT_SPACING_S:
        raise MouthedError(f"two beams' echoes would overlap. Keep shifts_s {_SHIFT_SPACING_S} s or more apart.")
    gaps_s = gaps_s[np.argsort(np.mod(probe.shifts_s, probe.period_s))]
    if any(np.allclose(gaps_s, np.roll(gaps_s, turn), atol=_SHIFT_SPACING_S / 4) for turn in range(1, len(gaps_s))):
        raise MouthedError("its shifts repeat within the period, so any beam could be the first. Make one gap longer.")


def beam_gaps_s(probe: Periodic) -> np.ndarray:
    """Return the time from each beam to the next, within which its echoes must return."""
    shifts_s = np.array(probe.shifts_s)
    return ((shifts_s - shifts_s[:, None]) % probe.period_s + probe.period_s * np.eye(len(shifts_s))).min(1)


def _check_range(name: str, value: float, limits: tuple[float, float]) -> None:
    if not limits[0] <= value <= limits[1]:
        raise MouthedError(f"{name} is {value:g}. Give {limits[0]:g} to {limits[1]:g}.")


def _check_count(name: str, values: tuple[float, ...], most: int) -> None:
    if not 1 <= len(values) <= most or not all(map(math.isfinite, values)):
        raise MouthedError(f"{name} has {len(values)} values. Give 1 to {most} numbers.")


LAPTOP_PROBE = Sweep("triangle", 18_000, 20_000)
"""One beam, below the 20 kHz at which ordinary speakers and microphones stop."""
