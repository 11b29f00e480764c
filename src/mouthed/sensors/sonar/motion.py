"""Each person's displacement through a whole recording, as a table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mouthed.core.files import atomic_file
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.frontend import probe_of
from mouthed.sensors.sonar.receiver.iq_circle_fit import displacement_m
from mouthed.sensors.sonar.receiver.stream import Frames, Receiver, stitched

RATE_HZ = 100


def displacements(clip: SonarClip, separating: bool = True) -> Iterator[np.ndarray]:
    """Yield blocks [frames, 1 + beams]: the time in seconds, then millimetres; NaN where the probe is missing."""
    probe = probe_of(clip, {})
    receiver = Receiver(clip.audio, probe, clip.played, clip.start_s, separating)

    def hear(start_s: float, end_s: float, times_s: np.ndarray) -> np.ndarray:
        echoes = receiver.hear(start_s, end_s).echoes
        paths_m = (displacement_m(one, [e for e in echoes if e is not one and separating]) for one in echoes)
        return np.transpose([times_s, *(1000 * np.interp(times_s, echoes[0].times_s, path_m) for path_m in paths_m)])

    def missing(times_s: np.ndarray) -> np.ndarray:
        return np.c_[times_s, np.full((len(times_s), len(probe.shifts_s)), np.nan)]

    frames = Frames(clip.start_s, RATE_HZ, int(clip.seconds * RATE_HZ))
    return stitched((clip.start_s, clip.start_s + clip.seconds), frames, hear, missing, _align_offset)


def _align_offset(block: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Shift a stretch's arbitrary zero to agree with the previous stretch where they overlap."""
    return block + np.nan_to_num(np.median(overlap - block[: len(overlap)], 0))


def write_motion(path: Path, rows: np.ndarray) -> None:
    """Write what `displacements` gives as CSV."""
    beams = range(rows.shape[1] - 1)
    with atomic_file(path) as file:
        file.write(",".join(["time_s", *(f"beam{beam}_mm" for beam in beams)]).encode() + b"\n")
        np.savetxt(file, rows, ["%.2f", *["%.4f"] * len(beams)], ",")
