"""The processor time and peak memory of one feature through each interface. Linux only."""

import os
import re
import resource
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

import psutil

from benchmarks.common import memory_mb
from benchmarks.performance.cases import CASES, Case, Work

MOUTHED = (sys.executable, "-m", "mouthed")
_MOST_RUNS, _PATIENCE_S = 3, 1.0
_SETTLE_S = 2.0  # for the spare worker to start


class Cost(NamedTuple):
    seconds: float  # of the processor, in all processes
    peak_mb: float  # of the largest process
    elapsed_s: float = 0.0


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
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, time.perf_counter() - began)


def through_command(name: str, sizes: Sequence[Path]) -> list[Cost]:
    """At the usual size only: more input costs what it does in Python."""
    feature = CASES[name]
    return [_best(sizes[0], lambda inputs: process([*MOUTHED, *_words(feature, inputs)], feature.succeeds))]


def through_python(name: str, sizes: Sequence[Path]) -> list[Cost]:
    feature = CASES[name]

    def once(inputs: Path) -> Cost:
        work = feature.python(inputs) if feature.python else lambda: _call(feature, inputs)
        return Cost(_seconds(work), memory_mb("VmHWM"))

    with _scratch_folder(sizes[0]):
        once(sizes[0])  # loads the libraries
    return [_best(inputs, once) for inputs in sizes]


def through_server(name: str, sizes: Sequence[Path], way: str = "server") -> list[Cost]:
    """The client's own time is not counted."""
    ready = getattr(CASES[name], way)

    def once(inputs: Path) -> Cost:
        work, before_s = ready(inputs, url), tree_cpu_s(server.pid)
        work()
        statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in process_tree(server.pid))
        peak_kb = max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses)
        return Cost(tree_cpu_s(server.pid) - before_s, peak_kb * 1024 / 1e6)

    with _scratch_folder(sizes[0]):
        command = [*MOUTHED, "serve", "--port", "0", "--out", Path("studio").resolve()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[1]
                once(sizes[0])
                time.sleep(_SETTLE_S)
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
    def used_s() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began_s = used_s()
    work()
    return used_s() - began_s


def process_tree(pid: int) -> list[psutil.Process]:
    return [parent := psutil.Process(pid), *parent.children()]


def tree_cpu_s(pid: int) -> float:
    """Return the processor time that a server and its workers have used, in steps of 10 ms."""
    return sum(sum(each.cpu_times()[:2]) for each in process_tree(pid))
