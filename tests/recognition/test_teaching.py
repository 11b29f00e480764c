import json
import subprocess
import sys

import numpy as np
import pytest

from mouthed import Recognizer
from mouthed.recognition.decoders.dtw import Template, TemplateSet
from mouthed.sensors.depth.formats.npz import write_npz

PHRASES = ["lights on please", "включи музыку", "明日の天気"]
OTHERS = ["open the window", "bat", "pat"]


@pytest.fixture(scope="module")
def takes(person, tmp_path_factory):
    """Four takes of each phrase. The manifests hold the first three."""
    folder, rng = tmp_path_factory.mktemp("takes"), np.random.default_rng(0)
    for index, text in enumerate(PHRASES + OTHERS):
        for take in range(4):
            write_npz(folder / f"{index}-{take}.npz", person.say(text, "handheld", rng).clip)
    for name, chosen in (("first", (0, 1, 2)), ("window", (3,)), ("alike", (0, 4, 5))):
        rows = (f"{index}-{take}.npz,{(PHRASES + OTHERS)[index]},me\n" for index in chosen for take in range(3))
        (folder / f"{name}.csv").write_text("path,text,speaker\n" + "".join(rows), "utf-8")
    return folder


@pytest.fixture(scope="module")
def model(takes):
    """Taught in a process that cannot import PyTorch."""
    script = "import sys; sys.modules['torch'] = None; from mouthed.cli import main; main()"
    command = [sys.executable, "-c", script, "teach", "starter:depth", takes / "first.csv", "--out", takes / "model"]
    subprocess.run(command, check=True)
    return takes / "model"


def read(model, takes, **options):
    return [Recognizer.load(model).transcribe(takes / f"{index}-3.npz", **options).text for index in range(4)]


def test_own_phrases_in_any_script_and_none_of_them(model, takes):
    assert read(model, takes) == [*PHRASES, ""]
    assert read(model, takes, always_answer=True)[3] in PHRASES
    assert "biometric" in (model / "README.md").read_text()


def test_phrases_are_added_and_removed_later(cli, model, takes, tmp_path):
    assert "already exists" in cli("teach", model, takes / "window.csv", "--out", model).err
    assert cli("teach", model, takes / "window.csv", "--out", tmp_path / "m").code == 0
    assert read(tmp_path / "m", takes) == [*PHRASES, OTHERS[0]]
    assert (
        cli("teach", tmp_path / "m", "--remove", "Lights on, please!", "--out", tmp_path / "m", "--overwrite").code == 0
    )
    assert read(tmp_path / "m", takes) == ["", *PHRASES[1:], OTHERS[0]]
    assert "lights on" not in json.dumps(json.loads((tmp_path / "m/model.json").read_text())["inference"]["taught"])
    assert "was not taught" in cli("teach", model, "--remove", "sing", "--out", tmp_path / "n").err
    assert cli("teach", model, takes / "first.csv", "--out", tmp_path / "n", "--json").json["examples"] == 9


def test_phrases_that_look_alike_are_named(cli, takes, tmp_path):
    run = cli("teach", "starter:depth", takes / "alike.csv", "--out", tmp_path / "m", "--json")
    assert run.json["too_alike"] == [["bat", "pat"]]
    assert "'bat' and 'pat' look too alike" in run.err


def test_what_cannot_be_taught_or_asked_is_refused(cli, model, takes, tmp_path):
    (takes / "one.csv").write_text("path,text\n0-0.npz,hello\n")
    assert "one usable example" in cli("teach", "starter:depth", takes / "one.csv", "--out", tmp_path / "m").err
    assert "taught" in cli("transcribe", model, takes / "0-3.npz", "--greedy").err
    assert "used in training" in cli("evaluate", model, takes / "first.csv").err


def plain_dtw(one, other):
    def unit(frames):
        frames = (frames - frames.mean(0)) / np.sqrt(frames.var(0).sum())
        padded = np.pad(frames, ((2, 2), (0, 0)), "edge")
        change = padded[4:] - padded[:-4]
        whole = np.c_[frames, change / np.sqrt(np.square(change).sum(1).mean()), np.full(len(frames), 3)]
        return whole / np.linalg.norm(whole, axis=1, keepdims=True)

    costs, best = 1 - unit(one) @ unit(other).T, np.full((len(one) + 1, len(other) + 1), np.inf)
    best[0, 0] = 0
    for i, j in np.ndindex(costs.shape):
        best[i + 1, j + 1] = costs[i, j] + min(best[i, j] + costs[i, j], min(best[i, j + 1], best[i + 1, j]) + 0.12)
    return best[-1, -1] / sum(costs.shape)


def test_distances_forward_and_backward_are_those_of_plain_dtw():
    query, *others = (np.random.default_rng(length).normal(size=(length, 3)).cumsum(0) for length in (9, 2, 7, 20))
    found = TemplateSet([Template.of(each) for each in others]).distances(Template.of(query))
    np.testing.assert_allclose(
        found, [[plain_dtw(query, each[::way]) for each in others] for way in (1, -1)], atol=1e-3
    )
