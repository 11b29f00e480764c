"""Pass rate of the liveness detector on people who walk, after brief training with each method of motion removal."""

from pathlib import Path

import numpy as np
import torch
import typer
from torch.nn import functional

from mouthed import Hints
from mouthed.core.progress import NO_PROGRESS
from mouthed.metrics.detection import Trials, weighted_share
from mouthed.sensors.vibration.bands import FRAME, movement_band
from mouthed.sensors.vibration.motion_removal import MotionRemover, motion_remover
from mouthed.sensors.vibration.simulator.body import walking
from mouthed.sensors.vibration.synchrony import synchrony
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.training.models.liveness import LivenessDetector
from mouthed.training.verification.config import Face
from mouthed.training.verification.objectives import LivenessObjective
from mouthed.verification.takes import named_rows, read_people


def walked(utterance: Utterance, remove: MotionRemover, rng: np.random.Generator) -> np.ndarray:
    gesture = utterance.gesture()
    steps = movement_band(walking(FRAME * len(gesture), rng)) / utterance.voice_ms2
    return synchrony(gesture.loudness, remove(gesture.movement + steps))


def passes(remove: MotionRemover, heard: list[Utterance], unheard: list[Utterance], steps: int) -> np.ndarray:
    """Return whether each unheard log passes with simulated walking added."""
    torch.manual_seed(0)
    objective = LivenessObjective(
        Face(width=32, pairs=12, forgeries=4000), [one.gesture() for one in heard], remove, np.random.default_rng(0)
    )
    network, rng = LivenessDetector(32), np.random.default_rng(1)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, steps, pct_start=0.1, anneal_strategy="linear")
    for _ in range(steps):
        examples, live = objective.batch()
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(network(examples), live).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        threshold, still = objective.threshold(network.eval(), [one.gesture() for one in unheard])
        walkers = (walked(one, remove, rng) for one in unheard)
        passed = np.array([network(torch.from_numpy(one)[None]).item() > threshold for one in walkers])
    print(f"passes {still:.1%} still, {passed.mean():.1%} walking")
    return passed


def main(manifest: Path, steps: int = 600, diffusion_steps: int = 1) -> None:
    takes = read_people(named_rows(manifest), Hints(), NO_PROGRESS)
    held = sorted({take.speaker for take in takes})[::4]
    heard, unheard = ([t.utterance for t in takes if (t.speaker in held) == out] for out in (False, True))
    results = []
    for motion in ("highpass", "diffusion"):
        print(motion, end=": ")
        results.append(passes(motion_remover({"motion": motion, "steps": diffusion_steps}), heard, unheard, steps))
    gains, speakers = results[1] - results[0].astype(int), np.array([t.speaker for t in takes if t.speaker in held])
    gap = Trials(gains, speakers, speakers).estimate(lambda weights: weighted_share(gains, speakers != "", weights))
    print(f"diffusion less high-pass, walking: {gap}")


if __name__ == "__main__":
    typer.run(main)
