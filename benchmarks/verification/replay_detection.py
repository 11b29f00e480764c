"""Replay detection: its recall on disguised logs, its false alarms on new ones, and its time with a long history."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy.signal import resample

from mouthed import Hints, VibrationLog
from mouthed.sensors.vibration.fingerprint import energy_peaks
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.replay_detection import is_replay
from mouthed.verification.takes import named_rows

RNG = np.random.default_rng(0)
DISGUISES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "scaled, shifted and cut": lambda samples: 1 - 3 * samples[RNG.integers(150) : -RNG.integers(1, 150), ::-1],
    "shifted by half a sample": lambda samples: resample(samples, 2 * len(samples))[1::2],
    "up to 4% faster or slower": lambda samples: resample(samples, round(RNG.uniform(0.96, 1.04) * len(samples))),
    "noise of 0.002 m/s2": lambda samples: samples + RNG.normal(0, 0.002, samples.shape),
    "noise of 0.006 m/s2": lambda samples: samples + RNG.normal(0, 0.006, samples.shape),
}


def fingerprint_of(log: VibrationLog) -> np.ndarray:
    return energy_peaks(Utterance.of(log))


def main(manifest: Path, disguised: int = 200) -> None:
    logs = [SENSOR.read(row.path, Hints()) for row in named_rows(manifest)]
    history = list(map(fingerprint_of, logs))
    mistaken = sum(is_replay(history[at], history[:at]) for at in range(len(history)))
    print(f"new logs taken for an earlier one: {mistaken} of {len(logs)}")
    for name, disguise in DISGUISES.items():
        detected = [
            is_replay(fingerprint_of(replace(log, samples=disguise(log.samples))), history) for log in logs[:disguised]
        ]
        print(f"{name}: {sum(detected)} of {len(detected)} detected")
    began = time.perf_counter()
    is_replay(history[0], (history[1:] * 100)[:10_000])
    print(f"against 10,000 logs: {1000 * (time.perf_counter() - began):.0f} ms")


if __name__ == "__main__":
    typer.run(main)
