"""Timing a model on a simulated recording. This imports little, so that loading the libraries is timed too."""

import platform
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from mouthed.core.files import scratch_folder
from mouthed.core.model import VERIFY, ModelInfo, read_metadata
from mouthed.core.parallel import cores
from mouthed.sensors.registry import locate, sensor_named

if TYPE_CHECKING:
    from mouthed.bench.stages import Reading, Verifying


@dataclass(frozen=True)
class Timing:
    sensor: str
    machine: str
    threads: int
    recording: str
    seconds: float  # of the recording
    start_ms: float  # loading the libraries and the model, and the first answer
    peak_memory_mb: float | None  # of the whole process until then; Windows does not tell
    front_end_ms: float  # this and the rest are medians, from samples in memory
    network_ms: float  # with decoding or scoring
    total_ms: float
    real_time_factor: float  # the time taken for each second of recording
    live_real_time_factor: float | None  # the same as a stream with partial results, where the model has one


def bench(model: Path | str, threads: int = 1, runs: int = 10) -> Timing:
    """Call this first in a fresh process, or `start_ms` and the memory tell of other work."""
    info = read_metadata(folder := locate(model), ModelInfo)
    with scratch_folder() as scratch:
        with ProcessPoolExecutor(1, get_context("spawn")) as other:  # the simulator's time and memory do not count
            path, what = other.submit(_prepare, info, folder, scratch).result()
        start_ms, (subject, recording) = _timed(_start, info, folder, threads, path)
        peak_mb = _peak_memory_mb()
        recording = subject.sensor.in_memory(recording)
    stages_ms = []
    for _ in range(runs):
        front_end_ms, heard = _timed(subject.front_end, subject.sensor.in_memory(recording))
        stages_ms.append((front_end_ms, _timed(subject.answer, heard)[0]))
    live_ms = [took for took, streams in (_timed(subject.live, recording) for _ in range(min(runs, 3))) if streams]
    total_ms = median(map(sum, stages_ms))
    return Timing(
        sensor=info.sensor,
        machine=f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}, cores: {cores()}",
        threads=threads,
        recording=f"simulated {what}",
        seconds=round(recording.seconds, 2),
        start_ms=round(start_ms),
        peak_memory_mb=peak_mb,
        front_end_ms=round(median(first for first, _ in stages_ms), 2),
        network_ms=round(median(second for _, second in stages_ms), 2),
        total_ms=round(total_ms, 2),
        real_time_factor=round(total_ms / 1000 / recording.seconds, 5),
        live_real_time_factor=round(median(live_ms) / 1000 / recording.seconds, 5) if live_ms else None,
    )


def _prepare(info: ModelInfo, folder: Path, scratch: Path) -> tuple[Path, str]:
    """Also read the sample once, so that kernels are compiled before anything is timed."""
    path, what = sensor_named(info.sensor).sample(info.front_end, scratch)
    _start(info, folder, 1, path)
    return path, what


def _start(info: ModelInfo, folder: Path, threads: int, path: Path) -> tuple[Reading | Verifying, Any]:
    from mouthed.bench.stages import Reading, Verifying

    subject = Verifying(folder, threads) if info.task == VERIFY else Reading(folder, threads)
    subject.answer(subject.front_end(recording := subject.open(path)))
    return subject, recording


def _timed(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work(*arguments)
    return 1000 * (time.perf_counter() - began), result


def _peak_memory_mb() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
