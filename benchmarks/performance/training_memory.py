"""Peak memory of training, with a corpus's rows once and ten times. Linux only."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest


def peak_mb(*arguments: object) -> float:
    process = subprocess.Popen([sys.executable, "-m", "mouthed", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise typer.Exit(1)
    return usage.ru_maxrss * 1024 / 1e6


def main(manifest: Path, preset: str = "default") -> None:
    """Each run passes over all its rows at least once. A repeated row is loaded and held like any other."""
    rows = [{**row.columns, "path": str(row.path.resolve())} for row in read_manifest(manifest)]
    with tempfile.TemporaryDirectory() as name:
        folder, peaks = Path(name), []
        (folder / "c.toml").write_text("schedule = {max_epochs = 1, consistency = 0}")
        for times in (1, 10):
            write_manifest(folder / "m.csv", rows * times)
            flags = "--out", folder / str(times), "--preset", preset, "--config", folder / "c.toml"
            peaks.append(peak_mb("train", folder / "m.csv", *flags))
            print(f"{len(rows) * times} recordings: {peaks[-1]:.0f} MB, {peaks[-1] / peaks[0]:.2f} times")


if __name__ == "__main__":
    typer.run(main)
