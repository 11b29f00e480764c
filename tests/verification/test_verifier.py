import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import keyring
import numpy as np
import pytest
from fixtures.vibration import KEY, PEOPLE, STARTER, MemoryKeyring
from keyring.backends.chainer import ChainerBackend
from scipy.signal import butter, lfilter, resample

from mouthed import MouthedError, Verifier
from mouthed.cli.demo import demo_verifier
from mouthed.sensors.registry import locate
from mouthed.sensors.vibration.fingerprint import Contour
from mouthed.sensors.vibration.formats import write_table
from mouthed.sensors.vibration.simulator.signals import band_noise
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.model import VerificationModel
from mouthed.verification.replay_detection import replayed
from mouthed.verification.store import SEALED, Store


def fail(verifier, says, times, user="a"):
    return [verifier.verify(says("stranger"), user).reason for _ in range(times)]


def saved(log, path):
    write_table(path, log)
    return path


def test_users_are_accepted_and_named_and_others_are_not(verifier, says):
    assert verifier.verify(says("a"), "a").reason == "match"
    assert verifier.verify(says("b")).user == "b"
    wrong = verifier.verify(says("b"), "a")
    assert (bool(wrong), wrong.reason, wrong.score) == (False, "no_match", None)
    nobody = verifier.verify(says("stranger"), score=True)
    assert (nobody.accepted, nobody.user) == (False, None) and nobody.score < verifier.model.calibration.threshold()


def test_a_loudspeaker_has_the_voice_and_fails_the_face_check_however_it_is_shaken(wearers, starter):
    rng, template = np.random.default_rng(0), starter.scorer.enroll([starter.embed(Utterance.of(wearers.spoken(0, 0)))])
    logs = [wearers.played(0, take) for take in range(10)]
    scores = [starter.scorer.score(template, starter.embed(Utterance.of(log))) for log in logs]
    assert np.median(scores) > starter.calibration.threshold()
    shaken = [
        replace(log, samples=log.samples + level_ms2 * band_noise(len(log.samples), 3, 6, 1, rng))
        for log in logs
        for level_ms2 in (0, 0.05, 1)
    ]
    assert not any(starter.is_live(Utterance.of(log)) for log in shaken)


def test_the_face_check_is_part_of_the_decision(wearers, verifier):
    assert verifier.verify(wearers.played(0, 0), "a").reason == "no_face_movement"


def test_three_failures_lock_out_and_each_further_one_doubles_the_delay(verifier, says, clock):
    assert fail(verifier, says, 3) == ["no_match"] * 3
    for delay_s in (60, 120, 240):
        restarted = Verifier(verifier.model, Store(verifier.store.folder, KEY))
        decision = restarted.verify(says("a"), "a")
        assert (decision.reason, decision.retry_after_s) == ("locked_out", delay_s)
        clock[0] += delay_s
        assert fail(verifier, says, 1) == ["no_match"]
    assert verifier.verify(says("b"), "b")
    clock[0] += 480
    assert verifier.verify(says("a"), "a")
    assert [user.failures for user in verifier.store.users()] == [0, 0]


def test_moving_the_clock_back_shortens_no_lockout(verifier, says, clock):
    fail(verifier, says, 2)
    clock[0] -= 10**6
    fail(verifier, says, 1)
    assert verifier.verify(says("a"), "a").reason == "locked_out"
    clock[0] += 10**6
    assert verifier.verify(says("a"), "a").reason == "locked_out"


def test_enrolling_again_or_revoking_clears_no_lockout(verifier, says):
    fail(verifier, says, 3)
    with pytest.raises(MouthedError, match="already enrolled"):
        verifier.enroll("a", [says("a"), says("a")])
    verifier.enroll("a", [says("a"), says("a")], replace=True)
    assert verifier.verify(says("a"), "a").reason == "locked_out"
    verifier.store.revoke("a")
    assert "nobody named 'a'" in verifier.verify(says("a"), "a").message
    verifier.enroll("a", [says("a"), says("a")])
    assert verifier.verify(says("a"), "a").reason == "locked_out"


def test_a_locked_user_is_not_chosen_among_several(verifier, says):
    fail(verifier, says, 3)
    assert not verifier.verify(says("a"))
    assert verifier.verify(says("b")).user == "b"


def test_choosing_among_several_has_a_shared_limit(wearers, verifier, says):
    reasons = [verifier.verify(wearers.played(person, take)).reason for take, person in enumerate((0, 1, 0))]
    assert "locked_out" not in reasons
    assert verifier.verify(says("b")).reason == "locked_out"
    assert verifier.verify(says("b"), "b")
    assert verifier.verify(says("b")).reason == "locked_out"


