"""Groups, lists of commands, cross-validation, and files for sclite."""

import csv
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.calibration import calibration_curve

from mouthed import Language
from mouthed.data.manifest import Row
from mouthed.data.splits import make_folds
from mouthed.metrics.error_rates import Outcome
from mouthed.metrics.evaluation import Evaluation
from mouthed.text.automaton import phrases_of


@pytest.fixture(scope="module")
def people():
    """Thirty people say one word twenty times. Each has an error rate of their own, and group c's are higher."""
    rng = np.random.default_rng(0)
    wrong = np.arange(20) < (np.arange(30) % 8 + 8 * (np.arange(30) % 3 == 2))[:, None]
    outcomes = [
        Outcome("", "yes", "no" if wrong[who, take] else "yes", rng.random(), None, cells)
        for who in range(30)
        for cells in [{"speaker": str(who), "group": "abc"[who % 3], "half": str(who // 15)}]
        for take in range(20)
    ]
    return wrong.mean(1), Evaluation(outcomes, ["group", "half"])


def test_intervals_resample_speakers(people):
    wers, evaluation = people
    theirs = stats.bootstrap((wers,), np.mean, method="percentile", rng=np.random.default_rng(0)).confidence_interval
    assert evaluation.to_json()["intervals"]["wer"] == pytest.approx(list(theirs), abs=0.01)
    assert (
        evaluation.rates.resampled == "speakers" and Evaluation(evaluation.outcomes[:60]).rates.resampled != "speakers"
    )


def test_welch_tests_are_corrected_together(people):
    wers, evaluation = people
    pairs = (wers[::3], wers[1::3]), (wers[::3], wers[2::3]), (wers[1::3], wers[2::3]), (wers[:15], wers[15:])
    p = np.array([stats.ttest_ind(*pair, equal_var=False).pvalue for pair in pairs])
    adjusted = [min(4 * other / (p <= other).sum() for other in p[p >= own]) for own in p]
    np.testing.assert_allclose([(c.p, c.p_adjusted) for c in evaluation.comparisons], np.c_[p, adjusted])
    assert [c.groups for c in evaluation.comparisons if c.significant] == [("a", "c"), ("b", "c")]


def test_opportunity_and_calibration_of_a_group(people):
    wers, evaluation = people
    found = evaluation.to_json()["by"]["group"]["c"]
    assert found["equal_opportunity_gap"] == pytest.approx(wers.mean() - wers[2::3].mean())
    right, confidence = np.array([(o.right, o.confidence) for o in evaluation.outcomes if o.columns["group"] == "c"]).T
    gaps = np.abs(np.subtract(*calibration_curve(right, confidence, n_bins=10)))
    assert found["calibration_error"] == pytest.approx(gaps @ np.histogram(confidence, 10, (0, 1))[0] / 200)


def test_a_list_of_commands_is_scored():
    pairs = ("pat", "pat"), ("pat", "mad"), ("who is she", "who is she"), ("other", "pat"), ("other", ""), ("", "")
    scores = Evaluation([Outcome("", *pair) for pair in pairs], commands=["pat", "mad", "who is she", "你 好"])
    found = scores.to_json()["commands"]
    assert (found["accuracy"]["value"], found["false_accepts"]["value"]) == pytest.approx((2 / 3, 1 / 3))
    assert {length: rate["value"] for length, rate in found["by_visemes"].items()} == {3: 0.5, 6: 1}
    assert found["lookalikes"] == [{"commands": ("pat", "mad"), "likeness": 1, "confused": 1}]


@pytest.mark.parametrize(
    ("rule", "phrases"),
    [("[please] (go | stop)", {"go", "stop", "please go", "please stop"}), ("go+", set()), ("(a|b|c|d) " * 5, set())],
)
def test_only_a_small_grammar_counts_as_a_list(rule, phrases):
    assert set(phrases_of(Language("grammar", f"public <c> = {rule};").automaton)) == phrases


def test_evaluate_prints_and_reports_groups_and_commands(cli, corpus, tmp_path):
    (tmp_path / "c.txt").write_text("open map\nopen mat\nwho is she")
    flags = "--commands", tmp_path / "c.txt", "--by", "device", "--report", tmp_path / "r.html"
    printed = cli("evaluate", "starter:depth", corpus / "manifest.csv", *flags).out
    for text in (printed, (tmp_path / "r.html").read_text("utf-8")):
        assert all(
            part in text.lower() for part in ("welch", "calibration", "false accepts", "open mat", "over speakers")
        )


@given(
    st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 3), min_size=12, max_size=40),
    st.sampled_from([["speaker"], ["device"], ["speaker", "device"]]),
    st.integers(2, 5),
)
def test_each_row_is_tested_once_by_a_model_that_shares_nothing_held_out(cells, columns, count):
    cells += [(value, value, "a") for value in "abcdefg"] * 2
    rows = [Row(str(at), text, columns={"speaker": s, "device": d}) for at, (s, d, text) in enumerate(cells)]
    folds = make_folds(rows, columns, max(count, len(columns) + 1))
    assert sorted(int(row.path) for fold in folds for row in fold.test) == list(range(len(rows)))
    for fold, column in ((fold, column) for fold in folds for column in columns):
        assert not {row.columns[column] for row in fold.train} & {row.columns[column] for row in fold.test}


def test_within_a_user_every_fold_has_every_phrase():
    rows = [Row(f"{who}{text}{n}", text, columns={"speaker": who}) for who in "ab" for n in range(5) for text in "xyz"]
    folds = make_folds(rows, ["recording"], 5, "Speaker")
    assert len(folds) == 10 and all(sorted(row.text for row in fold.test) == list("xyz") for fold in folds)
    assert all(len({row.speaker for row in fold.train + fold.test}) == 1 and len(fold.train) == 12 for fold in folds)


@pytest.mark.parametrize("how", [("--teach", "starter:depth"), ("--from", "starter:depth", "--steps", 2)])
def test_crossval_writes_a_row_for_each_recording(cli, corpus, tmp_path, how):
    command = "crossval", corpus / "manifest.csv", "--hold-out", "speaker", "--folds", 2, "--out", tmp_path / "r.csv"
    result = cli(*command, *how, "--json").json
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8").splitlines()))
    assert len({row["path"] for row in rows}) == 32 and len({(row["speaker"], row["fold"]) for row in rows}) == 8
    assert sum(int(row["word_errors"]) for row in rows) / sum(int(row["words"]) for row in rows) == result["wer"]
    assert "were used in training" not in str(result["notices"]) and ("--from" in how or result["ser"] < 0.2)
    assert "already exists" in cli(*command, *how).err


def test_sclite_agrees_on_both_kinds_of_file(cli, corpus, tmp_path):
    result = cli("evaluate", "starter:depth", corpus / "manifest.csv", "--sclite", tmp_path, "--json").json
    for files in ("-r ref.trn trn -h hyp.trn trn -i rm", "-r ref.stm stm -h hyp.ctm ctm"):
        command = f"sctk sclite {files} -e utf-8 -o rsum stdout".split()
        table = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
        sentences, words, *_, errors, _ = map(int, re.findall(r"\d+", re.search(r"\| Sum .*", table)[0])[:8])
        assert sentences == 32 and errors / words == result["wer"] > 0 and len(set(re.findall(r"sim0\S+", table))) == 8
    assert "already exists" in cli("evaluate", "starter:depth", corpus / "test.csv", "--sclite", tmp_path).err
