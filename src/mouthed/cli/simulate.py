"""mouthed simulate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mouthed.cli import options
from mouthed.cli.output import plain, progress_bar
from mouthed.cli.sonar import Angles, Rate
from mouthed.core.errors import MouthedError

simulate = Typer(help="Write a corpus of simulated people.", no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, Argument(help="A new folder.")]
Speakers = Annotated[int, Option(min=1, max=100_000, help="How many people.")]
Takes = Annotated[int, Option(min=1, max=10_000, help="Recordings of each.")]
Prompts = Annotated[Path | None, Option(help="What they say: a phrase on each line, in any script.")]
Dialect = Annotated[int, Option(min=0, help="An accent that they all share. The starter knows only 0.")]


@simulate.command()
def depth(
    out: Out,
    speakers: Speakers = 8,
    takes: Takes = 10,
    prompts: Prompts = None,
    dialect: Dialect = 0,
    seed: options.Seed = 0,
) -> None:
    """Talking faces, as a depth camera sees them from four placements."""
    from mouthed.sensors.depth.simulator import simulate_depth
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.text.language import read_prompts

    config = SimulationConfig(speakers, takes, seed, read_prompts(prompts) if prompts else (), dialect)
    with progress_bar() as progress:
        manifest = simulate_depth(out, config, progress)
    print(f"Wrote {plain(manifest)}: {speakers * takes} recordings of {speakers} simulated people.")


@simulate.command()
def sonar(
    out: Out,
    speakers: Speakers = 8,
    takes: Takes = 10,
    users: Annotated[int | None, Option(min=1, max=4, help="People in each recording. Default: 2.")] = None,
    angles: Angles = None,
    distance: Annotated[list[float] | None, Option(help="Metres, for all or for each. Default: 1.5.")] = None,
    yaw: Annotated[float, Option(min=-60, max=60, help="Degrees that heads are turned aside.")] = 0,
    pitch: Annotated[float, Option(min=-60, max=60, help="Degrees that heads are tilted up.")] = 0,
    pace: Annotated[float, Option(min=0.25, max=4, help="Above 1 is fast.")] = 1,
    playing: Annotated[bool, Option("--playing", help="Play speech-like audio on every beam.")] = False,
    motion: Annotated[Path | None, Option(metavar="MANIFEST", help="Move as these point clips do.")] = None,
    probe: Annotated[Path | None, Option(help="Default: a triangle from 20 to 22 kHz, a beam each.")] = None,
    rate: Rate = 96_000,
    prompts: Prompts = None,
    dialect: Dialect = 0,
    seed: options.Seed = 0,
) -> None:
    """People who mouth words before an array of speakers, as one microphone hears them."""
    from mouthed.data.manifest import read_manifest
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.sensors.sonar.probe import read_probe, usual_probe
    from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, Scene, simulate_sonar, sonify
    from mouthed.text.language import read_prompts

    chosen = read_probe(probe) if probe else usual_probe(users or len(angles or ()) or max(len(distance or ()), 2))
    beams = len(chosen.shifts_s)
    if beams > len(ANGLES_DEG) or users not in (None, beams):
        raise MouthedError(
            f"{probe}: has {beams} beams. Give a probe with one for each of 1 to {len(ANGLES_DEG)} users."
        )
    scene = Scene(chosen, angles or ANGLES_DEG[beams - 1], distance or (1.5,), (yaw, pitch), pace, playing, rate)
    with progress_bar() as progress:
        if motion:
            manifest = sonify(out, read_manifest(motion), scene, seed, progress)
        else:
            config = SimulationConfig(speakers, takes, seed, read_prompts(prompts) if prompts else (), dialect)
            manifest = simulate_sonar(out, config, scene, progress)
    print(f"Wrote {plain(manifest)}: {len(read_manifest(manifest))} utterances, {beams} to a recording.")


@simulate.command()
def vibration(
    out: Out,
    speakers: Annotated[int, Option(min=1, max=100_000, help="How many people. Training needs 20.")] = 40,
    takes: Annotated[int, Option(min=2, max=10_000, help="Commands by each, over four fittings.")] = 20,
    attacks: Annotated[int, Option(min=0, max=10_000, help="Blind, replay and mimic attempts on each.")] = 2,
    moving: Annotated[float, Option(min=0, max=1, help="The share of test logs in which the body moves.")] = 0.2,
    seed: options.Seed = 0,
) -> None:
    """People who speak commands, as a headset's accelerometer logs them, and three kinds of impostor."""
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.sensors.vibration.simulator.corpus import simulate_vibration

    with progress_bar() as progress:
        manifest = simulate_vibration(out, SimulationConfig(speakers, takes, seed), attacks, moving, progress)
    print(f"Wrote {plain(manifest)}: {speakers * takes} logs of {speakers} simulated people.")
    print(f"enroll.csv and test.csv split them by session. test.csv adds {3 * attacks * speakers} attacks.")
