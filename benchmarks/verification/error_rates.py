"""Error rates of a verifier on a corpus folder with enroll.csv, test.csv and test-walking.csv."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy.signal import resample_poly

from mouthed import Hints, VibrationLog
from mouthed.core.progress import NO_PROGRESS
from mouthed.metrics.detection import Trials
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.evaluation import EmbeddedLog, VerifierEvaluation, hear
from mouthed.verification.model import VerificationModel
from mouthed.verification.takes import named_rows


def print_gap(name: str, changed: Trials, usual: Trials) -> None:
    """Both hold the same pairs of log and person, in the same order."""
    gap = usual.estimate(lambda weights: changed.eer(weights) - usual.eer(weights))
    points = ", ".join(f"{100 * figure:+.2f}" for figure in (gap.value, gap.low, gap.high))
    print(f"{name}: EER {changed.eer():.2%}; gap, low and high in points: {points}")


def at_800_hz(model: VerificationModel, heard: EmbeddedLog) -> EmbeddedLog:
    log = SENSOR.read(heard.row.path, Hints())
    slower = resample_poly(log.samples - log.samples.mean(0), 800, round(log.rate_hz), padtype="line")
    utterance = Utterance.of(VibrationLog(slower, 800))
    return replace(heard, voice=model.embed(utterance), is_live=model.is_live(utterance))


def print_identification(result: VerifierEvaluation, candidates: int) -> None:
    """Offer each log to a few people drawn at random: once without its speaker among them, and once with."""
    rng, threshold = np.random.default_rng(0), result.model.calibration.threshold(candidates)
    scores, own = (values.reshape(len(result.tests), -1) for values in (result.trials.scores, result.trials.genuine))
    others = rng.permuted(np.tile(scores[~own].reshape(len(scores), -1), (20, 1)), axis=1)
    found = np.tile(scores[own], 20) > np.maximum(others[:, : candidates - 1].max(1), threshold)
    print(f"among {candidates}: strangers accepted {np.mean(others[:, :candidates].max(1) > threshold):.2%},", end=" ")
    print(f"users named {found.mean():.1%} (voice alone)")


def main(model: str, corpus: Path, quick: bool = False) -> None:
    loaded = VerificationModel(model)
    enrolment, still, walking = (
        hear(loaded, named_rows(corpus / f"{name}.csv"), Hints(), NO_PROGRESS)
        for name in ("enroll", "test", "test-walking")
    )
    results = {
        "still": VerifierEvaluation(loaded, enrolment, still),
        "walking": VerifierEvaluation(loaded, enrolment, walking),
    }
    if not quick:
        results["800 Hz"] = VerifierEvaluation(
            loaded, *([at_800_hz(loaded, one) for one in part] for part in (enrolment, still))
        )
    usual = results["still"]
    for name, result in results.items():
        print(f"{name}: {sum(one.failure is not None for one in result.tests)} of {len(result.tests)} logs unusable")
        for figure, rate in result.overall.items():
            print(f"  {figure}: {rate.value:.2%} ({rate.low:.2%} to {rate.high:.2%})")
        print_gap(name, result.trials, usual.trials)
    for logs in (1, 2, 4):
        print_gap(f"enrolled on {logs}", usual.with_first(logs), usual.trials)
    if silence := usual.silence:
        print(f"silence alone: EER {silence.eer_estimate()}")
    for value, chosen in usual.groups("gender").items():
        rates = usual.rates(chosen)
        print(f"gender {value}: " + ", ".join(f"{name} {rates[name]}" for name in ("eer", "tpr", "tnr")))
    gender = {one.row.speaker_key: one.row.columns.get("gender") for one in (*enrolment, *still)}
    alike = usual.rates(
        np.equal(*([gender[n] for n in names] for names in (usual.trials.claimed, usual.trials.actual)))
    )
    print(f"impostors of the victim's gender only: EER {alike['eer']}, TNR {alike['tnr']}")
    for candidates in (2, 5, 20):
        print_identification(usual, candidates)


if __name__ == "__main__":
    typer.run(main)
