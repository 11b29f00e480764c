import tomllib

import numpy as np
import pytest

from mouthed import MouthedError, Verifier
from mouthed.api.verification import train_verifier
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.training.verification.task import held_out
from mouthed.verification.model import VerificationModel

FACE = "[face]\nwidth = 8\npairs = 2\nforgeries = 200\n"


@pytest.mark.parametrize(("people", "members", "sizes"), [(67, 3, [23] * 3), (20, 3, [12] * 3), (24, 1, [20])])
def test_no_more_people_are_held_out_than_the_threshold_needs(people, members, sizes):
    folds = held_out(people, members, 0.01)
    assert list(map(len, folds)) == sizes and len(set(np.concatenate(folds))) >= 20
    with pytest.raises(MouthedError, match="cannot show"):
        held_out(people, members, 0.0001)


def test_training_resumes_and_gives_a_calibrated_model_that_tells_new_people_apart(wearers, wearer_corpus, tmp_path):
    class Killed(Exception):
        pass

    def kill(stage, done):
        if stage == "Training" and done > 0.5:
            raise Killed

    options, notices = {"out": tmp_path / "model", "preset": "small", "config": tomllib.loads(FACE), "steps": 12}, []
    with pytest.raises(Killed):
        train_verifier(wearer_corpus / "manifest.csv", progress=ProgressCallback(update=kill), **options)
    info = train_verifier(wearer_corpus / "manifest.csv", progress=ProgressCallback(notices.append), **options).info
    assert "Resuming from step 6." in notices and not (tmp_path / "model.checkpoint").exists()
    assert (info.inference.calibration.people, info.inference.calibration.simulated) == (24, True)
    model = VerificationModel(options["out"])
    first, again, other = (
        model.embed(Utterance.of(wearers.spoken(*log))).vectors[0] for log in ((0, 0), (0, 1), (1, 0))
    )
    assert first @ first == pytest.approx(1) and first @ again > first @ other


def test_the_paper_preset_trains_enrols_and_votes(wearers, cli, wearer_corpus, tmp_path):
    voice = "[front_end]\nsteps = 1\n[voice]\nwidth = 14\nlayers = 1\nreliability_width = 1\nbatch = 4\nanchors = 16\n"
    (tmp_path / "tiny.toml").write_text(FACE + voice)
    recipe = ("--preset", "paper", "--config", tmp_path / "tiny.toml", "--steps", 2)
    assert cli("auth", "train", wearer_corpus / "manifest.csv", "--out", tmp_path / "model", *recipe).code == 0
    verifier = Verifier.load(tmp_path / "model", tmp_path / "store", secret=bytes(32))
    verifier.enroll("a", [wearers.spoken(0, 0), wearers.spoken(0, 1)])
    assert 0 <= verifier.verify(wearers.spoken(0, 2), "a", score=True).score <= 1.01
    assert verifier.model.embed(Utterance.of(wearers.spoken(0, 2))).vectors.shape[0] > 3
    refused = cli("auth", "calibrate", tmp_path / "model", wearer_corpus / "manifest.csv", "--out", tmp_path / "again")
    assert "was trained on 'sim9-000'" in refused.err


def test_training_refuses_too_few_people_before_it_starts(cli, wearer_corpus, tmp_path):
    lines = (wearer_corpus / "manifest.csv").read_text().splitlines(keepends=True)
    (wearer_corpus / "few.csv").write_text("".join(lines[:9]))
    run = cli("auth", "train", wearer_corpus / "few.csv", "--out", tmp_path / "model")
    assert run.code == 1 and "has 2 people" in run.err and not (tmp_path / "model").exists()
