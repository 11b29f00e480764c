"""The registry of sensors. Each is imported when it is first needed.

Another package adds one under the entry point group `mouthed.sensors`, and a script with `register_sensor`.
"""

from collections.abc import Iterator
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
    if sensor.name in _BUILT_IN:
        raise MouthedError(f"'{sensor.name}' is a built-in sensor. Give yours a `name` of its own.")
    _registered[sensor.name] = sensor
    return sensor


def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)}


def sensors() -> Iterator[Sensor]:
    yield from map(sensor_named, _BUILT_IN)
    yield from map(sensor_named, {**_registered, **_installed()})


def lip_sensors() -> Iterator[LipSensor]:
    return (sensor for sensor in sensors() if isinstance(sensor, LipSensor))


def sensor_named(name: str | Sensor) -> Sensor:
    if isinstance(name, Sensor):
        return name
    if name in _registered:
        return _registered[name]
    if target := _BUILT_IN.get(name) or _installed().get(name):
        return resolve_name(target)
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
