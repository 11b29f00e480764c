"""The table of sensors. Each is imported when it is first needed."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import cast

from mouthed.core import audio
from mouthed.core.errors import MouthedError, about
from mouthed.sensors.base import Hints, LipSensor, Sensor

_MODULES = {
    "depth": "mouthed.sensors.depth.sensor",
    "sonar": "mouthed.sensors.sonar.sensor",
    "vibration": "mouthed.sensors.vibration.sensor",
}
LIP_SENSORS = ("depth", "sonar")  # those that tell what is said
_TABLES = (".csv", ".tsv", ".txt")
_LOWEST_SONAR_RATE_HZ = 32_000


def sensor_named(name: str) -> Sensor:
    if name not in _MODULES:
        raise MouthedError(f"there is no sensor named '{name}'. This version has: {', '.join(_MODULES)}.")
    return import_module(_MODULES[name]).SENSOR


def lip_sensor(name: str) -> LipSensor:
    sensor = sensor_named(name)
    if name not in LIP_SENSORS:
        raise MouthedError(f"{name} tells who speaks, and not what they say. Use `mouthed auth`.")
    return cast(LipSensor, sensor)


def hints_for(path: Path, hints: Hints) -> Hints:
    """Unless the user names a probe, a sound file's is the one that lies beside it."""
    beside = path.parent / "probe.json"
    found = not hints.probe and path.suffix.lower() in audio.SUFFIXES and beside.is_file()
    return replace(hints, probe=beside) if found else hints


def is_log(path: Path) -> bool:
    """Say whether a table is an accelerometer's log, as against a manifest."""
    return path.suffix.lower() in _TABLES and path.is_file() and sensor_named("vibration").claims(path)


def sensor_for(path: Path, hints: Hints) -> Sensor:
    """Return the sensor that made a recording, which must be the one that `hints` names, if any."""
    with about(path):
        path.stat()
        if path.suffix.lower() in audio.SUFFIXES:
            name = hints.sensor if hints.sensor in ("sonar", "vibration") else _of_sound(path)
        else:
            name = "vibration" if path.suffix.lower() in _TABLES else "depth"
            if name == "depth" and not sensor_named(name).claims(path):
                kinds = "a folder of frames, or a file ending in .npz, .npy, .r3d, .bag, .mkv, .wav, .flac or .csv"
                raise MouthedError(f"not a recording that mouthed reads. Give {kinds}.")
        if hints.sensor not in (None, name):
            raise MouthedError(f"is a {name} recording, where {hints.sensor} is wanted. Check the file and the model.")
        return sensor_named(name)


def _of_sound(path: Path) -> str:
    """A fast contact sensor passes for sonar here. Sonar then finds no probe, and says to give --sensor."""
    return "sonar" if audio.Audio.open(path).rate_hz >= _LOWEST_SONAR_RATE_HZ else "vibration"
