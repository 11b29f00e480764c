import csv
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy import signal
from scipy.spatial.transform import Rotation

from mouthed import Language
from mouthed.sensors.face.prompts import SONAR_GRAMMAR
from mouthed.sensors.sonar.probe import Sweep, Tones, default_probe
from mouthed.sensors.sonar.simulator.bodies import Face, Reflectors
from mouthed.sensors.sonar.simulator.room import Room, SeatedPerson, record

BARE = Room(direct_db=-200, walls=0, noise_db=-200, mismatch=0)
RATE = BARE.rate_hz


def point(distance_m, speed_m_s=0.0, angle_deg=0.0):
    return SeatedPerson(
        angle_deg, distance_m, [Reflectors(speed_m_s * np.arange(200)[:, None] / 100, np.ones((200, 1)), 100)]
    )


def hear(probe, *sitters, **room):
    return record(probe, sitters, 1, replace(BARE, **room), np.random.default_rng(0), None).astype(float)


def frequency_hz(samples):
    phase = np.unwrap(np.angle(signal.hilbert(samples)))[RATE // 5 : -RATE // 5]
    return np.polyfit(np.arange(len(phase)) / RATE, phase, 1)[0] / (2 * np.pi)


def db(samples, other):
    return 20 * np.log10(samples.std() / other.std())


def test_an_echo_takes_twice_the_distance_over_the_speed_of_sound():
    sweep = signal.chirp(np.arange(RATE // 4) / RATE, 20_000, 0.25, 22_000)
    heard = hear(Sweep("sawtooth"), point(1.2))[: RATE // 2 - 1]
    lag = np.abs(signal.hilbert(signal.correlate(heard, sweep, "valid"))).argmax()
    assert lag / RATE == pytest.approx(2 * 1.2 / 343, abs=2e-5)


def test_doppler_and_drift():
    assert frequency_hz(hear(Tones((21_000,)), point(1, 0.05))) == pytest.approx(21_000 * (1 - 0.1 / 343), abs=0.02)
    assert frequency_hz(hear(Tones((21_000,)), point(1), drift_ppm=80)) == pytest.approx(21_001.68, abs=0.02)


def test_levels():
    tone = Tones((21_000,))
    mouth = hear(tone, point(1.5))
    assert db(hear(tone, point(0.75)), mouth) == pytest.approx(40 * np.log10(2) + 1.5 * 0.55, abs=0.1)
    assert db(hear(tone, point(1.5, angle_deg=60)), mouth) == pytest.approx(-6.02, abs=0.1)
    assert 26.5 < db(hear(tone, point(1.5), direct_db=30), mouth) < 33.5
    hz, power = signal.welch(hear(tone, point(1.5), noise_db=-20) - mouth, RATE, nperseg=960)
    assert 10 * np.log10(power[abs(hz - 21_000) < 1000].mean() * 2000 / mouth.var()) == pytest.approx(-20, abs=0.5)


def test_mismatch_fills_the_nulls():
    tones, absent = Tones((20_000, 21_000), (0, 0)), SeatedPerson(20, 1.5, [])
    leaks_db = []
    for mismatch in (0, 0.2):
        power = signal.welch(hear(tones, point(1.5, angle_deg=-20), absent, mismatch=mismatch), RATE, nperseg=960)[1]
        leaks_db.append(10 * np.log10(power[210] / power[200]))
    assert leaks_db[0] < -50 < -35 < leaks_db[1] < -13


def test_steadying_keeps_the_jaw_and_takes_out_the_head():
    rng = np.random.default_rng(0)
    speaking = np.tile(rng.normal(0, 0.03, (1, 40, 3)), (30, 1, 1))
    speaking[:, :10, 1] += 0.005 * np.sin(np.arange(30))[:, None]
    turns = Rotation.from_rotvec(rng.normal(0, 0.03, (30, 3))).as_matrix()
    moved = Face(speaking @ turns + rng.normal(0, 0.003, (30, 1, 3)), 25).steadied().points.std(0)
    assert moved[10:].max() < 1e-4
    np.testing.assert_allclose(moved[:10, 1], 0.005 / 2**0.5, rtol=0.05)


def test_the_grammar_has_the_papers_41_words():
    assert len(Language("grammar", SONAR_GRAMMAR).automaton.words) == 41


def test_point_clips_become_echoes(cli, tmp_path):
    points = np.random.default_rng(0).normal(0, 0.01, (1, 30, 3)).repeat(50, 0)
    points[:, :8, 2] += 0.003 * np.sin(np.arange(50))[:, None] * (np.abs(np.arange(50) - 25) < 10)[:, None]
    points[3] = np.nan
    np.savez(tmp_path / "clip.npz", points=points, fps=25)
    (tmp_path / "m.csv").write_text("path,text,speaker\n" + "clip.npz,Hello!,s1\n" * 3)
    assert cli("simulate", "sonar", tmp_path / "out", "--motion", tmp_path / "m.csv", "--distance", 1).code == 0
    with (tmp_path / "out/manifest.csv").open() as file:
        rows = [(row["path"], row["beam"], row["text"]) for row in csv.DictReader(file)]
    assert rows == [("00000.wav", "0", "hello"), ("00000.wav", "1", "hello"), ("00002.wav", "0", "hello")]
    assert soundfile.info(tmp_path / "out/00002.wav").duration == 2
    found = cli("check", tmp_path / "out/00002.wav", "--json").json
    assert found["range_m"] == [pytest.approx(1, abs=0.1), None]


def test_a_scene_that_cannot_be_is_refused(cli, tmp_path):
    for flags in (("--users", 2, "--angle", 5), ("--distance", 150), ("--angle", 0, "--angle", 1), ("--rate", 44_100)):
        assert cli("simulate", "sonar", tmp_path / "out", *flags).code == 1
    assert not list(tmp_path.iterdir())
    assert default_probe(4).shifts_s == (0, 0.02, 0.04, 0.06)


def test_impairments_colour_the_band_and_add_a_diffuse_tail():
    sweep = Sweep("sawtooth")
    plain, coloured, hall = (
        np.fft.rfft(hear(sweep, point(1.5), **room)[RATE // 4 : RATE // 2])[5005:5496]
        for room in ({}, {"coloration_db": 20}, {"reverberation_s": 0.1})
    )
    assert np.ptp(20 * np.log10(np.abs(coloured / plain))) == pytest.approx(20, abs=1.5)
    assert db(coloured, plain) == pytest.approx(0, abs=0.5)
    assert db(hall - plain, plain) == pytest.approx(-18, abs=3)


def test_a_corpus_may_hold_other_movement_and_impaired_channels(cli, tmp_path):
    flags = "--speakers", 1, "--takes", 2, "--users", 1, "--rate", 48_000, "--non-speech", 0.5, "--impaired"
    assert cli("simulate", "sonar", tmp_path / "out", *flags).code == 0
    with (tmp_path / "out/manifest.csv").open() as file:
        assert [bool(row["text"]) for row in csv.DictReader(file)] == [True, False]
    assert cli("check", tmp_path / "out/sim0-000-001.wav", "--json").json["moving"] == [True]
