"""Options that several commands share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from mouthed.core.errors import MouthedError

if TYPE_CHECKING:
    from mouthed.recognition.recognizer import Recognizer
    from mouthed.sensors.base import Hints

Model = Annotated[str, Argument(help="A model folder, or starter:video, starter:depth or starter:sonar.")]
Manifest = Annotated[Path, Argument(help="CSV or JSON Lines with path, text and speaker.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Also score and compare the groups of this column.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained report.")]
Export = Annotated[Path | None, Option(metavar="FOLDER", help="Write tables (CSV, LaTeX) and figures (SVG, PDF).")]
Seed = Annotated[int, Option(min=0, max=2**32, help="Seeds everything that is random.")]
Minutes = Annotated[float | None, Option(help="Time for everything. Default: 15, or no limit with --steps.")]
Steps = Annotated[int | None, Option(min=1, help="Stop after this many updates.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="The network and its recipe. A wrong name lists them all.")]
StartFrom = Annotated[str | None, Option("--from", metavar="MODEL", help="Start from this model.")]
Teacher = Annotated[str | None, Option(metavar="MODEL", help="Learn from this model's answers too.")]
Epsilon = Annotated[float | None, Option(help="Train with differential privacy for each speaker.")]
Delta = Annotated[float | None, Option(help="Goes with --epsilon. Default: 1e-5.")]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Changes to the preset.")]
Device = Annotated[Literal["cpu", "cuda"] | None, Option(help="Default: CUDA, if there is one.")]

Intrinsics = Annotated[str | None, Option(metavar="FX,FY,CX,CY", help="The depth camera's intrinsics, in pixels.")]
DepthScale = Annotated[float | None, Option(help="Metres per unit of depth: 0.001 for millimetres.")]
Fps = Annotated[float | None, Option(help="Frames per second, in place of what the files say.")]
Probe = Annotated[Path | None, Option(help="What a sonar played. Default: probe.json beside it, or the model's.")]
Played = Annotated[Path | None, Option(help="The audio that was on a sonar's carrier, a channel for each beam.")]
Sensor = Annotated[str | None, Option(metavar="NAME", help="Settles what a WAV holds: sonar, vibration or audio.")]

Grammar = Annotated[Path | None, Option(help="Allow only this: JSGF, or a phrase on each line.")]
Words = Annotated[Path | None, Option(help="Allow any sequence of the words in this file.")]
Ngram = Annotated[Path | None, Option(help="An ARPA n-gram model, or sentences to estimate one from.")]
Commands = Annotated[Path | None, Option(help='Answer with the nearest of these phrases, or "none of them".')]
Greedy = Annotated[bool, Option("--greedy", help="Decode without any grammar.")]
Spell = Annotated[bool, Option("--spell", help="Decode greedily, then correct each word to the nearest known one.")]
AlwaysAnswer = Annotated[bool, Option("--always-answer", help='Turn off empty answers and "none of them".')]
Threshold = Annotated[float | None, Option(min=0, max=1, help="Answer only with at least this confidence.")]
Wake = Annotated[str | None, Option(metavar="PHRASE", help="Answer only for a while after this phrase.")]


def parse_hints(intrinsics: str | None, depth_scale: float | None, fps: float | None, **others: Any) -> Hints:
    from mouthed.sensors.base import Hints

    for flag, value in (("--depth-scale", depth_scale), ("--fps", fps)):
        if value is not None and not 0 < value < math.inf:
            raise MouthedError(f"{flag} is {value}. Give a number above 0.")
    if intrinsics is None:
        return Hints(None, depth_scale, fps, **others)
    try:
        fx, fy, cx, cy = map(float, intrinsics.replace(",", " ").split())
    except ValueError as error:
        raise MouthedError(f"--intrinsics is '{intrinsics}'. Give four numbers, as in 430,430,320,240.") from error
    return Hints((fx, fy, cx, cy), depth_scale, fps, **others)


def load_recognizer(
    model: str, greedy: bool, spell: bool, threshold: float | None = None, **files: Path | None
) -> Recognizer:
    """`files` are the language options, by their kind."""
    from mouthed.recognition.recognizer import Recognizer
    from mouthed.text.language import Language

    given = {kind: path for kind, path in files.items() if path}
    flags = [*given, "greedy"] if greedy and not spell else list(given)
    if len(flags) > 1:
        raise MouthedError(f"--{flags[0]} and --{flags[1]} exclude each other. Choose one.")
    language = next((Language.read(kind, path) for kind, path in given.items()), None)  # type: ignore[arg-type]
    return Recognizer.load(model, language=language, greedy=greedy, spell=spell, threshold=threshold)
