"""Sonar's own tools: probes, audio on beams, and displacement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mouthed.api.arguments import AnyPath, optional_path
from mouthed.core.errors import MouthedError, about

if TYPE_CHECKING:
    import numpy as np

    from mouthed.sensors.sonar.clips import SonarClip
    from mouthed.sensors.sonar.emitter.quality import Quality
    from mouthed.sensors.sonar.probe import Probe


@dataclass(frozen=True)
class EmissionFiles:
    sound: Path  # to play
    probe: Path  # the JSON that describes it to the receiver
    played: Path | None = None  # the audio on its beams, which the receiver must cancel


@dataclass(frozen=True)
class Displacement:
    times_s: np.ndarray  # [T], 100 a second
    beams_mm: np.ndarray  # [T, beams] away from the device, from an arbitrary zero; NaN where the probe is missing


def make_probe(
    shape: Literal["triangle", "sawtooth", "tone"] = "triangle",
    *,
    low_hz: float = 20_000,
    high_hz: float = 22_000,
    period_s: float = 0.25,
    frequencies_hz: Sequence[float] | None = None,
    beams: int = 1,
    shift_s: float = 0.02,
) -> Probe:
    """Describe a sweep, or tones. By default there is a tone for each beam, from 20 kHz up."""
    from mouthed.sensors.sonar.probe import Sweep, Tones

    if frequencies_hz and shape != "tone":
        raise MouthedError("--frequency-hz is for tones. Give --shape tone, or --low-hz and --high-hz.")
    shifts_s = tuple(round(beam * shift_s, 9) for beam in range(beams))
    if shape == "tone":
        return Tones(tuple(frequencies_hz or (20_000 + 500 * beam for beam in range(beams))), shifts_s)
    return Sweep(shape, low_hz, high_hz, period_s, shifts_s)


def write_probe(
    probe: Probe,
    out: AnyPath,
    *,
    seconds: float = 60,
    rate_hz: int = 48_000,
    level_db: float = -20,
    allow_audible: bool = False,
    allow_aliasing: bool = False,
    overwrite: bool = False,
) -> EmissionFiles:
    """Write a probe as JSON, and beside that as a WAV of all its beams for one ordinary speaker."""
    from mouthed.core.files import refuse_existing
    from mouthed.sensors.sonar import probe as probes
    from mouthed.sensors.sonar.emitter.emitter import Emission, Emitter, write_emission

    emission = Emission(
        probe=probe, rate_hz=rate_hz, equalize=False, allow_audible=allow_audible, allow_aliasing=allow_aliasing
    )
    emitter, files = Emitter(emission), EmissionFiles(Path(out).with_suffix(".wav"), Path(out).with_suffix(".json"))
    for file in files.probe, files.sound:
        refuse_existing(file, overwrite)
    write_emission(files.sound, emitter, emission, seconds, level_db)
    probes.write_probe(files.probe, probe)
    return files


def compare_probes(speech: AnyPath, probe: Probe) -> list[tuple[Probe, Quality]]:
    """Score shapes, bandwidths and periods around a probe by how well they carry this audio, in a model of the air."""
    from mouthed.core.audio import Audio
    from mouthed.sensors.sonar.emitter import quality

    with about(path := Path(speech)):
        return list(quality.compare_probes(Audio.open(path), probe))


def emit(
    audio: Sequence[AnyPath],
    *,
    out: AnyPath,
    angles_deg: Sequence[float] | None = None,
    probe: Probe | AnyPath | None = None,
    modulation: Literal["upper", "double", "root"] = "upper",
    depth: float = 0.5,
    air: Literal["square", "berktay"] = "square",
    transducer_q: float = 5,
    resonance_hz: float | None = None,
    predistort: bool = True,
    elements: int = 8,
    spacing_m: float = 0.0082,
    rate_hz: int = 96_000,
    level_db: float = -20,
    plot: AnyPath | None = None,
    allow_audible: bool = False,
    allow_aliasing: bool = False,
    overwrite: bool = False,
) -> EmissionFiles:
    """Modulate each file onto its listener's beam, and write a channel for each element of a line array."""
    from mouthed.core.audio import Audio
    from mouthed.core.files import refuse_existing
    from mouthed.sensors.sonar import probe as probes
    from mouthed.sensors.sonar.beamforming import LinearArray
    from mouthed.sensors.sonar.emitter.demodulation import DemodulationModel
    from mouthed.sensors.sonar.emitter.emitter import Emission, Emitter, write_emission

    emission = Emission(
        probe=_as_probe(probe) or probes.default_probe(len(audio)), angles_deg=angles_deg or (0,),
        array=LinearArray(elements, spacing_m), rate_hz=rate_hz, modulation=modulation, depth=depth,
        air=DemodulationModel(air, transducer_q, resonance_hz), allow_audible=allow_audible,
        allow_aliasing=allow_aliasing,
    )  # fmt: skip
    emission = emission if predistort else replace(emission, equalize=False, steps=0)
    sound, given, drawing = Path(out), list(map(Path, audio)), optional_path(plot)
    files = EmissionFiles(
        sound, sound.with_name(f"{sound.stem}-probe.json"), sound.with_name(f"{sound.stem}-played.wav")
    )
    for file in filter(None, (sound, files.played, files.probe, drawing)):
        refuse_existing(file, overwrite and not any(file.resolve() == each.resolve() for each in given))
    emitter = Emitter(emission, sounds := list(map(Audio.open, given)))
    if drawing:
        from mouthed.core.figures import picture
        from mouthed.sensors.sonar.plot import draw_pattern

        with picture(drawing) as figure:
            draw_pattern(figure, emission.array, emission.angles_deg, emission.probe.centre_hz)
    write_emission(sound, emitter, emission, max(each.seconds for each in sounds), level_db, files.played)
    probes.write_probe(files.probe, emission.probe)
    return files


def measure_displacement(
    recording: SonarClip | AnyPath,
    *,
    out: AnyPath | None = None,
    probe: AnyPath | None = None,
    played: AnyPath | None = None,
    separate: bool = True,
    overwrite: bool = False,
) -> Displacement:
    """Measure how far each person's mouth moves, and with `out`, write that as CSV too.

    `probe` and `played` are for a file. A `SonarClip` holds its own.
    """
    import numpy as np

    from mouthed.core.files import refuse_existing
    from mouthed.sensors.base import Hints
    from mouthed.sensors.sonar.motion import displacements, write_motion
    from mouthed.sensors.sonar.sensor import SENSOR

    if table := optional_path(out):
        refuse_existing(table, overwrite)
    if isinstance(recording, str | PathLike):
        hints = SENSOR.hints_for(
            path := Path(recording), Hints(probe=optional_path(probe), played=optional_path(played))
        )
        with about(path):
            rows = np.concatenate(list(displacements(SENSOR.read(path, hints), separate)))
    else:
        rows = np.concatenate(list(displacements(recording, separate)))
    if table:
        write_motion(table, rows)
    return Displacement(rows[:, 0], rows[:, 1:])


def _as_probe(probe: Probe | AnyPath | None) -> Probe | None:
    from mouthed.sensors.sonar.probe import read_probe

    return read_probe(Path(probe)) if isinstance(probe, str | PathLike) else probe
