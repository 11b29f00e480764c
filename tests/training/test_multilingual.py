"""Mandarin, Japanese, Arabic, Spanish and French."""

from itertools import product

import pytest

from mouthed.cli import main
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest
from mouthed.recognition.metadata import read_info
from mouthed.text.normalize import normalize

MANDARIN = ["".join(words) for words in product(("打开", "关闭"), ("地图", "音乐", "视频"))]
OTHERS = "ドアを開けて", "افتح الباب", "¿Qué pasó mañana?", "L’été, ça va"


@pytest.fixture(scope="module")
def polyglot(tmp_path_factory):
    """One Mandarin sentence is left out of training, though its characters are not."""
    folder = tmp_path_factory.mktemp("polyglot")
    (folder / "p.txt").write_text("\n".join([*MANDARIN, *OTHERS]), "utf-8")
    (folder / "c.toml").write_text(
        "schedule = {batch_frames = 400, flat_start = 0.7, consistency = 0}\nnetwork.blocks = ['convolution']"
    )
    with pytest.raises(SystemExit, match="0"):
        main(f"simulate depth {folder}/c --speakers 4 --takes 10 --prompts {folder}/p.txt".split())
    rows = read_manifest(folder / "c/manifest.csv")
    for name, unseen in (("train", False), ("unseen", True)):
        write_manifest(folder / f"c/{name}.csv", [row.columns for row in rows if (row.text == MANDARIN[4]) == unseen])
    with pytest.raises(SystemExit, match="0"):
        main(f"train {folder}/c/train.csv --out {folder}/m --steps 600 --config {folder}/c.toml".split())
    return folder


def test_one_model_reads_five_languages(cli, polyglot):
    result = cli("evaluate", polyglot / "m", polyglot / "c/train.csv", "--json").json
    assert result["cer"] < 0.05 and "Quote the CER" in " ".join(result["notices"])
    assert {each["text"] for each in result["results"]} >= {*map(normalize, OTHERS), MANDARIN[0]}


def test_a_new_sentence_is_put_together_from_characters(cli, polyglot):
    (polyglot / "g.jsgf").write_text("#JSGF V1.0;\npublic <命令> = (打开 | 关闭) (地图 | 音乐 | 视频);", "utf-8")
    (polyglot / "w.txt").write_text("打开 关闭 地图 音乐 视频", "utf-8")
    for flag, name in (("--words", "w.txt"), ("--grammar", "g.jsgf"), ("--commands", "p.txt")):
        read = cli("transcribe", polyglot / "m", polyglot / "c/unseen.csv", flag, polyglot / name, "--always-answer")
        assert read.out.count(f"\t{MANDARIN[4]}\n") >= 3, flag
    assert "\t关 闭\t" in read_info(polyglot / "m").inference.language.text


def test_an_arabic_command_may_have_vowel_marks(cli, polyglot):
    (polyglot / "a.txt").write_text("اِفْتَحْ الْبَابَ\n打开地图", "utf-8")
    result = cli("evaluate", polyglot / "m", polyglot / "c/train.csv", "--commands", polyglot / "a.txt", "--json").json
    assert result["commands"]["accuracy"]["value"] > 0.8
