import tomllib

import numpy as np
import pytest
import safetensors.numpy
from fixtures.vibration import STARTER

from mouthed import MouthedError, Verifier, read_manifest
from mouthed.api.verification import train_verifier
from mouthed.core.model import WEIGHTS
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.registry import locate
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

    tiny = tomllib.loads(
        FACE + "[voice]\nmembers = 2\nwidth = 32\nfeatures = 32\nbatch = 32\nspeeds = [1]\ncohort = 70\n"
    )
    options, notices = {"out": tmp_path / "model", "config": tiny, "steps": 12}, []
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
    assert model.cohort.shape == (70, len(first))
    with pytest.raises(MouthedError, match="never heard, and there are 0"):
        train_verifier(wearer_corpus / "manifest.csv", out=tmp_path / "again", start_from=options["out"])


def test_training_from_a_model_starts_at_its_weights_and_keeps_its_record(wearer_corpus, tmp_path):
    options = {"out": tmp_path / "model", "start_from": STARTER, "steps": 1}
    people, quick = read_manifest(wearer_corpus / "manifest.csv")[:80], {"face": {"pairs": 2, "forgeries": 200}}
    info = train_verifier(people, config=quick, **options).info
    weights = safetensors.numpy.load_file(tmp_path / "model" / WEIGHTS)
    starter_weights = safetensors.numpy.load_file(locate(STARTER) / WEIGHTS)
    for name in ("voice.members.1.frames.0.weight", "face.frames.0.weight"):
        np.testing.assert_allclose(weights[name], starter_weights[name], atol=0.01)
    assert info.training.started_from == STARTER and len(info.seen.recordings) == 2398 + 80
    with pytest.raises(MouthedError, match="Leave out --preset"):
        train_verifier(people, preset="paper", overwrite=True, **options)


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
