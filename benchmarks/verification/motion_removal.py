"""How well each method restores the face's movement, when simulated body motion is added to a manifest's logs."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import typer

from mouthed import Hints
from mouthed.core.progress import NO_PROGRESS
from mouthed.sensors.vibration.bands import movement_band
from mouthed.sensors.vibration.motion_removal import MotionRemover, high_pass, reverse_diffusion
from mouthed.sensors.vibration.simulator.body import MOTIONS
from mouthed.verification.takes import named_rows, read_people

REMOVERS: dict[str, MotionRemover] = {
    "nothing": lambda movement: movement - movement.mean(0),
    **{f"high-pass at {hz} Hz": partial(high_pass, cutoff_hz=hz) for hz in (2, 4, 8, 16)},
    **{f"diffusion, {steps} steps": partial(reverse_diffusion, steps=steps) for steps in (1, 4, 100)},
}


def main(manifest: Path, logs: int = 40) -> None:
    """Prints the median error as a share of the still wearer's movement. Returning zeros would give 1."""
    takes, rng = read_people(named_rows(manifest), Hints(), NO_PROGRESS), np.random.default_rng(1)
    still = [take.utterance for take in takes[:: max(len(takes) // logs, 1)]]
    bodies = {
        name: [movement_band(motion(len(one.signal), rng)) / one.voice_ms2 for one in still]
        for name, motion in MOTIONS.items()
    }
    print(f"{'':24}" + "".join(f"{name:>11}" for name in (*MOTIONS, "ms")))
    for name, remove in REMOVERS.items():
        began, errors = time.perf_counter(), []
        for added in bodies.values():
            pairs = zip((one.bands.movement for one in still), added, strict=True)
            errors.append(np.median([(remove(face + body) - face).std() / face.std() for face, body in pairs]))
        each_ms = 1000 * (time.perf_counter() - began) / (len(still) * len(bodies))
        print(f"{name:24}" + "".join(f"{figure:11.2f}" for figure in (*errors, each_ms)))


if __name__ == "__main__":
    typer.run(main)
