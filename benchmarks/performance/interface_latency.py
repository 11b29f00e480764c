"""Every feature through Python, the command line and the server, at the usual size and at ten times that.

All input is simulated. The results are printed as Markdown. Linux only.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.performance.cases import CASES
from benchmarks.performance.profiling import (
    MOUTHED,
    Cost,
    in_subprocess,
    process,
    through_command,
    through_python,
    through_server,
)

PARTS = ("start", "cores", "baselines", *CASES)


def main(
    only: Annotated[list[str] | None, typer.Argument(help=f"The beginnings of any of: {', '.join(PARTS)}")] = None,
    inputs: Annotated[Path | None, typer.Option(help="Keep the inputs here, or use those that are.")] = None,
    reference: Annotated[Path | None, typer.Option(help="A script that times the depth paper's method.")] = None,
) -> None:
    if not (chosen := [part for part in PARTS if part.startswith(tuple(only or [""]))]):
        raise typer.BadParameter(f"choose among: {', '.join(PARTS)}")
    os.environ |= {"MOUTHED_PASSPHRASE": "simulated people", "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as scratch:
        os.environ["MOUTHED_CACHE"], root = scratch, (inputs or Path(scratch)).resolve()
        if not (root / "batch").exists():
            root.mkdir(exist_ok=True)
            in_subprocess(_prepare, root)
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


def _prepare(root: Path) -> None:
    from benchmarks.performance.inputs import prepare

    prepare(root)
    for name in ("depth.npz", "sonar.wav"):  # compiles the kernels, if this is the first use since installing
        process([*MOUTHED, "transcribe", f"starter:{Path(name).stem}", root / "1" / name])


def features(names: list[str], root: Path) -> dict[str, dict[str, float]]:
    """Print a row for each, and return how much longer ten times the input takes, by interface and feature."""
    ways = {"Python": through_python, "the command line": through_command, "the server": through_server}
    ratios: dict[str, dict[str, float]] = {}
    if names:
        _row("Usual size, then ten times", *(way.removeprefix("the ").capitalize() for way in ways))
        print("|---" * (1 + len(ways)) + "|")
    for name in names:
        cells = []
        for way, measure in ways.items():
            if measure is through_server and not CASES[name].server:
                cells.append("")
                continue
            usual, tenfold = in_subprocess(measure, name, [root / "1", root / "10"])
            ratios.setdefault(way, {})[name] = tenfold.seconds / usual.seconds
            cells.append(f"{_time(usual)}, {_time(tenfold)}; {usual.peak_mb:.0f}, {tenfold.peak_mb:.0f} MB")
        _row(name, *cells)
    return ratios


def start(root: Path) -> None:
    """Ours and theirs take turns, so that a busy moment harms both."""
    for label, ours, library, runs in (
        ("`mouthed --help`", ["--help"], "numpy", 15),
        ("`transcribe` of one depth clip", ["transcribe", "starter:depth", root / "1/depth.npz"], "torch", 5),
        ("`transcribe` of one sonar clip", ["transcribe", "starter:sonar", root / "1/sonar.wav"], "torch", 5),
    ):
        script = Path(sys.executable).with_name("mouthed")
        pairs = [(process([script, *ours]), process([sys.executable, "-c", f"import {library}"])) for _ in range(runs)]
        one, other = map(min, zip(*pairs, strict=True))
        _row(
            f"{label}, against `import {library}`",
            f"{one.seconds / other.seconds:.2f} times: {_time(one)}, {_time(other)}",
        )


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
        one, both = (process(batch, cores=some) for some in (two[:1], two))
        _row(
            f"A {sensor} batch on two cores, against one",
            f"{one.seconds / both.seconds:.2f} times as fast: {_time(both)}, {_time(one)}",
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


def _time(cost: Cost) -> str:
    return f"{cost.seconds:.1f} s" if cost.seconds >= 1 else f"{1000 * cost.seconds:.0f} ms"


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
