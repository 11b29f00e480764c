import onnx
import pytest
import torch

from mouthed.recognition.metadata import read_info
from mouthed.sensors.depth.sensor import SENSOR
from mouthed.training.config import make_recipe, preset
from mouthed.training.models.recognizer import RecognizerNetwork

PRIVATE = "--epsilon", 8, "--steps", 2
QUICK = "schedule = {batch_frames = 200, flat_start = 0.7}\n"


def design_of(name):
    return make_recipe(preset(SENSOR, name), None).network


@pytest.mark.parametrize("name", ["tiny-conformer", "pointnet-gru", "pvconv-tcn", "mobilenet-tcn"])
def test_each_preset_learns_exports_and_can_be_private(train, cli, corpus, tmp_path, name):
    config = QUICK + ("" if name == "mobilenet-tcn" else "front_end.points = 64\nnetwork.width = 48")
    assert train("m", "--preset", name, "--steps", 130, config=config).code == 0
    assert cli("evaluate", tmp_path / "m", corpus / "train.csv", "--json").json["ser"] <= 0.3  # chance is 0.75
    assert train("p", "--preset", name, *PRIVATE, config=config).code == 0 and read_info(tmp_path / "p").ledger


def test_the_papers_network_has_twenty_million_parameters():
    with torch.device("meta"):
        network = RecognizerNetwork(design_of("paper"), (256, 8), (30, 100))
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(20.1e6, rel=0.01)


def test_a_narrow_one_trains_and_transcribes_in_int8(train, cli, clip_file, tmp_path):
    narrow = 'front_end.points = 64\n[network]\nwidth = 32\ngrus = [8, 8]\nblocks = ["conformer"]'
    assert train("m", "--preset", "paper", "--steps", 1, config=QUICK + narrow).code == 0
    assert "MatMulInteger" in {node.op_type for node in onnx.load(tmp_path / "m/recognizer.onnx").graph.node}
    assert cli("transcribe", tmp_path / "m", clip_file, "--always-answer").out.strip()


@pytest.mark.parametrize(
    ("flags", "config", "message"),
    [
        (("--teacher", "starter:sonar"), None, "reads sonar"),
        (("--teacher", "starter:depth", "--preset", "points"), None, "same features"),
        (("--preset", "points"), "network.pointnet = {sampled = 4, widths = [4]}", "both stems"),
        (("--preset", "points"), "front_end.points = 20", "more anchors"),
        ((), "front_end.pionts = 20", "front_end.pionts"),
        ((), "network.blocks = []\npruning.gates = true", "nothing that a gate"),
        ((), "augmentation.jitter_mm = 1", "points of a cloud"),
        (PRIVATE, "synthetic.flow = 0.2", "void the claim"),
        (PRIVATE, "synthetic.simulated = 0.2", "private transcripts"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_reason(train, flags, config, message):
    run = train("m", *flags, config=config)
    assert run.code == 1 and message in run.err
