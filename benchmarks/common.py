"""What the benchmarks share: running the command line, and comparing two models on the same recordings."""

import json
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.metrics.bootstrap import Estimate, ratio
from mouthed.metrics.error_rates import Outcome


def mouthed(*arguments: object) -> str:
    """Run a command as a user would, and return what it prints."""
    return subprocess.check_output([sys.executable, "-m", "mouthed", *map(str, arguments)], text=True)


def fastest_ms(work: Callable[[], object], runs: int = 5) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=runs))


def memory_mb(field: str) -> float:
    """Read VmRSS (now) or VmHWM (the peak) of this process. Linux only."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def evaluate(*arguments: object) -> dict[str, Any]:
    return json.loads(mouthed("evaluate", *arguments, "--json"))


def rate(result: dict[str, Any], name: str = "wer") -> Estimate:
    return Estimate(result[name], *result["intervals"][name])


def paired_gap(one: dict[str, Any], other: dict[str, Any]) -> Estimate:
    """Return one evaluation's WER less the other's, resampling recordings. Both list them in the same order."""
    ours, theirs = (
        np.array([Outcome("", row["reference"], row["text"]).counts[0] for row in result["results"]])
        for result in (one, other)
    )
    return ratio(ours[:, 0] - theirs[:, 0], ours[:, 1])
