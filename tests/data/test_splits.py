import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mouthed.data.manifest import Row
from mouthed.data.splits import hold_out, make_folds


def test_validation_takes_whole_speakers_or_else_spares_rare_words():
    rng = np.random.default_rng(0)
    many = [Row(None, "yes", columns={"speaker": f"s{i // 5}"}) for i in range(100)]
    held = hold_out(many, rng)
    assert len(held) == 10 and len({many[i].speaker for i in held}) == 2
    few = [Row(None, f"word{i}") for i in range(90)] + [Row(None, "yes")] * 10
    assert {few[i].text for i in hold_out(few, rng)} == {"yes"}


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


def test_speakers_can_be_left_out_one_at_a_time():
    rows = [Row(f"{who}{text}", text, columns={"speaker": f"P{who}"}) for who in range(8) for text in "xy"]
    folds = make_folds(rows, ["speaker"], None)
    assert [(fold.name, len(fold.train), len(fold.test)) for fold in folds] == [
        (f"speaker P{n}", 14, 2) for n in range(8)
    ]
