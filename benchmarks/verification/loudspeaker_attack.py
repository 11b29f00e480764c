"""How often a simulated loudspeaker that plays a user's own voice is rejected, also with tricks that add movement.

The corpus folder has enroll.csv and test.csv. The voice is taken from each genuine test log. If test-walking.csv has
the same logs with real walking added, that walking is tried too.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer
from scipy.ndimage import gaussian_filter1d

from mouthed import Hints, MouthedError, VibrationLog
from mouthed.core.progress import NO_PROGRESS
from mouthed.metrics.detection import Trials
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.simulator.body import MOVING
from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.signals import at_level, band_noise
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.model import VerificationModel
from mouthed.verification.takes import named_rows, read_people


def replays(heard: Utterance, steps: np.ndarray | None, rng: np.random.Generator) -> Iterator[tuple[str, VibrationLog]]:
    headset, voice = HeadsetFit.draw(rng), heard.signal
    plain = headset.replayed(voice, rng)
    shake = band_noise(len(voice), 3, rng.uniform(2, 12), 1, rng)
    in_time = shake * gaussian_filter1d(np.abs(voice), 100)[:, None]
    yield "held still", plain
    for motion in MOVING:
        yield f"simulated {motion}", headset.replayed(voice, rng, motion)
    if steps is not None:
        yield "real walking", VibrationLog(plain.samples + steps[: len(voice)], plain.rate_hz)
        untouched = heard.bands.voice * heard.voice_ms2 + plain.samples.mean(0)
        yield "real walking, no push", VibrationLog(untouched + steps[: len(voice)], plain.rate_hz)
    yield "with white noise", VibrationLog(plain.samples + rng.normal(0, 0.008, plain.samples.shape), plain.rate_hz)
    for name, movement in (("shaken", shake), ("shaken in time", in_time)):
        yield name, VibrationLog(plain.samples + at_level(movement, 0.02 * 25 ** rng.random()), plain.rate_hz)


def real_steps(corpus: Path) -> dict[Path, np.ndarray]:
    """Return what walking adds to each still test log."""
    if not (corpus / "test-walking.csv").exists():
        return {}
    pairs = zip(named_rows(corpus / "test.csv"), named_rows(corpus / "test-walking.csv"), strict=True)
    return {a.path: SENSOR.read(b.path, Hints()).samples - SENSOR.read(a.path, Hints()).samples for a, b in pairs}


def main(model: str, corpus: Path, seed: int = 0) -> None:
    loaded, rng = VerificationModel(model), np.random.default_rng(seed)
    enrolment, tests = (read_people(named_rows(corpus / f"{n}.csv"), Hints(), NO_PROGRESS) for n in ("enroll", "test"))
    templates = {
        name: loaded.scorer.enroll([loaded.embed(take.utterance) for take in enrolment if take.speaker == name])
        for name in {take.speaker for take in enrolment}
    }
    outcomes, steps = defaultdict(list), real_steps(corpus)
    for take in tests:
        for kind, log in replays(take.utterance, steps.get(take.row.path), rng):
            try:
                utterance = Utterance.of(log)
            except MouthedError:  # not scored, and so not counted
                continue
            score = loaded.scorer.score(templates[take.speaker], loaded.embed(utterance))
            outcomes[kind].append((take.speaker, score > loaded.calibration.threshold(), loaded.is_live(utterance)))
    for kind, each in outcomes.items():
        victims, voice, face = map(np.array, zip(*each, strict=True))
        rejected = Trials(voice, victims, victims).share(~(voice & face), np.ones(len(each), bool))
        alone = f"by liveness detection alone {1 - face.mean():.1%}, by the voice alone {1 - voice.mean():.1%}"
        print(f"{kind}: {(voice & face).sum()} of {len(each)} accepted; rejected {rejected}; {alone}")


if __name__ == "__main__":
    typer.run(main)