def test_one_users_successes_buy_no_tries_at_another(wearers, verifier, says):
    for take in range(3):
        assert not verifier.verify(wearers.played(0, take))
        assert verifier.verify(says("b"))
    assert verifier.verify(says("a"), "a").reason == "locked_out"


def test_choosing_among_several_raises_the_threshold(verifier, says, monkeypatch):
    calibration = verifier.model.calibration
    between = (calibration.threshold(1) + calibration.threshold(2)) / 2
    first, second = says("a"), says("a")
    monkeypatch.setattr(verifier.model.scorer, "score", lambda *_: between)
    assert verifier.verify(first, "a")
    assert verifier.verify(second).reason == "undecided"


def test_parallel_attempts_get_three_tries_in_all(verifier, says):
    def attempt(log):
        return Verifier(verifier.model, Store(verifier.store.folder, KEY)).verify(log, "a").reason

    with ThreadPoolExecutor(8) as pool:
        reasons = list(pool.map(attempt, [says("stranger") for _ in range(8)]))
    assert sorted(reasons) == ["locked_out"] * 5 + ["no_match"] * 3


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_while_scoring_counts_as_a_failure_and_nothing_needs_pytorch(verifier, says, tmp_path):
    program = (
        "import os, sys, mouthed\n"
        "sys.modules['torch'] = None\n"
        f"verifier = mouthed.Verifier.load({STARTER!r}, sys.argv[1], secret={KEY!r})\n"
        "verifier.model.scorer.score = lambda *_: os.kill(os.getpid(), 9)\n"
        "verifier.verify(sys.argv[2], 'a')"
    )
    log = saved(says("a"), tmp_path / "log.csv")
    assert subprocess.run([sys.executable, "-c", program, verifier.store.folder, log]).returncode == -signal.SIGKILL
    assert verifier.store.users()[0].failures == 1
    assert verifier.verify(log, "a").reason == "replayed"


