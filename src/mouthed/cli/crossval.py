"""mouthed crossval"""

from pathlib import Path
from typing import Annotated

from typer import Option

import mouthed
from mouthed.cli import options
from mouthed.cli.output import progress_bar
from mouthed.cli.scores import print_evaluation


def crossval(
    manifest: options.Manifest,
    hold_out: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Such as speaker or device, or else `recording`.")
    ] = None,
    within: Annotated[str | None, Option(metavar="COLUMN", help="Take each value of this by itself.")] = None,
    folds: Annotated[int | None, Option(min=2, help="The most folds for each column. Default: 5.")] = None,
    leave_one_out: Annotated[bool, Option("--leave-one-out", help="A fold for each value that is held out.")] = False,
    loso: Annotated[
        bool, Option("--leave-one-speaker-out", "--loso", help="Short for --hold-out speaker --leave-one-out.")
    ] = False,
    teach: Annotated[str | None, Option(metavar="MODEL", help="Teach this model, in place of training.")] = None,
    out: Annotated[Path, Option(metavar="FILE.csv", help="Gets a row for each recording.")] = Path("crossval.csv"),
    by: options.By = None,
    report: options.Report = None,
    export: options.Export = None,
    grammar: options.Grammar = None,
    preset: options.Preset = None,
    start_from: options.StartFrom = None,
    teacher: options.Teacher = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    config: options.Config = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    probe: options.Probe = None,
    played: options.Played = None,
    sensor: options.Sensor = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train or teach a model for each fold, and score it on what it has not seen. --minutes is for each fold."""
    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor)
    with progress_bar() as progress:
        result = mouthed.crossval(
            manifest, hold_out=["speaker"] * loso + (hold_out or []), within=within, folds=folds,
            leave_one_out=leave_one_out or loso, teach=teach, by=by or (), out=out, report=report, export=export,
            hints=hints, overwrite=overwrite, progress=progress, grammar=grammar, preset=preset, config=config,
            start_from=start_from, teacher=teacher, minutes=minutes, steps=steps, epsilon=epsilon, delta=delta,
            device=device, seed=seed,
        )  # fmt: skip
    print_evaluation(result, as_json)
