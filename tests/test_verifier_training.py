import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_curve
from wearers import spoken, typical

from mouthed import MouthedError, Verifier
from mouthed.cli import main
from mouthed.core.progress import ProgressCallback
from mouthed.metrics.detection import Trials
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.training.stop_criteria import StopCriteria
from mouthed.training.verification.train import VerifierTrainingOptions, held_out, train
from mouthed.verification.calibration import Calibration
from mouthed.verification.model import VerificationModel
from mouthed.verification.scoring import Embedded, Vote

STARTER = "starter:vibration"
FACE = "[face]\nwidth = 8\npairs = 2\nforgeries = 200\n"


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    with pytest.raises(SystemExit, match="0"):
        main(f"simulate vibration {folder} --speakers 24 --takes 4 --attacks 1 --moving 0.3 --seed 9".split())
    return folder


def normal_trials(people, logs, seed):
    """Impostors score N(0, 1), of which half the variance belongs to the pair. Genuine scores are 3 higher."""
    rng, names = np.random.default_rng(seed), np.arange(people).astype(str)
    pairs = np.repeat(rng.normal(size=(people, people)) + 3 * 2**0.5 * np.eye(people), logs, axis=0)
    return Trials.of_table((pairs + rng.normal(size=pairs.shape)) / 2**0.5, names, np.repeat(names, logs))


def test_eer_and_min_dcf_agree_with_scikit_learn_and_the_formula():
    trials = normal_trials(150, 2, 0)
    accepts, hits, _ = roc_curve(trials.genuine, trials.scores, drop_intermediate=False)
    assert trials.eer() == pytest.approx(np.interp(0, accepts + hits - 1, accepts))
    assert trials.min_dcf() == pytest.approx(np.min(1 - hits + 99 * accepts))
    estimate = trials.estimate(trials.eer)
    assert estimate.low < norm.cdf(-1.5) < estimate.high
    assert replace(trials, scores=np.zeros(len(trials.scores))).eer() == 0.5


def test_thresholds_err_on_the_safe_side_also_among_several():
    calibrations = [Calibration.of(normal_trials(20, 4, seed), 0.01, False) for seed in range(20)]
    rates = np.array([[n * norm.sf(one.threshold(n)) for n in (1, 4, 50)] for one in calibrations])
    assert (np.mean(rates <= 0.01, axis=0) >= 0.8).all()
    assert np.median(rates[:, 0]) > 0.002


@pytest.mark.parametrize(("people", "rate", "cause"), [(19, 0.05, "needs 20 people"), (20, 0.001, "on 56 people")])
def test_a_rate_that_the_data_cannot_show_is_refused(people, rate, cause):
    with pytest.raises(MouthedError, match=cause):
        Calibration.of(normal_trials(people, 50, 0), rate, False)


@pytest.mark.parametrize(("people", "members", "sizes"), [(67, 3, [23] * 3), (20, 3, [12] * 3), (24, 1, [20])])
def test_no_more_people_are_held_out_than_the_threshold_needs(people, members, sizes):
    folds = held_out(people, members, 0.01)
    assert list(map(len, folds)) == sizes and len(set(np.concatenate(folds))) >= 20
    with pytest.raises(MouthedError, match="cannot show"):
        held_out(people, members, 0.0001)


def test_a_users_classifier_gives_the_share_of_visemes_that_vote_for_them():
    rng = np.random.default_rng(0)
    own, anchors, strangers = rng.normal(0, 0.1, (3, 40, 16)) + np.eye(16)[[0, 1, 1], None]
    scorer = Vote(anchors)
    template = scorer.enroll([Embedded(own[:30])])
    assert scorer.score(template, Embedded(np.r_[own[30:33], strangers[:1]])) == pytest.approx(0.755, abs=0.005)


def test_training_resumes_and_gives_a_calibrated_model_that_tells_new_people_apart(people, tmp_path):
    class Killed(Exception):
        pass

    def kill(stage, done):
        if stage == "Training" and done > 0.5:
            raise Killed

    (tmp_path / "tiny.toml").write_text(FACE)
    job, notices = (
        VerifierTrainingOptions(
            people / "manifest.csv", tmp_path / "model", "small", tmp_path / "tiny.toml", StopCriteria(steps=12)
        ),
        [],
    )
    with pytest.raises(Killed):
        train(job, ProgressCallback(update=kill))
    info = train(job, ProgressCallback(notices.append))
    assert "Resuming from step 6." in notices and not (tmp_path / "model.checkpoint").exists()
    assert (info.inference.calibration.people, info.inference.calibration.simulated) == (24, True)
    model = VerificationModel(job.out)
    first, again, other = (model.embed(Utterance.of(spoken(*log))).vectors[0] for log in ((0, 0), (0, 1), (1, 0)))
    assert first @ first == pytest.approx(1) and first @ again > first @ other


