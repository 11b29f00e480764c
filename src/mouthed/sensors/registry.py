"""The registry of sensors. Each is imported when it is first needed.

Another package adds one under the entry point group `mouthed.sensors`, and a script with `register_sensor`.
"""

import logging
import sys
from collections.abc import Iterator
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from pkgutil import resolve_name

from mouthed.core.errors import MouthedError, about
from mouthed.core.model import model_folder
from mouthed.sensors.base import Hints, LipSensor, Match, Recording, Sensor, Settings

ENTRY_POINTS = "mouthed.sensors"
# Of sensors that are equally sure of a file, the first gets it.
_BUILT_IN = {
    name: f"mouthed.sensors.{name}.sensor:SENSOR"
    for name in ("vibration", "depth", "video", "features", "sonar", "audio")
}
_registered: dict[str, Sensor] = {}

type ModelName = str | PathLike[str]
"""A model's folder, or a name such as starter:video."""


def register_sensor[Given: Sensor](sensor: Given) -> Given:
    """Make a sensor known to this process under its `name`. Loading a model that reads it needs this again."""
    if not isinstance(sensor, Sensor) or not getattr(sensor, "name", ""):
        raise MouthedError(f"{sensor!r} cannot be registered. Give an instance of a LipSensor that has a `name`.")
    if sensor.name in _BUILT_IN:
        raise MouthedError(f"'{sensor.name}' is a built-in sensor. Give yours a `name` of its own.")
    _registered[sensor.name] = sensor
    return sensor


def _installed() -> dict[str, str]:
    return _entry_points(tuple(sys.path))


@cache
def _entry_points(search_path: tuple[str, ...]) -> dict[str, str]:
    """Finding them reads the metadata of every installed package, which is too slow to do for each file."""
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)}


def _plugin(name: str, target: str) -> Sensor:
    try:
        sensor = resolve_name(target)
    except Exception as error:
        cause = f"the sensor '{name}' could not be loaded from {target} ({error!r})"
        raise MouthedError(f"{cause}. Repair or uninstall its package.") from error
    if not isinstance(sensor, Sensor) or getattr(sensor, "name", None) != name:
        raise MouthedError(f"{target} is not a sensor named '{name}'. Point its entry point at an instance of one.")
    return sensor


@cache
def _working_plugin(name: str, target: str) -> Sensor | None:
    """A broken package must not stop the other sensors' files from being read."""
    try:
        return _plugin(name, target)
    except MouthedError as error:
        logging.getLogger("mouthed").warning("%s", error)
        return None


def sensors() -> Iterator[Sensor]:
    yield from map(sensor_named, [*_BUILT_IN, *_registered])
    plugins = (entry for entry in _installed().items() if entry[0] not in _BUILT_IN and entry[0] not in _registered)
    yield from filter(None, (_working_plugin(*entry) for entry in plugins))


def lip_sensors() -> Iterator[LipSensor]:
    return (sensor for sensor in sensors() if isinstance(sensor, LipSensor))


def sensor_named(name: str | Sensor) -> Sensor:
    if isinstance(name, Sensor):
        return name
    if name in _registered:
        return _registered[name]
    if name in _BUILT_IN:
        return resolve_name(_BUILT_IN[name])
    if target := _installed().get(name):
        return _plugin(name, target)
    known = ", ".join([*_BUILT_IN, *_registered, *_installed()])
    raise MouthedError(f"there is no sensor named '{name}'. Install or register it, or choose from: {known}.")


def lip_sensor(name: str | Sensor, settings: Settings | None = None) -> LipSensor:
    """Return a sensor that tells what is said, fused with audio if the front end's `settings` ask for that."""
    if not isinstance(sensor := sensor_named(name), LipSensor):
        raise MouthedError(f"{sensor.name} tells who speaks, and not what they say. Use `mouthed auth`.")
    if settings and settings.get("audio"):
        from mouthed.sensors.audio.fusion import FusedSensor

        return FusedSensor(sensor)
    return sensor


def sensor_for(path: Path, hints: Hints) -> Sensor:
    """Return the sensor that reads a file, which must be the one that `hints` names, if any."""
    with about(path):
        path.stat()
        wanted = sensor_named(hints.sensor) if hints.sensor else None
        if wanted and (own := wanted.claims(path)) >= Match.LIKELY:
            return wanted
        best, match = _surest(path)
        if not match:
            kinds = ", ".join(dict.fromkeys(suffix for sensor in sensors() for suffix in sensor.suffixes))
            raise MouthedError(f"not a recording that mouthed reads. Give a folder of frames, or one of: {kinds}.")
        if wanted and (not own or match == Match.CERTAIN):
            raise MouthedError(
                f"is a {best.name} recording, where {wanted.name} is wanted. Check the file and the model."
            )
        return wanted or best


def _surest(path: Path) -> tuple[Sensor, Match]:
    found = []
    for sensor in sensors():
        found.append((sensor, sensor.claims(path)))
        if found[-1][1] == Match.CERTAIN:
            break
    return max(found, key=lambda pair: pair[1])


def is_recording(path: Path) -> bool:
    return _surest(path)[1] >= Match.LIKELY


def sensor_of(recording: Recording, hints: Hints) -> Sensor:
    """Like `sensor_for`, for a recording in memory."""
    if not (sensor := sensor_named(hints.sensor or recording.sensor)).accepts(recording):
        raise MouthedError(f"this is a {recording.sensor} recording. Give one from {sensor.name}.")
    return sensor


def starter_of(sensor: Sensor) -> Path | None:
    """A subclass has other features, so it does not inherit its parent's starter."""
    return vars(type(sensor)).get("starter")


def locate(model: ModelName) -> Path:
    """Return a model's folder."""
    kind, _, name = fspath(model).partition(":")
    if kind != "starter" or not name:
        return model_folder(Path(model))
    if (name in _BUILT_IN or name in _registered or name in _installed()) and (
        folder := starter_of(sensor_named(name))
    ):
        return folder
    starters = ", ".join(f"starter:{sensor.name}" for sensor in sensors() if starter_of(sensor))
    raise MouthedError(f"{model}: there is no such starter. This version has: {starters}.")
