import shutil
from dataclasses import replace

import numpy as np
import pytest
from fixtures.vibration import STARTER
from scipy.stats import norm
from sklearn.metrics import roc_curve

from mouthed import MouthedError, Verifier, read_manifest
from mouthed.api.verification import calibrate_verifier
from mouthed.metrics.detection import Trials
from mouthed.verification.calibration import Calibration, PairedTrials
from mouthed.verification.model import VerificationModel
from mouthed.verification.store import Store


def normal_trials(people, logs, seed):
    """Impostors score N(0, 1), of which half the variance belongs to the pair. Genuine scores are 3 higher."""
    rng, names = np.random.default_rng(seed), np.arange(people).astype(str)
    pairs = np.repeat(rng.normal(size=(people, people)) + 3 * 2**0.5 * np.eye(people), logs, axis=0)
    return Trials.of_table((pairs + rng.normal(size=pairs.shape)) / 2**0.5, names, np.repeat(names, logs))


def paired_trials(people, logs, seed):
    """Two commands together score as their mean does, at the same variance."""
    first = normal_trials(people, logs, seed)
    second = np.roll(first.scores.reshape(people, logs, people), -1, 1).ravel()
    return PairedTrials(first, second, (first.scores + second) / 3**0.5)


def test_eer_and_min_dcf_agree_with_scikit_learn_and_the_formula():
    trials = normal_trials(100, 2, 0)
    accepts, hits, _ = roc_curve(trials.genuine, trials.scores, drop_intermediate=False)
    assert trials.eer() == pytest.approx(np.interp(0, accepts + hits - 1, accepts))
    assert trials.min_dcf() == pytest.approx(np.min(1 - hits + 99 * accepts))
    estimate = trials.estimate(trials.eer)
    assert estimate.low < norm.cdf(-1.5) < estimate.high
    assert replace(trials, scores=np.zeros(len(trials.scores))).eer() == 0.5


def test_thresholds_err_on_the_safe_side_also_among_several():
    calibrations = [Calibration.of(paired_trials(20, 4, seed), 0.01, False) for seed in range(10)]
    rates = np.array([[n * norm.sf(one.threshold(n)) for n in (1, 4, 50)] for one in calibrations])
    assert (np.mean(rates <= 0.01, axis=0) >= 0.8).all()
    assert np.median(rates[:, 0]) > 0.002


def test_a_second_command_admits_more_owners_within_the_same_false_accept_rate():
    limits, unseen = Calibration.of(paired_trials(60, 4, 0), 0.02, False).limits(), paired_trials(200, 4, 1)
    genuine, at_once = unseen.first.genuine, unseen.first.scores > limits.accept
    in_the_end = unseen.deciding(limits.accept, limits.undecided) > limits.combined
    assert at_once[~genuine].mean() < in_the_end[~genuine].mean() <= 0.02
    assert in_the_end[genuine].mean() > at_once[genuine].mean() + 0.01


def test_calibration_refuses_to_write_a_model_that_would_reject_its_owners(wearer_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(VerificationModel, "is_live", lambda *_: False)
    with pytest.raises(MouthedError, match=r"accept only 0.0%.*face check passes 0%.*auth train"):
        calibrate_verifier(STARTER, read_manifest(wearer_corpus / "manifest.csv")[:84], out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(("people", "rate", "cause"), [(19, 0.05, "needs 20 people"), (20, 0.001, "on 56 people")])
def test_a_rate_that_the_data_cannot_show_is_refused(people, rate, cause):
    with pytest.raises(MouthedError, match=cause):
        Calibration.of(paired_trials(people, 5, 0), rate, False)


def test_calibrating_on_real_logs_admits_them_and_keeps_users_enrolled(wearers, cli, wearer_corpus, tmp_path):
    real = shutil.copytree(wearer_corpus, tmp_path / "real", ignore=shutil.ignore_patterns("*-blind-*", "*-mimic-*"))
    for path in real.iterdir():
        path.write_text(path.read_text().replace("simulated", "other"))
    assert cli("auth", "calibrate", STARTER, real / "manifest.csv", "--out", tmp_path / "model").code == 0
    Verifier.load(STARTER, tmp_path / "store", secret=bytes(32)).enroll(
        "a", [wearers.spoken(0, take) for take in range(6)]
    )
    model = VerificationModel(tmp_path / "model")

    def accepted(person, take):
        """Each attempt meets the store as it was enrolled, so that no lockout decides it."""
        store = Store(shutil.copytree(tmp_path / "store", tmp_path / f"store-{person}-{take}"), bytes(32))
        decision = Verifier(model, store).verify(replace(wearers.spoken(person, take), simulated=False), "a")
        assert decision.reason in ("match", "no_match", "undecided", "no_face_movement"), decision.message
        return decision.accepted

    # Every one of these logs counts: none is chosen by how it scores. Measured: 28 of 30, and 0 of 30.
    own, others = [accepted(0, take) for take in range(10, 40)], [accepted(person, 0) for person in range(1, 31)]
    assert np.mean(own) >= 0.8 and np.mean(others) <= 0.1

    assert cli("auth", "calibrate", tmp_path / "model", "--rate", 0.05, "--out", tmp_path / "lax").code == 0
    assert VerificationModel(tmp_path / "lax").calibration.threshold() < model.calibration.threshold()
    assert "cannot show" in cli("auth", "calibrate", tmp_path / "model", "--rate", 0.001, "--out", tmp_path / "x").err
    assert "already exists" in cli("auth", "calibrate", tmp_path / "model", "--out", tmp_path / "model").err


def test_one_pair_who_sound_alike_does_not_set_the_thresholds_of_identification():
    usual = Calibration.of(paired_trials(40, 2, 0), 0.01, False)
    skewed = replace(usual, thresholds=[9.0, *usual.thresholds[1:]])
    assert usual.rates[0] == 0.002 and skewed.at(0.002).threshold() == 9
    assert usual.threshold(2) < skewed.threshold(20) == usual.threshold(20)
