"""What users have stored must open in every later release. Never write the files in stored/ again."""

from pathlib import Path

import numpy as np
import pytest
import torch

from mouthed import Recognizer
from mouthed.recognition.metadata import read_info
from mouthed.sensors.depth.simulator import Person
from mouthed.training.plan import TrainingPlan

MODEL = Path(__file__).parent / "stored/model-format-1"


@pytest.mark.parametrize("text", ["who is she", "привет мир", "你好"])
def test_a_model_of_format_1_reads_lips(text):
    take = Person.draw(np.random.default_rng([5, 0, 0])).say(text, "head", np.random.default_rng(0))
    assert [word.word for word in Recognizer.load(MODEL).transcribe(take.clip).words] == text.split()


def test_its_weights_still_mean_what_its_graph_computes():
    frames = np.random.default_rng(0).standard_normal((30, 48, 8), np.float32)
    network = TrainingPlan.of_model(read_info(MODEL), MODEL).network((48, 8)).eval()
    ours = network(torch.from_numpy(frames)[None])[0][0].detach()
    np.testing.assert_allclose(ours, Recognizer.load(MODEL).network.run(frames, "log_probs"), atol=1e-3)


def test_it_can_be_trained_further(train, tmp_path):
    assert train("m", "--from", MODEL, "--steps", 2).code == 0
    assert read_info(tmp_path / "m").inference.words == read_info(MODEL).inference.words


@pytest.mark.parametrize("text", ["who is she", "привет мир"])
def test_a_taught_model_of_format_1_reads_its_phrases(text):
    take = Person.draw(np.random.default_rng([5, 0, 0])).say(text, "head", np.random.default_rng(0))
    assert Recognizer.load(MODEL.with_name("taught-format-1")).transcribe(take.clip, always_answer=True).text == text
