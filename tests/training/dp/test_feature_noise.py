import numpy as np
import pytest
import torch

from mouthed import Recognizer
from mouthed.privacy.mechanisms import GaussianMechanism
from mouthed.sensors.depth.sensor import SENSOR
from mouthed.training.config import preset
from mouthed.training.models.config import NetworkConfig
from mouthed.training.models.recognizer import ClipAndNoise, RecognizerNetwork

PAPER = "points = {clip_norm = 0.001, sigma = 0.003}\nfeatures = {clip_norm = 0.001, sigma = 0.008}\n"


@pytest.fixture
def train(cli, corpus, tmp_path):
    def run(noise, steps):
        (tmp_path / "c.toml").write_text(f"[network.noise]\n{noise}")
        flags = "--from", "starter:depth", "--config", tmp_path / "c.toml", "--steps", steps
        return cli("train", corpus / "train.csv", "--out", tmp_path / "m", *flags)

    return run


def test_the_layer_clips_each_utterance_and_adds_its_sigma():
    layer, frames = ClipAndNoise(GaussianMechanism(2.0, 0.5)).eval(), torch.randn(2, 200, 100)
    frames[1] *= 1e-3
    unit = (4 / frames[0].numel() + 0.25) ** 0.5
    clipped = layer(frames, torch.zeros_like(frames)) * unit
    np.testing.assert_allclose(clipped.flatten(1).norm(dim=1), [2, frames[1].norm()], rtol=1e-4)
    assert (layer(frames) * unit - clipped).std() == pytest.approx(0.5, rel=0.02)


def test_the_papers_settings_are_refused_or_marked_as_guessing(train, cli, tmp_path, clip_file):
    assert "could only guess" in train(PAPER, 2).err and not (tmp_path / "m").exists()
    assert train(PAPER + "allow_guessing = true", 2).code == 0
    said = cli("transcribe", tmp_path / "m", clip_file).err
    assert "epsilon 0.93 at delta 1e-05" in said and "can only guess" in said
    assert "can only guess" in (tmp_path / "m/README.md").read_text()
    network, frames = Recognizer.load(tmp_path / "m").network, np.zeros((50, 2, 18, 12), "f4")
    assert abs(np.corrcoef([network.run(frames, "embeddings").ravel() for _ in "ab"])[0, 1]) < 0.3


def test_norms_from_public_data_and_light_noise_keep_the_words(train, cli, corpus, tmp_path):
    norms = cli("privacy", "norms", "starter:depth", corpus / "test.csv", "--json").json
    run = train(f"points = {{clip_norm = {norms['points']}, epsilon = 1e5}}", 60)
    assert "epsilon 100000" in run.err and "guess" not in run.err
    assert cli("evaluate", tmp_path / "m", corpus / "test.csv", "--json").json["ser"] <= 0.25


def test_the_stability_term_steadies_the_tnet():
    noise = {"points": {"clip_norm": 100, "sigma": 0.5}}
    torch.manual_seed(0)
    network = RecognizerNetwork(NetworkConfig(**preset(SENSOR, "points")["network"], noise=noise), (64, 8), (5, 5))
    torch.nn.init.normal_(network.encoder.stem.tnet.entries.weight)
    clouds, optimizer = torch.randn(2, 10, 64, 8), torch.optim.Adam(network.parameters(), 0.02)
    before = network.instability(clouds).item()
    for _ in range(30):
        optimizer.zero_grad()
        network.instability(clouds).backward()
        optimizer.step()
    assert network.instability(clouds).item() < before / 4
