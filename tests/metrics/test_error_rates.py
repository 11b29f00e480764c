import unicodedata

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap

from mouthed.metrics.bootstrap import ratio
from mouthed.metrics.error_rates import Outcome
from mouthed.metrics.evaluation import Evaluation
from mouthed.text.normalize import normalize


def sentences(min_size):
    return st.lists(st.sampled_from(["a", "at", "bin", "мир"]), min_size=min_size, max_size=6).map(" ".join)


@given(st.lists(st.tuples(sentences(1), sentences(0)), min_size=1, max_size=5))
def test_rates_agree_with_jiwer(pairs):
    evaluation = Evaluation([Outcome("", *pair) for pair in pairs])
    said, read = map(list, zip(*pairs, strict=True))
    rates = evaluation.rates
    assert (rates.wer.value, rates.cer.value) == pytest.approx((jiwer.wer(said, read), jiwer.cer(said, read)))
    assert rates.ser.value == np.mean([one != other for one, other in pairs])
    assert evaluation.confusions().total() == round(rates.wer.value * len(" ".join(said).split()))


def test_intervals_agree_with_scipy():
    rng = np.random.default_rng(0)
    totals = rng.integers(1, 9, 150)
    errors = rng.binomial(totals, 0.2)
    theirs = bootstrap((errors, totals), lambda e, t: e.sum() / t.sum(), paired=True, method="percentile", rng=rng)
    ours = ratio(errors, totals)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval), abs=0.004)


def test_a_failure_is_wrong_even_when_nothing_was_said():
    assert Evaluation([Outcome("", "", failure="no face"), Outcome("", "")]).rates.ser.value == 0.5


@pytest.mark.parametrize(
    ("typed", "also"),
    [
        ("打开地图。", "打开 地图"),
        ("打开 WiFi", "打开ＷｉＦｉ"),
        ("ドアを開けて！", "ﾄﾞｱ を 開けて"),
        ("اِفْتَحْ الْبَابَ ٣؟", "افـتح الباب 3"),
        ("¿Qué pasó?", unicodedata.normalize("NFD", "qué pasó")),
        ("L’ÉTÉ !", "l'été"),
    ],
)
def test_two_ways_to_type_one_sentence_score_alike(typed, also):
    assert [errors for errors, _ in Outcome("", normalize(typed), normalize(also)).counts] == [0, 0, 0]


def test_marks_that_change_a_word_count():
    assert all(not Outcome("", *pair).right for pair in (("año", "ano"), ("かき", "かぎ"), ("ou", "où")))


def test_without_spaces_errors_are_counted_by_character():
    (word_errors, words), (errors, characters), _ = Outcome("", "请 打开 地图", "打开地球").counts
    assert errors / characters == word_errors / words == jiwer.cer("请打开地图", "打开地球")