def test_the_paper_preset_trains_enrols_and_votes(cli, people, tmp_path):
    voice = "[front_end]\nsteps = 1\n[voice]\nwidth = 14\nlayers = 1\nreliability_width = 1\nbatch = 4\nanchors = 16\n"
    (tmp_path / "tiny.toml").write_text(FACE + voice)
    recipe = ("--preset", "paper", "--config", tmp_path / "tiny.toml", "--steps", 2)
    assert cli("auth", "train", people / "manifest.csv", "--out", tmp_path / "model", *recipe).code == 0
    verifier = Verifier.load(tmp_path / "model", tmp_path / "store", secret=bytes(32))
    verifier.enroll("a", [spoken(0, 0), spoken(0, 1)])
    assert 0 <= verifier.verify(spoken(0, 2), "a", score=True).score <= 1.01
    assert verifier.model.embed(Utterance.of(spoken(0, 2))).vectors.shape[0] > 3
    refused = cli("auth", "calibrate", tmp_path / "model", people / "manifest.csv", "--out", tmp_path / "again")
    assert "was trained on 'sim9-000'" in refused.err


def test_training_refuses_too_few_people_before_it_starts(cli, people, tmp_path):
    lines = (people / "manifest.csv").read_text().splitlines(keepends=True)
    (people / "few.csv").write_text("".join(lines[:9]))
    run = cli("auth", "train", people / "few.csv", "--out", tmp_path / "model")
    assert run.code == 1 and "has 2 people" in run.err and not (tmp_path / "model").exists()


def test_calibrating_on_real_logs_admits_them_and_keeps_users_enrolled(cli, people, tmp_path):
    real = shutil.copytree(people, tmp_path / "real", ignore=shutil.ignore_patterns("*-blind-*", "*-mimic-*"))
    for path in real.iterdir():
        path.write_text(path.read_text().replace("simulated", "other"))
    assert cli("auth", "calibrate", STARTER, real / "manifest.csv", "--out", tmp_path / "model").code == 0
    Verifier.load(STARTER, tmp_path / "store", secret=bytes(32)).enroll("a", [spoken(0, take) for take in range(6)])
    verifier = Verifier.load(tmp_path / "model", tmp_path / "store", secret=bytes(32))
    assert verifier.verify(replace(next(typical(verifier.model, 0)), simulated=False), "a")

    assert cli("auth", "calibrate", tmp_path / "model", "--rate", 0.05, "--out", tmp_path / "lax").code == 0
    assert VerificationModel(tmp_path / "lax").calibration.threshold() < verifier.model.calibration.threshold()
    assert "cannot show" in cli("auth", "calibrate", tmp_path / "model", "--rate", 0.001, "--out", tmp_path / "x").err
    assert "already exists" in cli("auth", "calibrate", tmp_path / "model", "--out", tmp_path / "model").err


def test_evaluate_measures_the_whole_decision_and_counts_a_bad_log_as_rejected(cli, people, tmp_path):
    (people / "bad.csv").write_text((people / "test.csv").read_text() + "lost.csv,sim9-000,,2,lost,,simulated\n")
    run = cli(
        "auth", "evaluate", STARTER, people / "enroll.csv", people / "bad.csv", "--by", "motion", "--json",
        "--plot", tmp_path / "det.svg",
    )  # fmt: skip
    found = json.loads(run.out)
    assert found["eer"] < 0.12 and 0.3 < found["silence_eer"] < 0.7 and found["tnr"] > 0.97
    assert 0.4 < found["tpr"] <= min(found["voice_tpr"], found["face_pass_rate"]) < 1
    assert found["balanced_accuracy"] == pytest.approx((found["tpr"] + found["tnr"]) / 2)
    assert (found["failed"], found["groups"]["motion"]["lost"]["tpr"]) == (1, 0) and "lost.csv" in run.err
    assert found["attacks"]["replay"] == {"attempts": 24, "rejected": 1}
    assert list(found["eer_by_enrolment_size"]) == ["1", "2"]
    assert "motion = still: EER" in (tmp_path / "det.svg").read_text()


def test_models_of_another_task_are_refused_by_name():
    with pytest.raises(MouthedError, match="auth train"):
        VerificationModel("starter:depth")
