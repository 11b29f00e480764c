"""Each person's displacement through a whole recording, as a table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.core.files import atomic_file
from mouthed.sonar.clips import SonarClip
from mouthed.sonar.frontend import probe_of
from mouthed.sonar.receiver.circles import displacement_m
from mouthed.sonar.receiver.stream import OVERLAP_S, Receiver, stretches

RATE_HZ = 100


def displacements(clip: SonarClip, separating: bool = True) -> Iterator[np.ndarray]:
    """Yield blocks [frames, 1 + beams]: the time in seconds, then millimetres; NaN where the probe is missing."""
    probe, end_s = probe_of(clip, {}), clip.start_s + clip.seconds
    receiver, spans = Receiver(clip.audio, probe, clip.played, separating), list(stretches(clip.start_s, end_s))
    done, failures, overlap = round(clip.start_s * RATE_HZ), [], np.empty((0, len(probe.shifts_s)))
    for start_s, stop_s in spans:
        times_s = np.arange(done, int(stop_s * RATE_HZ)) / RATE_HZ
        try:
            echoes = receiver.echoes(start_s, stop_s)
            paths_m = (displacement_m(one, [e for e in echoes if e is not one and separating]) for one in echoes)
            block_mm = 1000 * np.array([np.interp(times_s, echoes[0].times_s, path_m) for path_m in paths_m]).T
        except NoSignalError as error:
            failures.append(error)
            block_mm = np.full((len(times_s), overlap.shape[1]), np.nan)
        if len(failures) == len(spans):
            raise failures[0]
        if len(overlap):  # each stretch has its own zero
            block_mm += np.nan_to_num(np.median(overlap - block_mm[: len(overlap)], 0))
        kept = len(times_s) - round(OVERLAP_S / 2 * RATE_HZ) * (stop_s != spans[-1][1])
        done, overlap = done + kept, block_mm[kept:]
        yield np.c_[times_s, block_mm][:kept]


def write_motion(path: Path, clip: SonarClip, separating: bool = True) -> None:
    beams = range(len(probe_of(clip, {}).shifts_s))
    with atomic_file(path) as file:
        file.write(",".join(["time_s", *(f"beam{beam}_mm" for beam in beams)]).encode() + b"\n")
        for block in displacements(clip, separating):
            np.savetxt(file, block, ["%.2f", *["%.4f"] * len(beams)], ",")