DISGUISES = {
    "as it was": lambda samples, rng: samples,
    "scaled, with an offset": lambda samples, rng: 0.31 * samples + 2,
    "cut": lambda samples, rng: samples[333:-500],
    "delayed": lambda samples, rng: np.r_[samples[0] + rng.normal(0, 0.004, (1777, 3)), samples],
    "rolled": lambda samples, rng: np.roll(samples, 900, axis=0),
    "shifted by half a sample": lambda samples, rng: resample(samples, 2 * len(samples))[1::2],
    "axes swapped and turned": lambda samples, rng: -samples[:, ::-1],
    "with noise": lambda samples, rng: samples + rng.normal(0, 0.02, samples.shape),
    "8% slower": lambda samples, rng: resample(samples, round(1.08 * len(samples))),
    "filtered": lambda samples, rng: lfilter(*butter(2, 0.5), samples - samples[0], axis=0) + samples[0],
    "every 97th sample missing": lambda samples, rng: np.delete(samples, np.s_[::97], 0),
    "packets missing": lambda samples, rng: samples[np.arange(len(samples)) % 400 > 20],
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_log_is_taken_once(wearers, verifier, says, disguise):
    used = says("a")
    assert verifier.verify(used, "a")
    for log in (used, wearers.spoken(PEOPLE["a"], 0)):  # the second is from the enrolment
        again = replace(log, samples=DISGUISES[disguise](log.samples, np.random.default_rng(0)))
        assert verifier.verify(again, "a").reason == "replayed"


def test_saying_the_same_words_again_is_no_replay(wearers):
    contours = [Contour.of(Utterance.of(wearers.spoken(0, take, "thank you"))) for take in range(60)]
    history = [contour.fingerprint() for contour in contours]
    assert [replayed(contour, history) for contour in contours] == [[take] for take in range(60)]


def test_enrolment_takes_no_log_twice_and_then_changes_nothing(wearers, verifier, says):
    before, log = (verifier.store.folder / SEALED).read_bytes(), says("stranger")
    for logs in ([log, log], [log, wearers.spoken(PEOPLE["b"], 0)]):
        with pytest.raises(MouthedError, match="log 2: this log has been presented"):
            verifier.enroll("c", logs)
    assert (verifier.store.folder / SEALED).read_bytes() == before


def test_a_user_may_enrol_again_with_their_own_logs_which_stay_spent(wearers, verifier, says):
    accepted, rejected = says("a"), says("stranger")
    assert verifier.verify(accepted, "a") and not verifier.verify(rejected, "a")
    own = [accepted, *(wearers.spoken(PEOPLE["a"], take) for take in range(3))]
    verifier.enroll("a", own, replace=True)
    verifier.store.revoke("a")
    verifier.enroll("a", own)
    assert verifier.verify(own[1], "a").reason == "replayed"
    with pytest.raises(MouthedError, match="not as this user's"):
        verifier.enroll("a", [*own, rejected], replace=True)


def test_embed_and_score_need_no_store_and_agree_with_verify(wearers, verifier, says, tmp_path):
    alone, log = Verifier.load(STARTER, tmp_path / "none"), says("a")
    enrolment = [wearers.spoken(PEOPLE["a"], take) for take in range(6)]
    template = sum(map(alone.embed, enrolment))
    score = alone.score(log, enrolment)
    assert score == pytest.approx(alone.embed(log) @ template / np.linalg.norm(template), abs=1e-5)
    assert score == pytest.approx(verifier.verify(log, "a", score=True).score, abs=1e-5)
    assert score > alone.threshold > alone.score(says("b"), enrolment) and not (tmp_path / "none").exists()


def test_the_store_is_private_and_shows_nothing(verifier, says, tmp_path):
    name, store = "../../Zoe\u0308\x1b[2J", Store(tmp_path / "new", KEY)
    Verifier(verifier.model, store).enroll(name, [says("a"), says("a")])
    assert [user.name for user in store.users()] == ["../../Zoë\x1b[2J"]
    assert {path.stat().st_mode & 0o077 for path in (store.folder, *store.folder.iterdir())} == {0}
    with store.opened() as (state, _):
        sealed = (store.folder / SEALED).read_bytes()
        assert b"Zo" not in sealed[:200] and b"template" not in sealed
        assert len(state.to_bytes()) < 4000  # the two logs hold 20,000 numbers


@pytest.mark.parametrize("place", [0, 19, 32, 60, 85, 100, 2000, -1])
def test_one_changed_bit_anywhere_rejects(verifier, says, place):
    content = bytearray((path := verifier.store.folder / SEALED).read_bytes())
    content[place] ^= 1
    path.write_bytes(content)
    assert verifier.verify(says("a"), "a").reason == "error"


def test_a_missing_emptied_or_foreign_store_rejects_and_is_not_made_anew(verifier, says, tmp_path):
    path, foreign = verifier.store.folder / SEALED, Store(tmp_path / "foreign", bytes(32))
    Verifier(verifier.model, foreign).enroll("a", [says("a"), says("a")])
    for damage in (lambda: shutil.copy(foreign.folder / SEALED, path), lambda: path.write_bytes(b""), path.unlink):
        damage()
        assert verifier.verify(says("a"), "a").reason == "error"
        with pytest.raises(MouthedError, match=r"[Rr]estore it"):
            verifier.enroll("c", [says("a"), says("a")])
    assert not Verifier(verifier.model, Store(tmp_path / "none", KEY)).verify(says("a"), "a")
    assert not (tmp_path / "none").exists()


def test_a_full_disk_or_a_nan_rejects(verifier, says, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in verifier.verify(says("a"), "a").message
    log = says("a")
    monkeypatch.setattr(verifier.model.scorer, "score", lambda *_: np.nan)
    assert not verifier.verify(log, "a")


def test_a_template_works_only_with_the_weights_that_made_it(verifier, says, tmp_path):
    graph = shutil.copytree(locate(STARTER), tmp_path / "model") / "voice.onnx"
    content = bytearray(graph.read_bytes())
    content[len(content) // 2] ^= 1
    graph.write_bytes(content)
    other = Verifier.load(graph.parent, verifier.store.folder, secret=KEY)
    assert "enrolled with another model" in other.verify(says("a"), "a").message


def test_a_slow_sensor_must_score_higher(wearers, starter):
    full = Utterance.of(log := wearers.spoken(0, 0))
    slow = Utterance.of(replace(log, samples=resample(log.samples, round(0.8 * len(log.samples))), rate_hz=800))
    for utterance, margin in ((full, 0), (slow, starter.info.inference.narrow_margin)):
        heard = starter.embed(utterance)
        assert starter.scorer.score(starter.scorer.enroll([heard]), heard) == pytest.approx(1 - margin)
    assert margin > 0.01


def test_the_starter_refuses_real_logs(verifier, says):
    real = replace(says("a"), simulated=False)
    assert "auth calibrate" in verifier.verify(real, "a").message
    with pytest.raises(MouthedError, match="auth calibrate"):
        verifier.enroll("c", [real])
    assert verifier.store.users()[0].failures == 0


def test_a_store_of_format_1_still_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "stored/store-format-1.sealed", tmp_path / SEALED)
    [user] = Store(tmp_path, "format one").users()
    assert (user.name, user.logs, user.failures) == ("wearer", 2, 1)
    with pytest.raises(MouthedError, match="passphrase or key is wrong"):
        Store(tmp_path, "format two").users()
    with pytest.raises(MouthedError, match="MOUTHED_PASSPHRASE"):
        Store(tmp_path).users()


@pytest.mark.parametrize("version", [1, 2])
def test_users_of_every_store_format_stay_enrolled_and_their_logs_stay_spent(wearers, starter, tmp_path, version):
    shutil.copy(Path(__file__).parents[1] / f"stored/enrolled-format-{version}.sealed", tmp_path / SEALED)
    verifier = Verifier(starter, Store(tmp_path, KEY))
    assert [(user.name, user.logs, user.failures) for user in verifier.store.users()] == [("a", 6, 1)]
    assert verifier.verify(wearers.spoken(0, 12), "a").reason == "replayed"
    assert verifier.verify(replace(wearers.spoken(0, 13), samples=-wearers.spoken(0, 13).samples), "a")
    assert verifier.verify(wearers.spoken(0, 3), "a").reason == "replayed"
    verifier.enroll("a", [wearers.spoken(0, take) for take in range(6)], replace=True)


@pytest.fixture
def chain(monkeypatch):
    """A secure keyring, and behind it one that keeps a plain file."""
    secure, plain = MemoryKeyring(), MemoryKeyring()
    plain.priority = 0.5
    monkeypatch.setattr(ChainerBackend, "backends", [secure, plain])
    monkeypatch.setattr(keyring.core, "_keyring_backend", ChainerBackend())
    return secure, plain


@pytest.mark.parametrize("failure", [NotImplementedError, keyring.errors.KeyringLocked, None])
def test_a_chain_of_keyrings_never_falls_through_to_a_plain_file(starter, says, chain, tmp_path, failure):
    secure, plain = chain
    secure.set_password = Mock(side_effect=failure)
    with pytest.raises(MouthedError, match="MOUTHED_PASSPHRASE"):
        Verifier(starter, Store(tmp_path)).enroll("a", [says("a"), says("a")])
    assert not plain.secrets and not (tmp_path / SEALED).exists()


def test_a_key_that_lies_in_a_plain_file_is_moved_to_safety(starter, says, chain, tmp_path):
    secure, plain = chain
    Verifier(starter, Store(tmp_path)).enroll("a", [says("a"), says("a")])
    secure.secrets, plain.secrets = plain.secrets, secure.secrets
    assert len(Store(tmp_path).users()) == 1 and (len(secure.secrets), plain.secrets) == (1, {})


def test_a_keyring_that_is_not_secure_is_not_used(starter, says, own_keyring, tmp_path):
    own_keyring.priority = 0.5
    with pytest.raises(MouthedError, match="MOUTHED_PASSPHRASE"):
        Verifier(starter, Store(tmp_path)).enroll("a", [says("a"), says("a")])
    assert not own_keyring.secrets and not (tmp_path / SEALED).exists()


def test_the_commands_and_their_exit_codes(wearers, cli, says, own_keyring, tmp_path):
    names, store = (tmp_path / f"{number}.csv" for number in count()), ("--store", tmp_path / "store")

    def verify(log, *more):
        return cli("auth", "verify", STARTER, log, "--user", "a\x1b", *store, *more)

    logs = [saved(wearers.spoken(PEOPLE["a"], take), next(names)) for take in range(6)]
    assert cli("auth", "enroll", STARTER, *logs, "--user", "a\x1b", *store).code == 0
    assert len(own_keyring.secrets) == 1
    accepted = verify(saved(says("a"), next(names)), "--json")
    assert (accepted.code, accepted.json["accepted"], accepted.json["user"]) == (0, True, "a\x1b")
    assert "score" not in accepted.json
    assert verify(saved(says("b"), next(names)), "--json", "--score").json["score"] < 1
    missing = verify(tmp_path / "missing.csv", "--json")
    assert (missing.code, missing.json["accepted"]) == (2, False) and "missing.csv" in missing.err
    assert [verify(log).code for log in logs[:3]] == [1, 1, 3]
    assert "a\\x1b" in (listed := cli("auth", "list", *store).out) and "for 60 s" in listed
    assert cli("auth", "revoke", "--user", "a\x1b", *store).code == 0
    assert json.loads(cli("auth", "list", *store, "--json").out) == {"users": []}


def test_the_demo_accepts_the_wearer_and_leaves_no_store(capsys, own_keyring, tmp_path):
    demo_verifier(tmp_path / "demo", 0)
    decisions = [line.split("  ")[-1].strip() for line in capsys.readouterr().out.splitlines()[3:]]
    assert decisions[:4] == ["accepted", "rejected: replayed", "undecided: asks for one more command", "accepted"]
    reasons = ["another voice", "no face movement", "another voice", "locked out"]
    assert decisions[4:] == [f"rejected: {reason}" for reason in reasons]
    assert not own_keyring.secrets and not list(tmp_path.rglob(SEALED))


def test_models_of_another_task_are_refused_by_name():
    with pytest.raises(MouthedError, match="auth train"):
        VerificationModel("starter:depth")
