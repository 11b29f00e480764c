import numpy as np
import pytest

from mouthed.data.dataset import read_manifest
from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.simulator.people import COMMANDS, SAFARI_VISEMES, Script
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.text.visemes import VISEMES


def test_the_commands_use_all_eleven_visemes(wearers):
    rng = np.random.default_rng(0)
    used = {name for text in COMMANDS for name, _, _ in Script.of(text, wearers.person(0).habits, rng).spans}
    assert (len(set(COMMANDS)), len(used)) == (30, 11)
    assert sorted(shape for shapes, _, _ in SAFARI_VISEMES.values() for shape in shapes) == sorted(VISEMES)


def test_a_simulated_log_has_gravity_and_its_wearers_pitch(wearers):
    utterance = Utterance.of(log := wearers.spoken(2, 0))
    pitch_hz = voice.pitch_hz(voice.harmonics(voice.spectra(voice.windows(utterance.signal)[utterance.sounding])))
    assert np.median(pitch_hz) == pytest.approx(wearers.person(2).pitch_hz, rel=0.12)
    assert np.linalg.norm(log.samples.mean(0)) == pytest.approx(9.80665, abs=0.01)


def test_the_loudspeaker_moves_the_headset_in_time_with_the_voice(wearers):
    gestures = [Utterance.of(wearers.played(0, take)).gesture() for take in range(8)]
    pauses, speech = (
        np.mean([np.diff(g.movement, axis=0)[(g.loudness[1:] > 0.3) == loud].std() for g in gestures])
        for loud in (False, True)
    )
    assert speech > 1.5 * pauses


def test_simulate_is_seeded_and_marks_what_it_writes(cli, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli("simulate", "vibration", tmp_path / name, "--speakers", 1, "--takes", 4, "--seed", seed).code == 0
    a, b, c = (read_manifest(tmp_path / name / "test.csv") for name in "abc")
    assert a[0].path.read_bytes() == b[0].path.read_bytes() != c[0].path.read_bytes()
    assert {row.columns["attack"] for row in a} == {"", "blind", "replay", "mimic"}
    assert a[0].simulated and cli("check", a[0].path, "--json").json["simulated"]
    assert "already exists" in cli("simulate", "vibration", tmp_path / "a").err
