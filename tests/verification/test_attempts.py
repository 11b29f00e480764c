"""Attempts that are neither a plain match nor an impostor: a device's fault, body motion, and an undecided score."""

from dataclasses import replace

import numpy as np
import pytest
from fixtures.vibration import KEY, STARTER
from scipy.signal import resample_poly

from mouthed import MouthedError, VibrationLog
from mouthed.sensors.vibration.formats import write_table
from mouthed.sensors.vibration.simulator.body import walking
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.attempt import MAX_EXCUSED, UNDECIDED_S
from mouthed.verification.model import VIEWS


def failures(verifier):
    return verifier.store.users()[0].failures


def changed(log, change, **fields):
    return replace(log, samples=change(log.samples), **fields)


def at_800_hz(log):
    return changed(log, lambda samples: resample_poly(samples, 4, 5, padtype="mean"), rate_hz=800)


def with_losses(log, every, size):
    kept = np.flatnonzero(np.arange(len(log.samples)) % every < every - size)
    return replace(VibrationLog.with_gaps(kept, log.samples[kept], log.rate_hz), simulated=True)


def filled(log, every, size, fill):
    at = np.arange(len(log.samples))
    held = np.minimum(at, at // every * every + every - size)
    return changed(log, lambda samples: np.where((at == held)[:, None], samples, fill * samples[held]))


def in_heavy_motion(log):
    return changed(log, lambda samples: samples + 2 * walking(len(samples), np.random.default_rng(0)))


HARMLESS = {
    "inverted axes": lambda log: changed(log, np.negative),
    "inverted, without gravity": lambda log: changed(log, lambda samples: samples.mean(0) - samples),
    "one axis inverted": lambda log: changed(log, lambda samples: samples * [1, -1, 1]),
    "a faster sensor": lambda log: changed(log, lambda x: resample_poly(x, 2, 1, padtype="mean"), rate_hz=2000),
    "each sample twice": lambda log: changed(log, lambda samples: samples.repeat(2, 0), rate_hz=2000),
    "a few lost packets": lambda log: with_losses(log, 900, 20),
    "a few packets filled with zeros": lambda log: filled(log, 900, 20, 0),
}
FAULTS = {
    "sampled at 800 Hz, and the enrolment was at 1000 Hz": at_800_hz,
    "500 Hz without its repeated samples": lambda log: changed(log, lambda samples: samples[::2].repeat(2, 0)),
    "packets are lost": lambda log: with_losses(log, 100, 12),
    "samples are missing": lambda log: filled(log, 100, 12, 1),
    "axis y is clipped": lambda log: changed(log, lambda samples: samples.clip(max=np.median(samples[:, 1]))),
}


@pytest.mark.parametrize("quirk", HARMLESS)
def test_a_devices_quirks_hardly_change_the_score(wearers, verifier, says, quirk):
    log = says("a")
    decision = verifier.verify(HARMLESS[quirk](log), "a", score=True)
    clean = verifier.score(log, [wearers.spoken(0, take) for take in range(6)])
    assert decision and decision.score == pytest.approx(clean, abs=0.05)


@pytest.mark.parametrize("cause", FAULTS)
def test_a_devices_fault_is_named_and_is_no_failure(verifier, says, cause):
    log = says("a")
    decision = verifier.verify(FAULTS[cause](log), "a", score=True)
    assert (decision.reason, decision.score, failures(verifier)) == ("bad_input", None, 0) and cause in decision.message
    assert verifier.verify(log, "a")


def test_a_user_who_enrolled_on_a_slow_sensor_is_heard_through_its_band(wearers, verifier):
    logs = [wearers.spoken(0, take) for take in range(20, 27)]
    slow = list(map(at_800_hz, logs))
    assert verifier.score(logs[0], slow[1:]) == pytest.approx(verifier.score(slow[0], slow[1:]), abs=0.1)


def test_slow_sensors_share_one_band_edge_so_that_theirs_is_no_trait(wearers):
    utterance = Utterance.of(wearers.spoken(0, 0))
    native, narrowed = (VIEWS["detailed"](one, None) for one in (replace(utterance, rate_hz=900), utterance.narrowed()))
    np.testing.assert_array_equal(native, narrowed)


def test_motion_that_hides_the_face_says_nothing_of_the_voice_and_locks_nobody_out(verifier, says):
    own, other = (verifier.verify(in_heavy_motion(says(name)), "a", score=True) for name in ("a", "stranger"))
    assert own == other and (own.reason, own.score) == ("too_much_motion", None) and "Stand still" in own.message
    assert {verifier.verify(in_heavy_motion(says("a")), "a").reason for _ in range(3)} == {"too_much_motion"}
    assert failures(verifier) == 0 and verifier.verify(says("a"), "a")


def test_free_tries_at_the_liveness_check_run_out_until_the_wearer_stands_still(verifier, says, monkeypatch):
    hidden = in_heavy_motion(says("stranger"))
    for _ in range(MAX_EXCUSED):
        verifier.verify(hidden, "a")
    monkeypatch.setattr(verifier.model, "is_live", lambda _: True)
    assert verifier.verify(in_heavy_motion(says("a")), "a").reason == "too_much_motion"
    assert verifier.verify(says("a"), "a")
    assert verifier.verify(in_heavy_motion(says("a")), "a").reason != "too_much_motion"


@pytest.fixture
def scoring(verifier, says, monkeypatch):
    """Makes an attempt whose command has a chosen score, and whose pair of commands has another."""
    limits = verifier.model.calibration.limits()
    values = {"low": limits.undecided - 0.01, "middle": limits.accept - 0.01, "high": limits.combined + 0.01}

    def attempt(alone, together=None):
        scores = {1: values[alone], 2: values.get(together)}
        monkeypatch.setattr(verifier.model.scorer, "score", lambda _, voice: scores[len(voice.vectors)])
        return verifier.verify(says("a"), "a").reason

    return attempt


def test_an_undecided_attempt_is_settled_by_one_more_within_the_same_three(verifier, scoring):
    assert [scoring("middle"), scoring("middle", "high")] == ["undecided", "match"]
    assert [scoring("middle"), scoring("middle", "middle"), scoring("middle")] == ["undecided", "no_match", "no_match"]
    assert scoring("high") == "locked_out"


def test_a_first_command_helps_neither_a_clear_stranger_nor_a_late_speaker(scoring, clock):
    assert [scoring("middle"), scoring("low", "high"), scoring("high")] == ["undecided", "no_match", "match"]
    assert scoring("middle") == "undecided"
    clock[0] += UNDECIDED_S + 1
    assert scoring("middle", "high") == "undecided"


def joined(*logs):
    """Return the logs one after another, with a second of the sensor's noise between them."""
    pauses = np.random.default_rng(0).normal(0, 0.004, (len(logs), 1000, 3))
    parts = [np.r_[pause, log.samples - log.samples.mean(0)] for pause, log in zip(pauses, logs, strict=True)]
    return np.concatenate(parts) + logs[0].samples.mean(0)


@pytest.mark.parametrize("chunk", [37, 10**5])
def test_a_stream_decides_on_each_command_and_not_on_a_knock(verifier, says, chunk):
    own = says("a")
    samples, stream = joined(own, says("b"), own), verifier.stream("a", rate_hz=1000, simulated=True)
    samples[300:450] += np.random.default_rng(1).normal(0, 0.5, (150, 3))
    decisions = [one for at in range(0, len(samples), chunk) for one in stream.push(samples[at : at + chunk])]
    assert [one.reason for one in decisions + stream.flush()] == ["match", "no_match", "replayed"]
    with pytest.raises(MouthedError, match="same axes"):
        stream.push(samples[:, :2])


@pytest.mark.parametrize(("stays_on", "reason"), [(True, "match"), (False, "too_much_motion")])
def test_liveness_carries_over_only_while_the_headset_stays_on(verifier, says, stays_on, reason):
    stream, still, second = verifier.stream("a", rate_hz=1000, simulated=True), joined(says("a")), joined(says("a"))
    assert stream.push(still, worn=True) + stream.flush()
    stream.push(still[:100], worn=stays_on)
    sway = np.random.default_rng(0).normal(0, 1, (len(second) // 50 + 1, 3))
    moving = second + resample_poly(sway, 50, 1)[: len(second)]
    assert [one.reason for one in stream.push(moving, worn=True) + stream.flush()] == [reason]


def test_listen_reads_a_logs_lines_as_they_come(cli, verifier, says, tmp_path, monkeypatch):
    write_table(tmp_path / "log.csv", VibrationLog(joined(says("b"), says("a")), 1000, simulated=True))
    monkeypatch.setattr("mouthed.cli.auth_options.passphrase_in", lambda _: KEY)
    run = cli("auth", "listen", STARTER, tmp_path / "log.csv", "--store", verifier.store.folder)
    assert (run.code, [line.split(":")[0] for line in run.out.splitlines()]) == (0, ["Accepted b", "Accepted a"])
