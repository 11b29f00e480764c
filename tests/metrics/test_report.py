import csv
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from mouthed.metrics.confusions import MAX_LABELS
from mouthed.metrics.error_rates import Outcome
from mouthed.metrics.evaluation import Evaluation
from mouthed.metrics.report import write_report
from mouthed.recognition.export import FILES, write_export, write_tables

HOSTILE = '=<script src="x">{{1}}$\\x_$&'


def sentences(min_size):
    return st.lists(st.sampled_from(["a", "at", "bin", "мир"]), min_size=min_size, max_size=6).map(" ".join)


@pytest.fixture(scope="module")
def hostile():
    outcomes = [
        Outcome("long/" * 40 + HOSTILE, HOSTILE, "b", 0.7, columns={HOSTILE: HOSTILE}),
        Outcome("c", "d " + "x" * 90, failure=HOSTILE, columns={HOSTILE: "y" * 90}),
        Outcome("e", " ".join(f"w{n}" for n in range(26)), "w1 w2", 0.2),
    ]
    return Evaluation(outcomes, [HOSTILE], [HOSTILE])


@pytest.fixture(scope="module")
def report(hostile, tmp_path_factory):
    write_report(path := tmp_path_factory.mktemp("report") / "r.html", hostile, HOSTILE)
    return path


@given(st.lists(st.tuples(sentences(1), sentences(0)), min_size=1, max_size=5))
def test_the_errors_of_each_word_add_up_to_jiwers(pairs):
    words = Evaluation([Outcome("", *pair) for pair in pairs]).word_errors
    theirs = jiwer.process_words(*map(list, zip(*pairs, strict=True)))
    assert sum(each.errors for each in words) == theirs.substitutions + theirs.deletions + theirs.insertions
    assert sum(each.said for each in words) == sum(map(len, theirs.references))


def test_a_word_knows_how_it_was_misread():
    outcomes = [Outcome("", "go b", read) for read in ("go p", "go p", "go m", "go", "b go b")]
    [b, go] = Evaluation(outcomes).word_errors
    assert (b.said, b.substituted, b.deleted, b.inserted, b.read_as, b.error_rate, go.errors) == (
        5,
        3,
        1,
        1,
        "p",
        0.8,
        0,
    )


def test_the_matrix_of_phrases_agrees_with_scikit_learn():
    said, read = np.random.default_rng(0).choice(["go on", "no", "stop it"], (2, 50)).tolist()
    matrix = Evaluation(
        [*map(Outcome, said, said, read, strict=True), Outcome("", "no", "what"), Outcome("", "no")]
    ).confusion_matrix
    assert (matrix.unit, matrix.read) == ("phrases", [*matrix.said, "(other)", "(nothing)"])
    assert matrix.counts.tolist() == np.c_[confusion_matrix(said, read), [[0, 0], [1, 1], [0, 0]]].tolist()


def test_a_matrix_of_many_words_keeps_the_misread_ones_and_every_count():
    outcomes = [Outcome("", f"w{n}", f"w{n if n < 190 else 0}") for n in range(200)]
    matrix = Evaluation(outcomes).confusion_matrix
    assert (matrix.unit, len(matrix.said), matrix.counts.sum()) == ("words", MAX_LABELS + 1, 200)
    assert matrix.counts[matrix.said.index("w195"), matrix.read.index("w0")] == 1


@given(st.lists(st.tuples(st.sampled_from([0, 0.2, 0.5, 0.9999, 1]), st.sampled_from(["", "a", "b"])), min_size=1))
def test_the_table_by_confidence_holds_every_recording(answers):
    outcomes = [Outcome("", "a", read, confidence) for confidence, read in answers]
    assert sum(each.rates.recordings for each in Evaluation(outcomes).by_confidence) == len(outcomes)


def test_the_report_keeps_text_as_text_and_loads_nothing(report):
    tags, texts, parser = {}, [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update({tag: "", **dict(attributes)})
    parser.handle_data = texts.append
    parser.feed(report.read_text("utf-8"))
    assert "svg" in tags and not {"script", "src", "href"} & set(tags)
    assert all(target.startswith("#") for target in re.findall(r'href="(.*?)"', report.read_text("utf-8")))
    assert "".join(texts).count(HOSTILE) >= 7


@pytest.mark.needs("chromium")
def test_the_report_fits_a_phone_and_a_desk(report):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        for width in (320, 700):
            screen = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            browser.get(report.as_uri())
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width


def test_the_export_keeps_text_as_text(hostile, tmp_path):
    write_export(tmp_path, hostile)
    assert {path.name for path in tmp_path.iterdir()} == set(FILES)
    words, matrix = (
        list(csv.reader((tmp_path / name).read_text("utf-8").splitlines()))
        for name in ("words.csv", "confusion_matrix.csv")
    )
    assert ["'=<script", "1"] in [row[:2] for row in words]
    assert sum(int(cell) for row in matrix[1:] for cell in row[1:]) == 30
    assert "=<script" in ElementTree.parse(tmp_path / "confusion_matrix.svg").getroot().itertext()
    assert r"\{\{1\}\}\$\textbackslash{}x\_\$\&" in (tmp_path / "summary.tex").read_text("utf-8")
    assert b"/Type3" not in (tmp_path / "words.pdf").read_bytes()


def test_recordings_without_any_words_have_no_wer(tmp_path):
    silent = Evaluation([Outcome("a", "", columns={"room": "x"}), Outcome("b", "", columns={"room": "y"})], ["room"])
    write_report(tmp_path / "r.html", silent, "silence")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "False answers" in page and "Word error rate" not in page and silent.table()[1][3] == "no words"


@pytest.mark.parametrize("text", ["", "yes"])
def test_tables_without_rows_keep_their_headers(text, tmp_path):
    write_tables(tmp_path, Evaluation([Outcome("a", text, text)]))
    assert (tmp_path / "confusions.csv").read_text("utf-8") == "said,read,count\n"
    assert (tmp_path / "words.csv").read_text("utf-8").startswith("word,said,")
