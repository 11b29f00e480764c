"""The depth paper's other networks, and making them smaller."""

import numpy as np
import pytest
import safetensors.torch
import torch

from mouthed import Recognizer
from mouthed.data.dataset import read_manifest
from mouthed.recognition.metadata import read_info
from mouthed.sensors.depth.sensor import SENSOR
from mouthed.training.compression.quantization import quantized
from mouthed.training.config import make_recipe, preset
from mouthed.training.export import export_recognizer
from mouthed.training.models.gates import gates_of
from mouthed.training.models.recognizer import RecognizerNetwork
from mouthed.training.plan import TrainingOptions, TrainingPlan

PRIVATE = "--epsilon", 8, "--steps", 2
QUICK = "schedule = {batch_frames = 200, flat_start = 0.7}\n"


def design_of(name):
    return make_recipe(preset(SENSOR, name), None).network


def test_int8_is_smaller_and_answers_alike(starter, take, tmp_path):
    (tmp_path / "recognizer.onnx").write_bytes(graph := quantized((starter.folder / "recognizer.onnx").read_bytes()))
    (tmp_path / "model.json").write_bytes((starter.folder / "model.json").read_bytes())
    assert len(graph) < 0.45 * (starter.folder / "recognizer.onnx").stat().st_size
    assert Recognizer.load(tmp_path).transcribe(take.clip).text == "what is the weather"


def test_a_learning_gate_mixes_by_gumbel_softmax():
    network = RecognizerNetwork(design_of("points"), (64, 8), (5, 5))
    gate = gates_of(network)["encoder.blocks.0.gate"]
    gate.learn()
    shares = gate(lambda: torch.ones(20_000), lambda: torch.zeros(20_000)).detach()
    assert (shares > 0.5).float().mean() == pytest.approx(gate.logit.sigmoid().item(), abs=0.015)
    assert (shares.logit() - gate.logit).std().item() == pytest.approx(np.pi / 3**0.5, rel=0.05)  # logistic noise


@pytest.mark.parametrize("private", [False, True])
def test_export_removes_what_the_gates_retire(train, cli, corpus, tmp_path, private):
    config = (
        QUICK
        + "front_end.points = 64\nnetwork.width = 48\npruning = {gates = true, size = 1e5}\nprivate.learning_rate = 0.2"
    )
    flags = ("--epsilon", 500, "--steps", 6) if private else ("--steps", 130)
    assert train("m", "--preset", "points", *flags, config=config).code == 0
    info, weights = read_info(tmp_path / "m"), safetensors.torch.load_file(tmp_path / "m/weights.safetensors")
    assert info.recipe["network"]["blocks"] == ["retired"] * 2
    assert not any("blocks" in name or "gate" in name for name in weights)
    assert (tmp_path / "m/recognizer.onnx").stat().st_size < 1.2 * 4 * info.training.parameters
    assert private or cli("evaluate", tmp_path / "m", corpus / "train.csv", "--json").json["ser"] <= 0.3
    assert train("further", "--from", tmp_path / "m", "--steps", 1).code == 0


@pytest.mark.parametrize("shut", ["stem.tnet_gate", "stem.window_gate", "blocks.0.gate"])
def test_the_pruned_network_answers_as_the_gated_one_did(corpus, tmp_path, shut):

    (tmp_path / "c.toml").write_text("pruning.gates = true")
    rows = read_manifest(corpus / "train.csv")
    options = TrainingOptions(data=rows, out=tmp_path, preset="points", config=tmp_path / "c.toml")
    plan, clouds = TrainingPlan.of_options(options), torch.randn(1, 9, 64, 8)
    gated = plan.network((64, 8)).eval()
    torch.nn.init.normal_(gated.encoder.stem.tnet.entries.weight)
    whole = gated(clouds)[0]
    gated.encoder.get_submodule(shut).weight.data.neg_()
    pruned = plan.pruned(gated, (64, 8))[1]
    assert torch.allclose(pruned(clouds)[0], gated(clouds)[0]) and not torch.allclose(pruned(clouds)[0], whole)
    assert len(pruned.state_dict()) < len(gated.state_dict()) - 4 and export_recognizer(pruned, (64, 8))


def test_a_student_learns_from_its_teacher_and_not_only_from_labels(train, cli, model, corpus, tmp_path):
    rows = (corpus / "train.csv").read_text("utf-8").splitlines()[1:]
    wrong = [f"{corpus / row.split(',')[0]},zzz" for row in rows]
    (tmp_path / "wrong.csv").write_text("\n".join(["path,text", *wrong]))
    config = "network.width = 48\ndistillation.weight = 100\nschedule = {batch_frames = 300, consistency = 0}"
    assert train("m", "--teacher", model, "--steps", 150, manifest=tmp_path / "wrong.csv", config=config).code == 0
    result = cli("evaluate", tmp_path / "m", corpus / "manifest.csv", "--json").json
    assert result["ser"] <= 0.25 and "6 of these 8 speakers" in " ".join(result["notices"])


def test_a_student_is_private_only_as_far_as_its_teacher_and_its_input_allow(oracle, train, recorded, tmp_path):
    train("teacher", *PRIVATE, manifest=recorded)
    teacher, ledger = ("--teacher", tmp_path / "teacher"), read_info(tmp_path / "teacher").ledger

    train("public", *teacher, "--steps", 1)
    assert read_info(tmp_path / "public").ledger == ledger
    assert "loses the privacy" in train("validated", *teacher, "--steps", 1, "--valid", recorded).err
    assert "loses the privacy" in train("plain", *teacher, "--steps", 1, manifest=recorded).err
    assert read_info(tmp_path / "validated").ledger is read_info(tmp_path / "plain").ledger is None
    train("tainted", *teacher, "--steps", 1, "--from", tmp_path / "plain")
    assert read_info(tmp_path / "tainted").ledger is None

    train("both", *teacher, *PRIVATE, manifest=recorded)
    both = read_info(tmp_path / "both").ledger
    spends = [(spend.sampling_rate, spend.noise_multiplier, spend.steps) for spend in both.spends]
    assert both.spends[0] == ledger.spends[0] and 8 < oracle(1e-5, *spends) <= both.epsilon
    assert "without privacy" in train("void", "--teacher", tmp_path / "plain", *PRIVATE).err
    assert train("simulated", "--teacher", "starter:depth", *PRIVATE, manifest=recorded).code == 0
