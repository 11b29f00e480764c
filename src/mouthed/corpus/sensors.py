"""The table of sensors. Each is imported when it is first needed."""

from importlib import import_module
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.core.sensor import Sensor

_MODULES = {"depth": "mouthed.depth.sensor"}


def sensor_named(name: str) -> Sensor:
    if name not in _MODULES:
        raise MouthedError(f"there is no sensor named '{name}'. This version has: {', '.join(_MODULES)}.")
    return import_module(_MODULES[name]).SENSOR


def sensor_for(path: Path) -> Sensor:
    with about(path):
        path.stat()
        for sensor in map(sensor_named, _MODULES):
            if sensor.claims(path):
                return sensor
        raise MouthedError("not a recording that mouthed reads. Give an .npz or .r3d file, or a folder of frames.")
