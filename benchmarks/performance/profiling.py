"""The time and peak memory of one feature through each interface. Linux only."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.common import memory_mb
from benchmarks.performance.cases import CASES, Case, Work

MOUTHED = (sys.executable, "-m", "mouthed")
_MOST_RUNS, _PATIENCE_S = 3, 1.0


class Cost(NamedTuple):
    seconds: float
    peak_mb: float  # of the largest process


def in_subprocess[Result](work: Callable[..., Result], *arguments: object) -> Result:
    """Run in a process of its own. This one must stay small, as a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def process(command: Sequence[object], succeeds: Sequence[int] = (0,), cores: Sequence[int] = ()) -> Cost:
    began, pin = time.perf_counter(), (lambda: os.sched_setaffinity(0, cores)) if cores else None
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=pin
    ) as child:
        said, (_, status, usage) = child.stderr.read(), os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in succeeds:
        raise RuntimeError(f"{command} failed: {said.decode()}")
    return Cost(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6)


def through_command(name: str, sizes: Sequence[Path]) -> list[Cost]:
    feature = CASES[name]
    return [
        _best(inputs, lambda inputs: process([*MOUTHED, *_words(feature, inputs)], feature.succeeds))
        for inputs in sizes
    ]


def through_python(name: str, sizes: Sequence[Path]) -> list[Cost]:
    feature = CASES[name]

    def once(inputs: Path) -> Cost:
        work = feature.python(inputs) if feature.python else lambda: _call(feature, inputs)
        return Cost(_seconds(work), memory_mb("VmHWM"))

    with _scratch_folder(sizes[0]):
        once(sizes[0])  # loads the libraries
    return [_best(inputs, once) for inputs in sizes]


def through_server(name: str, sizes: Sequence[Path]) -> list[Cost]:
    ready = CASES[name].server

    def once(inputs: Path) -> Cost:
        shutil.rmtree(studio, ignore_errors=True)
        seconds = _seconds(ready(inputs, url))
        status = Path(f"/proc/{server.pid}/status").read_text()
        return Cost(seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6)

    with _scratch_folder(sizes[0]):
        command = [*MOUTHED, "serve", "--port", "0", "--out", studio := Path("studio").resolve()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[1]
                once(sizes[0])
                return [_best(inputs, once) for inputs in sizes]
            finally:
                server.terminate()


def _best(inputs: Path, once: Callable[[Path], Cost]) -> Cost:
    """Repeat only what is quick."""
    costs: list[Cost] = []
    while len(costs) < _MOST_RUNS and sum(cost.seconds for cost in costs) < _PATIENCE_S:
        with _scratch_folder(inputs):
            costs.append(once(inputs))
    return min(costs)


@contextmanager
def _scratch_folder(inputs: Path) -> Iterator[None]:
    """Work in a new folder, with an empty cache."""
    with TemporaryDirectory(dir=inputs.parent) as folder, chdir(folder):
        shutil.copytree(inputs / "store", "store")
        os.environ["MOUTHED_CACHE"] = folder
        yield


def _words(feature: Case, inputs: Path) -> list[str]:
    words = []
    for word in re.sub(r"\{(\d+)\}", lambda count: str(int(count[1]) * int(inputs.name)), feature.command).split():
        words += sorted(map(str, inputs.glob(word.removeprefix("{in}/")))) if word.startswith("{in}/") else [word]
    return words


def _call(feature: Case, inputs: Path) -> None:
    from mouthed.cli import main

    try:
        with redirect_stderr(said := StringIO()), Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            main(_words(feature, inputs))
    except SystemExit as stop:
        if stop.code not in feature.succeeds:
            raise RuntimeError(f"{feature.command} failed: {said.getvalue()}") from None


def _seconds(work: Work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
