import numpy as np
import pytest

from mouthed import Hints, Recognizer
from mouthed.recognition.metadata import read_info


@pytest.fixture
def head(cli, corpus, tmp_path):
    def run(*flags, model="starter:depth", out="h"):
        files = corpus / "train.csv", "--commands", corpus / "phrases.txt", "--out", tmp_path / out
        return cli("privacy", "head", model, *files, *flags)

    return run


def test_a_command_head_learns_and_randomises_its_answers(head, cli, corpus, tmp_path):
    assert head("--label-epsilon", 12).code == 0
    assert cli("evaluate", tmp_path / "h", corpus / "test.csv", "--json").json["ser"] <= 0.125
    assert "command head" in cli("evaluate", tmp_path / "h", corpus / "test.csv", "--greedy").err
    assert "already learned" in head("--label-epsilon", 12, model=tmp_path / "h", out="again").err

    head("--answer-epsilon", 1.5, "--overwrite")
    recognizer = Recognizer.load(tmp_path / "h")
    features = recognizer.sensor.features(recognizer.sensor.read(corpus / "sim0-000-000.npz", Hints()), {})
    answers = [recognizer.decode(features) for _ in range(600)]
    kept = np.exp(1.5) / (np.exp(1.5) + 3)
    assert np.mean([answer.text == "open map" for answer in answers]) == pytest.approx(kept, abs=0.11)
    assert {answer.confidence for answer in answers} == {round(kept, 3)}


def test_randomised_labels_reach_the_head(head, tmp_path):
    assert "could only guess" in head("--label-epsilon", 0.5).err and "guess" in head("--answer-epsilon", 0.5).err
    for out in "ab":
        assert "can only guess" in head("--label-epsilon", 0.5, "--allow-guessing", out=out).err
    assert read_info(tmp_path / "a").inference.head.weights != read_info(tmp_path / "b").inference.head.weights


def test_a_head_voids_the_ledger(head, cli, corpus, tmp_path):
    cli("train", corpus / "train.csv", "--out", tmp_path / "p", "--epsilon", 8, "--steps", 1)
    assert read_info(tmp_path / "p").ledger and head(model=tmp_path / "p").code == 0
    assert (
        read_info(tmp_path / "h").ledger is None and "Nothing is guaranteed" in (tmp_path / "h/README.md").read_text()
    )
