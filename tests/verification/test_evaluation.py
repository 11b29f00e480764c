import json

import numpy as np
import pytest
from fixtures.vibration import STARTER

from mouthed.core.onnx import open_graph


def test_evaluate_measures_the_whole_decision_and_counts_a_bad_log_as_rejected(cli, wearer_corpus, tmp_path):
    (wearer_corpus / "bad.csv").write_text(
        (wearer_corpus / "test.csv").read_text() + "lost.csv,sim9-000,,2,<b>lost,,simulated\n"
    )
    run = cli(
        "auth", "evaluate", STARTER, wearer_corpus / "enroll.csv", wearer_corpus / "bad.csv",
        "--by", "motion", "--json", "--plot", tmp_path / "det.svg", "--report", tmp_path / "report.html",
    )  # fmt: skip
    found = json.loads(run.out)
    assert found["eer"] < 0.12 and 0.3 < found["silence_eer"] < 0.7 and found["tnr"] > 0.97
    assert 0.4 < found["tpr"] <= min(found["voice_tpr"], found["face_pass_rate"]) < 1
    assert found["balanced_accuracy"] == pytest.approx((found["tpr"] + found["tnr"]) / 2)
    assert (found["failed"], found["groups"]["motion"]["<b>lost"]["tpr"]) == (1, 0) and "lost.csv" in run.err
    assert found["attacks"]["replay"] == {"attempts": 24, "rejected": 1}
    assert list(found["eer_by_enrolment_size"]) == ["1", "2"]
    assert "motion = still: EER" in (tmp_path / "det.svg").read_text()
    assert found["tpr"] <= found["tpr_with_second_command"] and 0.97 < found["tnr_with_second_command"] <= found["tnr"]
    assert found["groups"]["motion"]["<b>lost"]["intervals"]["tpr"][1] > 0.9  # one log shows little
    page = (tmp_path / "report.html").read_text()
    in_use = page.partition("(in use)")[2].partition("</tr>")[0]
    assert f"{1 - found['tnr']:.2%}" in in_use and f"{1 - found['tpr']:.2%}" in in_use
    assert "<b>lost" not in page and "&lt;b&gt;lost" in page and "false rejects (%)" in page


def test_each_test_vector_follows_from_those_before_it(cli, starter, tmp_path):
    assert cli("auth", "vectors", STARTER, "--out", tmp_path / "out").code == 0
    index = {one["name"]: one for one in json.loads((tmp_path / "out/vectors.json").read_text())["stages"]}
    found = {
        n: np.loadtxt(tmp_path / "out" / i["file"], "f4", delimiter=",").reshape(i["shape"]) for n, i in index.items()
    }
    assert all(set(one["inputs"]) <= set(index) for one in index.values())
    for graph, given, result in (("voice", "voice_features", "embedding"), ("face", "face_features", "face_log_odds")):
        ours = open_graph(starter.graphs[graph]).run(None, {"features": found[given]})[0]
        np.testing.assert_allclose(ours, found[result], atol=index[result]["tolerance"])
    frame = found["signal"][976:1025] * np.hanning(51)[1:-1]
    np.testing.assert_allclose(np.hypot(*found["spectra"][50].T), np.abs(np.fft.rfft(frame, 256)), atol=1e-3)
    assert found["score"] == pytest.approx(found["embedding"] @ found["template"], abs=1e-5)
    assert "already exists" in cli("auth", "vectors", STARTER, "--out", tmp_path / "out").err
