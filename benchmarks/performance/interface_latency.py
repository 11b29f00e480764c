"""Every feature through Python, the command line, the server and the studio, at the usual size and at ten times that.

Input is simulated, but for --video. Times are the processor's, and are printed as Markdown. Linux only.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.performance.cases import CASES
from benchmarks.performance.profiling import (
    MOUTHED,
    in_subprocess,
    process,
    through_command,
    through_python,
    through_server,
)

PARTS = ("start", "cores", "baselines", *CASES)
CLIPS = {"video": "video.mp4", "depth": "depth.npz", "sonar": "sonar.wav"}


def main(
    only: Annotated[list[str] | None, typer.Argument(help=f"The beginnings of any of: {', '.join(PARTS)}")] = None,
    inputs: Annotated[Path | None, typer.Option(help="Keep the inputs here, or use those that are.")] = None,
    video: Annotated[Path | None, typer.Option(help="A clip of a face at 25 frames/s. Default: a drawing.")] = None,
    reference: Annotated[Path | None, typer.Option(help="A script that times the depth paper's method.")] = None,
) -> None:
    if not (chosen := [part for part in PARTS if part.startswith(tuple(only or [""]))]):
        raise typer.BadParameter(f"choose among: {', '.join(PARTS)}")
    os.environ |= {"MOUTHED_PASSPHRASE": "simulated people", "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as scratch:
        os.environ["MOUTHED_CACHE"], root = scratch, (inputs or Path(scratch)).resolve()
        if not (root / "batch").exists():
            root.mkdir(exist_ok=True)
            in_subprocess(_prepare, root, video and video.resolve())
        ratios = features([name for name in chosen if name in CASES], root)
        print("\n| | Measured |\n|---|---|")
        if "start" in chosen:
            start(root)
        if ratios:
            for way, each in ratios.items():
                worst = max(each, key=each.__getitem__)
                _row(f"Ten times the input through {way}, at worst", f"{each[worst]:.1f} times as long ({worst})")
        if "cores" in chosen:
            cores(root)
        if "baselines" in chosen:
            baselines(root, Path(scratch), reference)


def _prepare(root: Path, video: Path | None) -> None:
    from benchmarks.performance.inputs import prepare

    prepare(root, video)
    for sensor, name in CLIPS.items():  # compiles the kernels, if this is the first use since installing
        process([*MOUTHED, "transcribe", f"starter:{sensor}", root / "1" / name])


def features(names: list[str], root: Path) -> dict[str, dict[str, float]]:
    """Print a row for each, and return how much longer ten times the input takes, by interface and feature."""
    ways = {
        "Python": through_python,
        "the command line": through_command,
        "the server": through_server,
        "the studio": partial(through_server, way="studio"),
    }
    ratios: dict[str, dict[str, float]] = {}
    if names:
        _row("Feature", *(way.removeprefix("the ").capitalize() for way in ways))
        print("|---" * (1 + len(ways)) + "|")
    for name in names:
        cells = []
        for way, measure in ways.items():
            offered = getattr(CASES[name], way.removeprefix("the "), True)
            costs = in_subprocess(measure, name, [root / "1", root / "10"]) if offered else []
            if len(costs) > 1:
                ratios.setdefault(way, {})[name] = costs[1].seconds / max(costs[0].seconds, 1e-3)
            peaks = ", ".join(f"{cost.peak_mb:.0f}" for cost in costs)
            cells.append(f"{', '.join(_time(cost.seconds) for cost in costs)}; {peaks} MB" if costs else "")
        _row(name, *cells)
    return ratios


def start(root: Path) -> None:
    """Ours and theirs take turns, so that a busy moment harms both."""
    _against("`mouthed --help`", ["--help"], "numpy", 15)
    for sensor, name in CLIPS.items():
        command = ["transcribe", f"starter:{sensor}", root / "1" / name]
        _against(f"`transcribe` of one {sensor} clip", command, "torch", 2)
        _against("The same, first after installing", command, "torch", 1, compiled=False)


def _against(label: str, arguments: list[object], library: str, runs: int, compiled: bool = True) -> None:
    pairs = []
    for _ in range(runs):
        with TemporaryDirectory() as empty:
            command = ["env", *[f"NUMBA_CACHE_DIR={empty}"] * (not compiled), *MOUTHED, *arguments]
            pairs.append((process(command).seconds, process([sys.executable, "-c", f"import {library}"]).seconds))
    ours_s, theirs_s = map(min, zip(*pairs, strict=True))
    _row(f"{label}, against `import {library}`", f"{ours_s / theirs_s:.2f} times: {_time(ours_s)}, {_time(theirs_s)}")


def cores(root: Path) -> None:
    if len(two := sorted(os.sched_getaffinity(0))[:2]) < 2:
        return _row("A batch on two cores", "not measured: there is one core")
    for sensor in ("depth", "sonar"):
        batch = [
            *MOUTHED,
            "transcribe",
            f"starter:{sensor}",
            root / f"batch/{sensor}.csv",
            "--probe",
            root / "1/probe.json",
        ]
        one, both = (process(batch, cores=some).elapsed_s for some in (two[:1], two))
        _row(
            f"A {sensor} batch on two cores, against one",
            f"{one / both:.2f} times as fast: {_time(both)}, {_time(one)}",
        )


def baselines(root: Path, scratch: Path, reference: Path | None) -> None:
    """The other speed benchmarks. Their models are barely trained, which does not change the time that they take."""
    sonar, wearers = root / "1/sonar.csv", root / "base/vibration"
    process([*MOUTHED, "train", sonar, "--preset", "paper", "--steps", 1, "--out", scratch / "sonar"])
    quick = "--steps", 1, "--config", root / "1/quick.toml"
    for preset in ("default", "paper"):
        model = "--preset", preset, "--out", scratch / preset
        process([*MOUTHED, "auth", "train", root / "1/vibration.csv", *quick, *model])
    for module, *arguments in (
        ("depth.latency", "starter:depth", root / "1/depth.npz", *(["--reference", reference] if reference else [])),
        ("sonar.latency", scratch / "sonar", "--no-hour"),
        ("verification.latency", scratch / "default", scratch / "paper", wearers),
        ("privacy.dp_sgd_step_time", root / "10/depth.csv", "--speakers", 10),
    ):
        print(f"\n{module}\n", flush=True)
        lines = subprocess.check_output([sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)], text=True)
        print("".join(f"    {line}\n" for line in lines.splitlines()), end="", flush=True)


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
