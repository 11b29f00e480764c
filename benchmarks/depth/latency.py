"""Time and peak memory of transcribing one depth clip, and the same clip ten times as long, on one thread."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import typer

import mouthed as package
from benchmarks.common import fastest_ms, memory_mb, mouthed


def main(model: str, clip: Path, reference: Path | None = None) -> None:
    """--reference is a script that times another recipe on the clip, and prints JSON with total_ms."""
    mouthed("transcribe", model, clip)  # compiles the kernels, if this is the first use since installing
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with np.load(clip) as stored:
        depth, camera = stored["depth"], (float(stored["depth_scale"]), stored["intrinsics"], float(stored["fps"]))
    before_mb = memory_mb("VmRSS")
    recognizer = package.Recognizer.load(model, threads=1)
    print(f"text: {recognizer.transcribe(package.DepthClip(depth, *camera)).text}")
    loaded = memory_mb("VmHWM") - before_mb
    print(f"peak memory beyond the clip, with the libraries and the model: {loaded:.0f} MB")
    print(f"peak memory of the whole process, less the clip: {memory_mb('VmHWM') - depth.nbytes / 1e6:.0f} MB")

    ours_ms = fastest_ms(lambda: recognizer.transcribe(package.DepthClip(depth, *camera)))
    longer = package.DepthClip([*depth, *depth[::-1]] * 5, *camera)
    longer_ms = fastest_ms(lambda: recognizer.transcribe(longer))
    print(f"arrays to text: {ours_ms:.1f} ms; ten times as long: {longer_ms:.0f} ms")
    if reference:
        theirs_ms = json.loads(subprocess.check_output([sys.executable, reference, clip]))["total_ms"]
        print(f"reference: {theirs_ms} ms, which is {theirs_ms / ours_ms:.1f} times as long")
    print(f"file to text: {fastest_ms(lambda: recognizer.transcribe(clip)):.0f} ms")
    print(f"mouthed transcribe, whole process: {fastest_ms(lambda: mouthed('transcribe', model, clip), 3):.0f} ms")
    print(f"mouthed --help: {fastest_ms(lambda: mouthed('--help'), 3):.0f} ms")


if __name__ == "__main__":
    typer.run(main)
