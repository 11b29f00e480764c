import json

import numpy as np
import pytest
import soundfile

from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, write_probe

RATE = 48_000
SAID = ["what is the weather", "send an email"]


@pytest.fixture(scope="module")
def talk(rooms, person):
    return rooms.long_take(person, SAID)


def test_listen_prints_a_line_for_each_utterance(cli, talk, tmp_path):
    write_npz(tmp_path / "talk.npz", talk[0])
    command = "listen", "starter:depth", "--source", tmp_path / "talk.npz", "--no-paced"
    assert cli(*command).out.splitlines() == SAID
    lines = [json.loads(line) for line in cli(*command, "--json", "--partials").out.splitlines()]
    assert [line["text"] for line in lines if line["final"]] == SAID != [line["text"] for line in lines]
    assert "gives depth" in cli("listen", "starter:sonar", "--source", "realsense").err
    assert "no such source" in cli("listen", "starter:sonar", "--source", "webcam").err
    soundfile.write(tmp_path / "hush.wav", np.zeros(2 * RATE), RATE)
    assert "probe is not in it" in cli("listen", "starter:sonar", "--source", tmp_path / "hush.wav", "--no-paced").err


def test_record_keeps_prompted_takes_and_goes_on_where_it_stopped(cli, talk, tmp_path):
    write_npz(tmp_path / "talk.npz", talk[0])
    (tmp_path / "prompts.txt").write_text("\n".join(SAID))
    flags = "--source", tmp_path / "talk.npz", "--prompts", tmp_path / "prompts.txt", "--out", tmp_path / "mine"
    for wanted in (4, 2):
        assert f"Saved 2 of {wanted}" in cli("record", *flags, "--speaker", "007", "--takes", 2, "--no-paced").out
    result = cli("evaluate", "starter:depth", tmp_path / "mine/manifest.csv", "--by", "speaker", "--json").json
    assert (result["wer"], result["by"]["speaker"]["007"]["recordings"]) == (0, 4)


def test_a_sonar_take_keeps_no_audible_sound(rooms, cli, tmp_path):
    samples = rooms.heard([["volume up"]])
    aloud = 0.3 * np.sin(2 * np.pi * np.cumsum(np.linspace(100, 16_000, len(samples))) / RATE)
    soundfile.write(tmp_path / "room.wav", samples / 2**16 + aloud, RATE)
    write_probe(tmp_path / "probe.json", LAPTOP_PROBE)
    (tmp_path / "prompts.txt").write_text("volume up")
    flags = "--source", tmp_path / "room.wav", "--prompts", tmp_path / "prompts.txt", "--out", tmp_path / "mine"
    assert cli("record", *flags, "--speaker", "a", "--no-paced").code == 0
    [take] = (tmp_path / "mine").glob("*.wav")
    power = np.abs(np.fft.rfft(soundfile.read(take)[0])) ** 2
    assert power[: len(power) * 17 // 24].sum() < 1e-9 * power.sum()
    assert cli("check", take, "--json").json["moving"] == [True]
    assert take.stat().st_mode & 0o077 == 0
