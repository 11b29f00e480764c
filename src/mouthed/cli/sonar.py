"""mouthed sonar"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from mouthed.api import sonar as api
from mouthed.cli import options
from mouthed.cli.output import notice, plain, print_table

if TYPE_CHECKING:
    from mouthed.sensors.sonar.emitter.quality import Quality
    from mouthed.sensors.sonar.probe import Probe

sonar = Typer(help="Probes, audio on beams, and motion from echoes.", no_args_is_help=True, rich_markup_mode=None)

Level = Annotated[float, Option(help="The peak, in dB against full scale.")]
Rate = Annotated[int, Option(min=8000, max=384_000, help="Samples per second.")]
AllowAudible = Annotated[bool, Option("--allow-audible", help="Take a band that reaches below 18 kHz.")]
AllowAliasing = Annotated[bool, Option("--allow-aliasing", help="Take a band that the rate cannot carry.")]
Angles = Annotated[list[float] | None, Option("--angle", help="Degrees from straight ahead, once for each person.")]

_EXPOSURE = "Children and animals may hear this. Keep it quiet, and see docs/sonar.md for the exposure limits."


@sonar.command()
def probe(
    out: Annotated[Path, Option(metavar="FILE.json", help="The WAV gets the same name.")] = Path("probe.json"),
    shape: Annotated[Literal["triangle", "sawtooth", "tone"], Option(help="How the frequency moves.")] = "triangle",
    low_hz: Annotated[float, Option(help="The bottom of a sweep.")] = 20_000,
    high_hz: Annotated[float, Option(help="The top of a sweep.")] = 22_000,
    period_s: Annotated[float, Option(help="One whole sweep; for a triangle, up and down.")] = 0.25,
    frequency_hz: Annotated[list[float] | None, Option(help="A tone. Default: one for each beam, from 20 kHz.")] = None,
    beams: Annotated[int, Option(min=1, max=8, help="How many people.")] = 1,
    shift_s: Annotated[float, Option(help="The delay from each beam to the next: 0.02 s reach 3.2 m.")] = 0.02,
    seconds: Annotated[float, Option(help="The length of the WAV.")] = 60,
    rate: Rate = 48_000,
    level_db: Level = -20,
    compare: Annotated[Path | None, Option(metavar="SPEECH", help="Write nothing: score probes on this audio.")] = None,
    allow_audible: AllowAudible = False,
    allow_aliasing: AllowAliasing = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a probe as JSON, and as a WAV for an ordinary speaker."""
    chosen = api.make_probe(
        shape, low_hz=low_hz, high_hz=high_hz, period_s=period_s, frequencies_hz=frequency_hz, beams=beams,
        shift_s=shift_s,
    )  # fmt: skip
    if compare:
        return _print_comparison(api.compare_probes(compare, chosen))
    files = api.write_probe(
        chosen, out, seconds=seconds, rate_hz=rate, level_db=level_db, allow_audible=allow_audible,
        allow_aliasing=allow_aliasing, overwrite=overwrite,
    )  # fmt: skip
    notice(_EXPOSURE)
    print(f"Wrote {plain(files.probe)} and {plain(files.sound)}: {seconds:g} s, peaking at {level_db:g} dB.")


def _print_comparison(scored: list[tuple[Probe, Quality]]) -> None:
    from mouthed.sensors.sonar.probe import SOUND_M_S, Sweep

    lines: list[tuple[object, ...]] = [("shape", "bandwidth (Hz)", "period (s)", "resolution (cm)", "STOI", "SDR (dB)")]
    for each, quality in scored:
        kind: tuple[object, ...] = ("tone", 0, "", "")
        if isinstance(each, Sweep):
            hz = each.high_hz - each.low_hz
            kind = each.shape, f"{hz:g}", f"{each.period_s:g}", f"{50 * SOUND_M_S / hz:.0f}"
        lines.append((*kind, f"{quality.stoi:.3f}", quality.sdr_db))
    notice("These come from a model of the transducer and the air, with nothing corrected.")
    print_table(lines)


@sonar.command()
def emit(
    audio: Annotated[list[Path], Argument(help="A WAV or FLAC file for each listener.")],
    out: Annotated[Path, Option(metavar="FILE.wav", help="A channel for each element of the array.")],
    angles: Angles = None,
    probe: Annotated[Path | None, Option(help="Default: a triangle from 20 to 22 kHz, a beam each.")] = None,
    modulation: Annotated[Literal["upper", "double", "root"], Option(help="Sidebands, or square root.")] = "upper",
    depth: Annotated[float, Option(min=0.01, max=0.8, help="Of modulation, at the audio's peak.")] = 0.5,
    air: Annotated[Literal["square", "berktay"], Option(help="How the air demodulates.")] = "square",
    transducer_q: Annotated[float, Option(min=0, max=100, help="How sharply it resonates; 0 is flat.")] = 5,
    resonance_hz: Annotated[float | None, Option(min=1000, help="Default: the probe's centre.")] = None,
    predistort: Annotated[bool, Option(help="Correct for the transducer and the air.")] = True,
    elements: Annotated[int, Option(min=1, max=64, help="In the array's line.")] = 8,
    spacing_m: Annotated[float, Option(min=0.001, max=0.1, help="Between elements.")] = 0.0082,
    rate: Rate = 96_000,
    level_db: Level = -20,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the beams.")] = None,
    allow_audible: AllowAudible = False,
    allow_aliasing: AllowAliasing = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Play audio to each listener on their beam. Also writes the probe and the played audio, for the receiver."""
    files = api.emit(
        audio, out=out, angles_deg=angles, probe=probe, modulation=modulation, depth=depth, air=air,
        transducer_q=transducer_q, resonance_hz=resonance_hz, predistort=predistort, elements=elements,
        spacing_m=spacing_m, rate_hz=rate, level_db=level_db, plot=plot, allow_audible=allow_audible,
        allow_aliasing=allow_aliasing, overwrite=overwrite,
    )  # fmt: skip
    notice(_EXPOSURE)
    print(f"Wrote {plain(out)}. Read its echoes with --probe {plain(files.probe)} --played {plain(files.played)}")


@sonar.command()
def motion(
    recording: Annotated[Path, Argument(help="A WAV or FLAC file.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="time_s, then millimetres for each beam.")],
    probe: options.Probe = None,
    played: options.Played = None,
    separate: Annotated[bool, Option(help="Take each person out of the others' beams.")] = True,
    overwrite: options.Overwrite = False,
) -> None:
    """Write how far each person's mouth moved. Away from the device is positive."""
    api.measure_displacement(recording, out=out, probe=probe, played=played, separate=separate, overwrite=overwrite)
    print(f"Wrote {plain(out)}.")
