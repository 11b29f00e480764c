"""mouthed simulate"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import mouthed
from mouthed.cli import options
from mouthed.cli.output import plain, progress_bar
from mouthed.cli.sonar import Angles, Rate

simulate = Typer(help="Write a corpus of simulated people.", no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, Argument(help="A new folder.")]
Speakers = Annotated[int, Option(min=1, max=100_000, help="How many people.")]
Takes = Annotated[int, Option(min=1, max=10_000, help="Recordings of each.")]
Prompts = Annotated[Path | None, Option(help="What they say: a phrase on each line, in any script.")]
Dialect = Annotated[int, Option(min=0, help="An accent that they all share. The starter knows only 0.")]
NonSpeech = Annotated[float, Option(min=0, max=1, help="The share of takes with other movement, and empty text.")]


@simulate.command()
def video(
    out: Out,
    speakers: Speakers = 8,
    takes: Takes = 10,
    prompts: Prompts = None,
    dialect: Dialect = 0,
    non_speech: NonSpeech = 0,
    seed: options.Seed = 0,
) -> None:
    """Talking faces, as the landmarks that a tracker finds in a webcam's pictures."""
    _faces(
        "video", out, speakers=speakers, takes=takes, prompts=prompts, dialect=dialect, non_speech=non_speech, seed=seed
    )


@simulate.command()
def depth(
    out: Out,
    speakers: Speakers = 8,
    takes: Takes = 10,
    prompts: Prompts = None,
    dialect: Dialect = 0,
    non_speech: NonSpeech = 0,
    seed: options.Seed = 0,
) -> None:
    """Talking faces, as a depth camera sees them from four placements."""
    _faces(
        "depth", out, speakers=speakers, takes=takes, prompts=prompts, dialect=dialect, non_speech=non_speech, seed=seed
    )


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
    impaired: Annotated[bool, Option("--impaired", help="Add coloration, reverberation and lost buffers.")] = False,
    motion: Annotated[Path | None, Option(metavar="MANIFEST", help="Move as these point clips do.")] = None,
    probe: Annotated[Path | None, Option(help="Default: a triangle from 20 to 22 kHz, a beam each.")] = None,
    rate: Rate = 96_000,
    prompts: Prompts = None,
    dialect: Dialect = 0,
    non_speech: NonSpeech = 0,
    seed: options.Seed = 0,
) -> None:
    """People who mouth words before an array of speakers, as one microphone hears them."""
    with progress_bar() as progress:
        corpus = mouthed.simulate(
            "sonar", out, speakers=speakers, takes=takes, seed=seed, prompts=prompts, dialect=dialect, users=users,
            angles=angles, distance=distance, yaw=yaw, pitch=pitch, pace=pace, playing=playing, motion=motion,
            probe=probe, rate=rate, impaired=impaired, non_speech=non_speech, progress=progress,
        )  # fmt: skip
    print(f"Wrote {plain(corpus.name)}: {len(corpus)} utterances, {len({row.beam for row in corpus})} to a recording.")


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
    with progress_bar() as progress:
        manifest = mouthed.simulate(
            "vibration",
            out,
            speakers=speakers,
            takes=takes,
            seed=seed,
            attacks=attacks,
            moving=moving,
            progress=progress,
        ).name
    print(f"Wrote {plain(manifest)}: {speakers * takes} logs of {speakers} simulated people.")
    print(f"enroll.csv and test.csv split them by session. test.csv adds {3 * attacks * speakers} attacks.")


def _faces(sensor: str, out: Path, **settings: Any) -> None:
    with progress_bar() as progress:
        corpus = mouthed.simulate(sensor, out, progress=progress, **settings)
    print(f"Wrote {plain(corpus.name)}: {len(corpus)} recordings of {len(corpus.speakers)} simulated people.")
