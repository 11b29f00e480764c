import json
import re
import stat
import subprocess
import sys
import time
from itertools import count

import numpy as np
import pytest
import safetensors.torch
from torch import nn

from mouthed.sensors.depth.sensor import SENSOR
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.config import make_recipe, preset
from mouthed.training.export import export_recognizer
from mouthed.training.loop import TrainingLoop
from mouthed.training.stop_criteria import StopCriteria


def training_facts(folder):
    return json.loads((folder / "model.json").read_text("utf-8"))["training"]


def test_it_learns_three_scripts_without_word_times(cli, model, corpus):
    for flags in ([], ["--greedy"]):
        assert cli("evaluate", model, corpus / "test.csv", "--json", *flags).json["ser"] <= 0.25
    assert training_facts(model)["valid_wer"] is not None


def test_the_folder_is_private_and_its_card_promises_nothing(model):
    assert {stat.S_IMODE(path.stat().st_mode) for path in model.iterdir()} == {0o600}
    assert sorted(path.name for path in model.parent.rglob("*")) == [
        "README.md", "model", "model.json", "recognizer.onnx", "weights.safetensors",
    ]  # fmt: skip
    assert "Nothing is guaranteed" in (model / "README.md").read_text()
    assert not any(re.search(rb"sim0-|site-packages|\.npz", path.read_bytes()) for path in model.iterdir())


def test_evaluate_notices_speakers_and_recordings_that_were_trained_on(cli, model, corpus):
    assert "train" not in cli("evaluate", model, corpus / "test.csv").err
    notices = cli("evaluate", model, corpus / "manifest.csv").err
    assert "24 of these 32 recordings" in notices and "6 of these 8 speakers" in notices


def test_from_keeps_what_was_learned_and_adds_units(cli, model, corpus, tmp_path):
    (tmp_path / "g.txt").write_text((corpus / "phrases.txt").read_text("utf-8") + "ñandú zzz\n", "utf-8")
    tuned = tmp_path / "tuned"
    cli("train", corpus / "test.csv", "--out", tuned, "--from", model, "--steps", 2, "--grammar", tmp_path / "g.txt")
    result = cli("evaluate", tuned, corpus / "train.csv", "--json").json
    assert result["ser"] < 0.1 and "24 of these 24 recordings" in result["notices"][0]


def test_a_model_is_replaced_only_when_asked(cli, corpus, tmp_path):
    command = "train", corpus / "test.csv", "--out", tmp_path / "m", "--steps"
    assert cli(*command, 1).code == 0 and "already exists" in cli(*command, 2).err
    assert cli(*command, 3, "--overwrite").code == 0 and training_facts(tmp_path / "m")["steps"] == 3


def test_the_points_preset_learns_and_exports(cli, corpus, tmp_path):
    small = "schedule = {batch_frames = 300, flat_start = 0.5}\nfront_end.points = 64\nnetwork.width = 48"
    (tmp_path / "c.toml").write_text(small + '\nnetwork.blocks = ["conformer"]')
    flags = "--preset", "points", "--config", tmp_path / "c.toml", "--steps", 240
    assert cli("train", corpus / "train.csv", "--out", tmp_path / "m", *flags).code == 0
    assert cli("evaluate", tmp_path / "m", corpus / "test.csv", "--json").json["ser"] <= 0.25
    assert not any("running_mean" in name for name in safetensors.torch.load_file(tmp_path / "m/weights.safetensors"))


def test_a_misspelt_setting_is_named(cli, corpus, tmp_path):
    (tmp_path / "c.toml").write_text("[network]\nwidht = 8")
    assert (
        "network.widht"
        in cli("train", corpus / "test.csv", "--out", tmp_path / "m", "--config", tmp_path / "c.toml").err
    )


def test_a_killed_run_resumes(cli, corpus, tmp_path):
    arguments = ["train", str(corpus / "test.csv"), "--out", str(tmp_path / "m"), "--steps", "100"]
    with subprocess.Popen([sys.executable, "-m", "mouthed", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "m.checkpoint").exists():
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "m").exists()
    assert "Resuming from step" in cli(*arguments).err
    assert training_facts(tmp_path / "m")["steps"] == 100 and not (tmp_path / "m.checkpoint").exists()


def test_time_that_went_on_preparing_is_not_spent_again(cli, corpus, tmp_path, monkeypatch):
    clock = count(61, 0.001)
    monkeypatch.setattr(StopCriteria, "spent_s", property(lambda self: next(clock)))
    assert cli("train", corpus / "train.csv", "--out", tmp_path / "m", "--minutes", 1).code == 0
    assert training_facts(tmp_path / "m")["minutes"] == 1 and training_facts(tmp_path / "m")["steps"] <= 20


@pytest.mark.parametrize(("worse_on", "goes_back"), [(1, False), (20, True)])
def test_earlier_weights_are_chosen_only_when_clearly_better(tmp_path, worse_on, goes_back):
    class Drifting:
        def epoch(self, done):
            return iter(range(10))

        def backward(self, network, batch, done):
            (-network.weight.sum()).backward()

        def validate(self, network, done):
            weights.append(network.weight.item())
            return np.c_[np.arange(40) < worse_on * (done > 0.8), np.ones(40)].astype(int)

    weights, schedule = [], make_recipe(preset(SENSOR, "default"), None).schedule
    loop = TrainingLoop(nn.Linear(1, 1, bias=False), Drifting(), schedule, Checkpoint(tmp_path / "c", ""))
    chosen = loop.run(StopCriteria(steps=200), lambda progress: None).weight.item()
    assert chosen in weights and (chosen != weights[-1]) == goes_back


def test_export_refuses_a_graph_that_froze_its_length():
    class Frozen(nn.Module):
        def forward(self, features):
            return features * len(features[0]), features

    with pytest.raises(AssertionError, match="ONNX differs"):
        export_recognizer(Frozen(), (4,))


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["default", "points", "tiny-conformer", "pvconv-tcn", "mobilenet-tcn"])
def test_cuda(cli, corpus, tmp_path, name):
    cli("train", corpus / "train.csv", "--out", tmp_path / "m", "--preset", name, "--device", "cuda", "--steps", 250)
    assert cli("evaluate", tmp_path / "m", corpus / "test.csv", "--json").json["ser"] <= 0.25
