"""Replay detection on a corpus folder with enroll.csv and test.csv: altered copies that pass, and false alarms.

A copy passes if its voice matches, it is live, and it is not found among the fingerprints of the whole corpus.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy.signal import butter, lfilter, resample

from mouthed import Hints, MouthedError
from mouthed.core.progress import NO_PROGRESS
from mouthed.sensors.vibration.fingerprint import Contour
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.model import VerificationModel
from mouthed.verification.replay_detection import replayed
from mouthed.verification.takes import named_rows, read_people

RNG = np.random.default_rng(0)


def noisy(samples: np.ndarray, level_ms2: float) -> np.ndarray:
    return samples + RNG.normal(0, level_ms2, samples.shape)


def stretched(samples: np.ndarray, most: float) -> np.ndarray:
    return resample(samples, round(RNG.uniform(1 - most, 1 + most) * len(samples)))


def without(samples: np.ndarray, share: float, run: int) -> np.ndarray:
    """The times are renumbered, so that the losses do not show."""
    return samples[(RNG.random(len(samples)) > share).repeat(run)[: len(samples)]]


def filtered(samples: np.ndarray) -> np.ndarray:
    return lfilter(*butter(2, RNG.uniform(250, 450), fs=1000), samples - samples[0], axis=0) + samples[0]


ALTERATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "scaled, shifted and cut": lambda samples: 3 * samples[RNG.integers(500) : -RNG.integers(1, 500)],
    "noise of 0.01 m/s2": lambda samples: noisy(samples, 0.01),
    "noise of 0.02 m/s2": lambda samples: noisy(samples, 0.02),
    "noise of 0.04 m/s2": lambda samples: noisy(samples, 0.04),
    "up to 8% faster or slower": lambda samples: stretched(samples, 0.08),
    "low-pass at 250 to 450 Hz": filtered,
    "2% of samples lost": lambda samples: without(samples, 0.02, 1),
    "5% of packets lost": lambda samples: without(samples, 0.05, 20),
    "filtered, 3% off, losses and noise": lambda x: noisy(without(stretched(filtered(x), 0.03), 0.01, 5), 0.01),
}


def main(model: str, corpus: Path, copies: int = 200) -> None:
    loaded = VerificationModel(model)
    enrolment, tests = (read_people(named_rows(corpus / f"{n}.csv"), Hints(), NO_PROGRESS) for n in ("enroll", "test"))
    templates = {
        name: loaded.scorer.enroll([loaded.embed(take.utterance) for take in enrolment if take.speaker == name])
        for name in {take.speaker for take in enrolment}
    }

    def accepted(utterance: Utterance, speaker: str) -> bool:
        score = loaded.scorer.score(templates[speaker], loaded.embed(utterance))
        return score > loaded.calibration.threshold() and loaded.is_live(utterance)

    contours = [Contour.of(take.utterance) for take in (*enrolment, *tests)]
    history = [contour.fingerprint() for contour in contours]
    mistaken = sum(bool(replayed(contour, history[:at])) for at, contour in enumerate(contours))
    print(f"new logs taken for an earlier one: {mistaken} of {len(contours)}")
    originals = [take for take in tests if accepted(take.utterance, take.speaker)]
    logs = [
        (SENSOR.read(originals[at].row.path, Hints()), originals[at].speaker)
        for at in RNG.permutation(len(originals))[:copies]
    ]
    for name, alter in ALTERATIONS.items():
        matching = passing = 0
        for log, speaker in logs:
            try:
                copy = Utterance.of(replace(log, samples=alter(log.samples)))
            except MouthedError:
                continue
            if accepted(copy, speaker):
                matching, passing = matching + 1, passing + (not replayed(Contour.of(copy), history))
        print(f"{name}: of {len(logs)}, {matching} would be accepted without replay detection, and {passing} with it")
    began = time.process_time()
    replayed(contours[0], (history[1:] * 10_000)[:10_000])
    print(f"against 10,000 logs: {1000 * (time.process_time() - began):.0f} ms")


if __name__ == "__main__":
    typer.run(main)
