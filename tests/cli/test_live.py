import json
import os
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import mouthed
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.face.motion import speak
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, write_probe
from mouthed.sensors.video.formats import write_landmarks
from mouthed.sensors.video.simulator import Person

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


@pytest.fixture(scope="module")
def mouthing(tmp_path_factory):
    """Return a function that writes landmarks of one person, who says each text after its seconds of rest."""
    person, folder = Person.draw(np.random.default_rng(3)), tmp_path_factory.mktemp("mouthing")

    def write(*parts):
        rng, frames = np.random.default_rng(len(list(folder.iterdir()))), []
        for rest_s, text in parts:
            motion = speak(text, person.habits, 25, rng)
            first, last = (25 * motion.word_times_s[[0, -1], [0, 1]]).round().astype(int) + np.array([-2, 4])
            frames += [0 * motion.articulators[0]] * round(25 * rest_s) + list(motion.articulators[first:last])
        points = person.rest + np.tensordot(frames + [0 * frames[0]] * 20, person.articulation, 1)
        clip = mouthed.LandmarkClip((points + np.array([320, 200, 0])) / (640, 480, 640), 640, 480, 25)
        write_landmarks(path := folder / f"{len(list(folder.iterdir()))}.npz", clip)
        return path

    return write


def test_record_keeps_phrases_as_typed_and_whole_across_a_pause(mouthing, tmp_path):
    source = mouthing((1, "see plus"), (0.5, "plus"), (2, "see sharp"))
    done = mouthed.record(source, ["C++", "---", " C# "], speaker="me", out=tmp_path, takes=1, paced=False)
    takes = mouthed.read_manifest(done.manifest)
    assert [row.columns["text"] for row in takes] == ["C++", "C#"]
    assert takes.recording(0).seconds > takes.recording(1).seconds + 0.5
    assert mouthed.record(source, ["c++"], speaker="me", out=tmp_path, takes=1).wanted == 0


def test_listen_speaks_types_and_runs_commands_with_text_as_data(cli, mouthing, tmp_path, monkeypatch):
    phrases = {"-v $(touch x); `touch x`": "what time is it", "Lights on!": "please open the window"}
    rows = [
        {"path": mouthing((rest_s, spoken)), "text": text}
        for text, spoken in phrases.items()
        for rest_s in (0.7, 0.8, 0.9)
    ]
    mouthed.teach("starter:video", mouthed.Dataset.from_rows(rows), out=tmp_path / "mine")
    (voice := tmp_path / ("say" if sys.platform == "darwin" else "espeak-ng")).write_text("#!/bin/sh\ncat >> spoken\n")
    voice.chmod(0o700)
    typed = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    keyboard = SimpleNamespace(Controller=lambda: SimpleNamespace(type=typed.append))
    monkeypatch.setitem(sys.modules, "pynput.keyboard", keyboard)
    source = mouthing(*((1.5, spoken) for spoken in phrases.values()))

    def listen(actions, *flags):
        (tmp_path / "actions.toml").write_text(actions, "utf-8-sig")
        flags += "--actions", "actions.toml"
        return cli("listen", "mine", "--source", source, "--no-paced", *flags)

    assert listen('"lights on" = ["touch", "lit; $HOME"]', "--speak", "--type").out.splitlines() == list(phrases)
    assert (typed, (tmp_path / "spoken").read_text()) == ([f"{text} " for text in phrases], "".join(phrases))
    deadline = time.monotonic() + 20
    while not (tmp_path / "lit; $HOME").exists():
        assert time.monotonic() < deadline
    assert not (tmp_path / "x").exists()
    assert listen("", "--wake", next(iter(phrases))).out == "Lights on!\n"
    for actions, cause in {
        '"lights on" = "touch lit"': "not a list",
        '"lights off" = ["touch"]': "never answers",
        '"lights on" = ["no-such-program"]': "was not found",
        '"lights on" = ["touch"]\n"Lights On" = ["touch"]': "same phrase",
        "lights on: touch": "Write each line as",
    }.items():
        assert cause in listen(actions).err
