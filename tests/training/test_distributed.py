"""Several processes, and corpora that do not fit in memory."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from mouthed import Hints, MouthedError
from mouthed.core.progress import NO_PROGRESS
from mouthed.data.dataset import read_manifest
from mouthed.recognition.metadata import read_info
from mouthed.training import examples

WORKER = Path(__file__).with_name("torchrun_worker.py")


def weights(folder):
    return torch.cat([each.ravel() for each in safetensors.torch.load_file(folder / "weights.safetensors").values()])


@pytest.fixture(scope="module")
def pair(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    subprocess.run([*torchrun, "--nproc-per-node=2", WORKER, folder, corpus / "train.csv"], check=True)
    return folder, [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def test_two_processes_make_the_update_of_one_that_takes_both_batches(cli, pair, corpus, tmp_path):
    for batches in (1, 2):
        (tmp_path / "c.toml").write_text(f"schedule.batches_per_step = {batches}")
        cli(
            "train",
            corpus / "train.csv",
            "--out",
            tmp_path / str(batches),
            "--steps",
            6,
            "--config",
            tmp_path / "c.toml",
        )
    one, both = ((weights(tmp_path / name) - weights(pair[0] / "plain")).abs().mean() for name in "12")
    assert both < 1e-6 and one > 1e-4


def test_each_speaker_is_clipped_once_and_the_noise_is_added_once(cli, pair, corpus, tmp_path):
    folder, (rank_0, rank_1) = pair
    subprocess.run([sys.executable, WORKER, tmp_path, corpus / "train.csv"], check=True)
    found = json.loads((tmp_path / "alone.json").read_text())
    alone, speakers = np.array(found["clipped"]), found["taken"]
    assert (speakers, rank_0["taken"], rank_1["taken"]) == (6, 3, 3) and 3 < np.linalg.norm(alone) <= 6
    assert np.linalg.norm(rank_0["clipped"] - alone) < 1e-4
    assert rank_0["noise"] == pytest.approx(3, rel=0.02)
    cli("train", corpus / "train.csv", "--out", tmp_path / "m", "--epsilon", 8, "--steps", 2)
    assert read_info(tmp_path / "m").ledger == read_info(folder / "private").ledger


def test_processes_with_different_recordings_all_stop(pair):
    assert all("not have the same recordings" in each["refusal"] for each in pair[1])


def test_mixed_precision_changes_little_but_something(train, tmp_path):
    for name in ("float32", "bfloat16"):
        train(name, "--steps", 1, config=f'schedule.precision = "{name}"')
    assert 0 < (weights(tmp_path / "float32") - weights(tmp_path / "bfloat16")).abs().mean() < 1e-5


def test_streaming_from_the_cache_gives_the_same_model(train, corpus, tmp_path, monkeypatch):
    train("held", "--steps", 3)
    monkeypatch.setattr(examples, "HELD_BYTES", 100_000)
    train("streamed", "--steps", 3)
    assert torch.equal(weights(tmp_path / "held"), weights(tmp_path / "streamed"))

    monkeypatch.setenv("MOUTHED_CACHE", str(tmp_path / "cache"))
    loaded = examples.load_examples(read_manifest(corpus / "test.csv"), {}, Hints(), NO_PROGRESS)
    assert 0 < sum(each.stored.nbytes for each in loaded if isinstance(each.stored, np.ndarray)) <= 100_000
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(MouthedError, match="left the cache"):
        _ = loaded[-1].frames
