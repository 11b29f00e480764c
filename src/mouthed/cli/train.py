"""mouthed train"""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

import mouthed
from mouthed.cli import options
from mouthed.cli.output import plain, progress_bar
from mouthed.core.progress import SILENT


def train(
    manifest: options.Manifest,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write.")],
    valid: Annotated[Path | None, Option(metavar="MANIFEST", help="Default: a tenth of the recordings.")] = None,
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
    trusted_network: Annotated[bool, Option("--trusted-network", help="Allow --epsilon across machines.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model on your recordings. After a kill, the same command resumes."""
    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor)
    quiet = os.environ.get("RANK", "0") != "0" and "TORCHELASTIC_RUN_ID" in os.environ  # only rank 0 prints
    with nullcontext(SILENT) if quiet else progress_bar() as progress:
        info = mouthed.train(
            manifest, out=out, valid=valid, grammar=grammar, preset=preset, config=config, start_from=start_from,
            teacher=teacher, minutes=minutes, steps=steps, epsilon=epsilon, delta=delta, device=device, seed=seed,
            hints=hints, trusted_network=trusted_network, overwrite=overwrite, progress=progress,
        ).info  # fmt: skip
    if quiet:
        return
    from mouthed.recognition.card import summary

    print(f"Wrote {plain(out)}: {summary(info)}.")
