import csv
from statistics import fmean

import pytest

LOSO = "--leave-one-speaker-out", "--teach", "starter:depth"
TWO_FOLDS = "--hold-out", "speaker", "--folds", 2, "--from", "starter:depth", "--steps", 2


@pytest.mark.parametrize(("how", "folds"), [(LOSO, 8), (TWO_FOLDS, 2)])
def test_crossval_writes_a_row_for_each_recording(cli, corpus, tmp_path, how, folds):
    command = "crossval", corpus / "manifest.csv", "--out", tmp_path / "r.csv", *how
    result = cli(*command, "--json").json
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8").splitlines()))
    assert len({row["path"] for row in rows}) == 32 and len({(row["speaker"], row["fold"]) for row in rows}) == 8
    assert sum(int(row["word_errors"]) for row in rows) / sum(int(row["words"]) for row in rows) == result["wer"]
    assert len(wers := [fold["wer"] for fold in result["by"]["fold"].values()]) == folds
    assert result["spreads"]["fold"]["mean"] == pytest.approx(fmean(wers))
    assert "were used in training" not in str(result["notices"]) and ("--from" in how or result["ser"] < 0.2)
    assert "already exists" in cli(*command).err


def test_the_protocol_must_be_clear(cli, corpus):
    assert "Leave out --folds" in cli("crossval", corpus / "manifest.csv", *LOSO, "--folds", 3).err
    assert "nothing is held out" in cli("crossval", corpus / "manifest.csv").err
