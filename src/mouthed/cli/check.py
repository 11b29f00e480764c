"""mouthed check"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import mouthed
from mouthed.cli import options
from mouthed.cli.auth_options import Units
from mouthed.cli.output import plain, print_json, print_table, progress_bar


def check(
    path: Annotated[Path, Argument(help="A recording, or a manifest.")],
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the mouth, the echoes or the visemes.")] = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    probe: options.Probe = None,
    played: options.Played = None,
    sensor: options.Sensor = None,
    units: Units = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Say what a recording or a corpus holds, and what is wrong with it."""
    from mouthed.core.progress import NO_PROGRESS
    from mouthed.data.manifest import is_manifest

    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor, units=units)
    with progress_bar() if is_manifest(path) else nullcontext(NO_PROGRESS) as progress:
        found = mouthed.check(path, plot=plot, hints=hints, overwrite=overwrite, progress=progress)
    if as_json:
        print_json({"path": str(path), **found.facts, "usable": found.usable, "problems": found.problems})
    else:
        print_table([(name, value) for name, value in found.facts.items() if name != "each"])
        print("\n".join(f"problem: {plain(problem)}" for problem in found.problems) or "No problems found.")
    raise Exit(found.facts.get("unreadable", 0) > 0)
