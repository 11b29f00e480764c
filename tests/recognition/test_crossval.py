import csv

import pytest


@pytest.mark.parametrize("how", [("--teach", "starter:depth"), ("--from", "starter:depth", "--steps", 2)])
def test_crossval_writes_a_row_for_each_recording(cli, corpus, tmp_path, how):
    command = "crossval", corpus / "manifest.csv", "--hold-out", "speaker", "--folds", 2, "--out", tmp_path / "r.csv"
    result = cli(*command, *how, "--json").json
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8").splitlines()))
    assert len({row["path"] for row in rows}) == 32 and len({(row["speaker"], row["fold"]) for row in rows}) == 8
    assert sum(int(row["word_errors"]) for row in rows) / sum(int(row["words"]) for row in rows) == result["wer"]
    assert "were used in training" not in str(result["notices"]) and ("--from" in how or result["ser"] < 0.2)
    assert "already exists" in cli(*command, *how).err
