"""mouthed train"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from mouthed.cli import options
from mouthed.cli.output import plain, reporting


def train(
    manifest: options.Manifest,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write.")],
    valid: Annotated[Path | None, Option(metavar="MANIFEST", help="Default: a tenth of the recordings.")] = None,
    grammar: options.Grammar = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="default; points for depth; large or paper for sonar.")
    ] = None,
    start_from: Annotated[str | None, Option("--from", metavar="MODEL", help="Start from this model.")] = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    epsilon: Annotated[float | None, Option(help="Train with differential privacy for each speaker.")] = None,
    delta: Annotated[float | None, Option(help="Goes with --epsilon. Default: 1e-5.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Changes to the preset.")] = None,
    device: Annotated[Literal["cpu", "cuda"] | None, Option(help="Default: CUDA, if there is one.")] = None,
    seed: options.Seed = 0,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    probe: options.Probe = None,
    played: options.Played = None,
    sensor: options.Sensor = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on your recordings. After a kill, the same command resumes."""
    budget = options.start_training(minutes, steps)
    from mouthed.runtime.card import rounded_up
    from mouthed.training import train as training

    job = training.Job(
        manifest=manifest,
        out=out,
        valid=valid,
        grammar=grammar,
        preset=preset,
        config=config,
        start_from=start_from,
        budget=budget,
        epsilon=epsilon,
        delta=delta,
        hints=options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor),
        device=device,
        seed=seed,
        overwrite=overwrite,
    )
    with reporting() as reporter:
        info = training.train(job, reporter)
    if ledger := info.ledger:
        spent = f"epsilon {rounded_up(ledger.epsilon)} at delta {ledger.delta:g}"
        print(f"Wrote {plain(out)}: private for each of {ledger.speakers} speakers, with {spent} in all.")
        return
    run = info.training
    score = "" if run["valid_wer"] is None else f", validation WER {run['valid_wer']:.1%}"
    print(f"Wrote {plain(out)}: {run['recordings']} recordings, {run['steps']:,} steps{score}.")
