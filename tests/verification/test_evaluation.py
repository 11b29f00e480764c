import json

import pytest

STARTER = "starter:vibration"


def test_evaluate_measures_the_whole_decision_and_counts_a_bad_log_as_rejected(cli, wearer_corpus, tmp_path):
    (wearer_corpus / "bad.csv").write_text(
        (wearer_corpus / "test.csv").read_text() + "lost.csv,sim9-000,,2,lost,,simulated\n"
    )
    run = cli(
        "auth", "evaluate", STARTER, wearer_corpus / "enroll.csv", wearer_corpus / "bad.csv",
        "--by", "motion", "--json", "--plot", tmp_path / "det.svg",
    )  # fmt: skip
    found = json.loads(run.out)
    assert found["eer"] < 0.12 and 0.3 < found["silence_eer"] < 0.7 and found["tnr"] > 0.97
    assert 0.4 < found["tpr"] <= min(found["voice_tpr"], found["face_pass_rate"]) < 1
    assert found["balanced_accuracy"] == pytest.approx((found["tpr"] + found["tnr"]) / 2)
    assert (found["failed"], found["groups"]["motion"]["lost"]["tpr"]) == (1, 0) and "lost.csv" in run.err
    assert found["attacks"]["replay"] == {"attempts": 24, "rejected": 1}
    assert list(found["eer_by_enrolment_size"]) == ["1", "2"]
    assert "motion = still: EER" in (tmp_path / "det.svg").read_text()
