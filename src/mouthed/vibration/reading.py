"""Reading logs: tables from logging apps, and sound files from contact sensors."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mouthed.core import audio
from mouthed.core.errors import MouthedError, about
from mouthed.core.sensor import Hints
from mouthed.vibration.log import GRAVITY_MS2, MAX_SAMPLES, VibrationLog
from mouthed.vibration.table import read_table

UNITS_MS2 = {"m/s2": 1.0, "g": GRAVITY_MS2, "mg": GRAVITY_MS2 / 1000}


def read(path: Path, hints: Hints) -> VibrationLog:
    with about(path):
        if path.suffix.lower() in audio.SUFFIXES:
            log, units = _read_sound(path), None
        else:
            log, units = read_table(path, hints.fps)
        if units := hints.units or units or _units_of_gravity(log):
            return replace(log, samples=log.samples * _in_ms2(units))
        doubt = "it names no units and shows no gravity, so m/s2 is assumed. If that is wrong, give --units."
        return replace(log, problems=(*log.problems, doubt))


def _read_sound(path: Path) -> VibrationLog:
    sound = audio.Audio.open(path)
    if sound.channels > 3 or sound.frames > MAX_SAMPLES:
        raise MouthedError(
            f"has {sound.channels} channels of {sound.frames:,} samples. Export at most 3 of {MAX_SAMPLES:,}."
        )
    return VibrationLog(sound.read(), sound.rate_hz)


def _units_of_gravity(log: VibrationLog) -> str | None:
    """Return the units in which the steady part of the log is about one g."""
    steady = np.linalg.norm(log.samples.mean(0))
    return next((name for name, ms2 in UNITS_MS2.items() if 0.75 < steady * ms2 / GRAVITY_MS2 < 1.25), None)


def _in_ms2(units: str) -> float:
    name = units.lower().replace("^", "").replace("²", "2").replace("ms2", "m/s2")
    if name not in UNITS_MS2:
        raise MouthedError(f"--units is '{units}'. Give one of: {', '.join(UNITS_MS2)}.")
    return UNITS_MS2[name]
