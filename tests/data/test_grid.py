import pytest

import mouthed

NAMES = ("bbaf2n", "lgwz9s", "priv1p", "swbazs")


@pytest.fixture
def grid(tmp_path):
    """Folders as the corpus's archives unpack them, among files that are not videos."""
    for folder in ("s1", "s2_processed", "video/s3.mpg_vcd/video/mpg_6000", "s3", "s20", "s34"):
        (tmp_path / "grid" / folder).mkdir(parents=True)
        for name in (*(f"{name}.mpg" for name in NAMES), "Thumbs.db", "._bbaf2n.mpg", "bbaf2n.align"):
            (tmp_path / "grid" / folder / name).touch()
    return tmp_path / "grid"


def test_the_splits_are_lipnets(grid, cli, tmp_path):
    assert cli("prepare", "grid", grid, "--out", tmp_path / "out").code == 0
    splits = {path.stem: mouthed.read_manifest(path) for path in (tmp_path / "out").glob("*.csv")}
    assert (splits["unseen-test"].speakers, splits["unseen-train"].speakers) == (["s1", "s2", "s20"], ["s3", "s34"])
    train, test = ({(row.speaker, row.text) for row in splits[f"overlapped-{side}"]} for side in ("train", "test"))
    assert (len(train), len(test), len(train | test), len(splits["overlapped-test"].speakers)) == (15, 5, 20, 5)
    assert all(row.path.exists() for rows in splits.values() for row in rows)


def test_names_spell_sentences_of_the_grammar(grid, tmp_path):
    rows = mouthed.prepare_grid(grid, out=tmp_path / "out")["unseen-train.csv"].filter(speaker="s3")
    texts = [
        "bin blue at f two now",
        "lay green with z nine soon",
        "place red in v one please",
        "set white by a zero soon",
    ]
    assert [row.text for row in rows] == texts
    words = mouthed.Language.read("grammar", tmp_path / "out/grammar.jsgf").automaton.words
    assert len(words) == 51 and set(" ".join(texts).split()) <= set(words)


def test_a_folder_without_videos_is_named(cli, tmp_path):
    assert "holds no GRID videos" in cli("prepare", "grid", tmp_path, "--out", tmp_path / "out").err
    assert not (tmp_path / "out").exists()
