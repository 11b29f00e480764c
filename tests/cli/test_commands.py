import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

SAID = "what is the weather"


@pytest.fixture
def here(tmp_path, monkeypatch, clip_file):
    """A working folder with a good clip, a wall, and a clip that was cut short."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip_file, "good.npz")
    np.savez("wall.npz", **dict(np.load(clip_file)) | {"depth": np.full((20, 90, 120), 5000, "u2")})
    (tmp_path / "short.npz").write_bytes(clip_file.read_bytes()[:5000])
    rows = "".join(f"{name}.npz,{SAID},{name}\n" for name in ("good", "wall", "short", "missing"))
    (tmp_path / "m.csv").write_text(f"path,text,speaker\n{rows}")
    return tmp_path


def test_check_finds_the_mouth_and_draws_it(cli, here, take):
    facts = cli("check", "good.npz", "--json", "--plot", "p.png").json
    assert (facts["frames"], facts["fps"], facts["problems"]) == (len(take.mouth_m), 30, [])
    np.testing.assert_allclose(facts["mouth_m"], np.median(take.mouth_m, 0), atol=0.005)
    assert (np.array(Image.open("p.png"))[..., :3] == (255, 0, 0)).all(-1).sum() > 100  # the outline
    assert "already exists" in cli("check", "wall.npz", "--plot", "p.png").err
    assert cli("check", "wall.npz", "--json", "--plot", "p.png", "--overwrite").json["mouth_m"] is None


def test_check_lists_what_is_wrong_with_a_corpus(cli, here):
    shutil.copy("good.npz", "twin.npz")
    (here / "m.csv").write_text((here / "m.csv").read_text() + f"twin.npz,{SAID * 9},\n")
    run = cli("check", "m.csv", "--plot", "p.png")
    assert run.code == 1 and (here / "p.png").exists()
    for problem in ("wall.npz: no face", "short.npz: not a readable", "missing.npz: No such", "same recording as good"):
        assert problem in run.out
    assert "cannot be said in" in run.out and "1 rows name no speaker" in run.out


def test_one_bad_recording_does_not_stop_the_rest(cli, here):
    run = cli("transcribe", "starter:depth", "short.npz", "good.npz", "wall.npz", "--json")
    assert (run.code, run.json["path"], run.json["text"]) == (1, "good.npz", SAID)
    assert [word["word"] for word in run.json["words"]] == SAID.split()
    assert [line.split(":")[1].strip() for line in run.err.splitlines()] == ["short.npz", "wall.npz"]


def test_a_manifest_cuts_a_long_take(cli, here, take, person):
    other = person.say("send an email", "head", np.random.default_rng(0)).clip
    np.savez("long.npz", **dict(np.load("good.npz")) | {"depth": np.concatenate([take.clip.depth, other.depth])})
    (here / "parts.csv").write_text(f"path,start_s,end_s\nlong.npz,,{take.clip.seconds}\nlong.npz,{take.clip.seconds},")
    first, second = map(json.loads, cli("transcribe", "starter:depth", "parts.csv", "--json").out.splitlines())
    assert (first["text"], second["text"]) == (SAID, "send an email")
    assert first["words"][-1]["end"] < take.clip.seconds < second["words"][0]["start"]


@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        (["--commands"], "Pause\r\nWhat is the weather?\r\n", SAID),
        (["--commands"], "pause\nopen twitter\n", ""),
        (["--always-answer", "--commands"], "open twitter", "open twitter"),
        (["--words"], "weather the is what pause", SAID),
        (["--ngram"], "what is this\nthe weather is warm", SAID),
    ],
)
def test_ways_of_decoding(cli, here, flags, text, expected):
    (here / "list.txt").write_text(text)
    assert cli("transcribe", "starter:depth", "good.npz", *flags, "list.txt").out == f"{expected}\n"


def test_spelling_moves_greedy_words_to_the_list(cli, here):
    (here / "list.txt").write_text("what is the feather")
    greedy = cli("transcribe", "starter:depth", "good.npz", "--greedy").out
    spelled = cli("transcribe", "starter:depth", "good.npz", "--spell", "--words", "list.txt").out
    assert SAID in greedy and spelled == greedy.replace("weather", "feather")


def test_evaluate_counts_unreadable_recordings_as_all_wrong(cli, here):
    result = cli("evaluate", "starter:depth", "m.csv", "--json", "--by", "Speaker", "--report", "r.html").json
    assert [result[key] for key in ("wer", "cer", "ser", "recordings", "failed")] == [0.75, 0.75, 0.75, 4, 3]
    assert [result["by"]["speaker"][name]["wer"] for name in ("good", "wall")] == [0, 1]
    assert "no face found" in (here / "r.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check nowhere.npz", "nowhere.npz: No such file"),
        ("check good.npz --intrinsics 1,2", "four numbers"),
        ("transcribe . good.npz", "not a model"),
        ("transcribe starter:radar good.npz", "starter:depth"),
        ("transcribe starter:depth good.npz --greedy --words m.csv", "exclude each other"),
        ("evaluate starter:depth m.csv --by age", "no column 'age'"),
        ("evaluate starter:depth m.csv --report m.csv", "already exists"),
        ("evaluate starter:depth good.npz", "good.npz: not UTF-8"),
        ("simulate depth .", "already exists"),
        ("train m.csv --out new", "3 of 4 recordings cannot be used"),
        ("train m.csv --out . --overwrite", "not part of a model"),
        ("train m.csv --out new --preset huge", "default, fusion"),
        ("train m.csv --out new --from starter:depth --preset points", "another network"),
    ],
)
def test_bad_input_gives_one_message(cli, here, command, message):
    run = cli(*command.split())
    assert (run.code, run.out, len(run.err.splitlines())) == (1, "", 1) and message in run.err


def test_training_without_pytorch_names_the_pip_line(cli, here, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install "mouthed[train]"' in cli("train", "m.csv", "--out", "new").err


def test_file_names_cannot_drive_the_terminal(cli, here):
    assert "\x1b" not in cli("check", "\x1b[2J.npz").err


def test_the_demo_reads_simulated_people_and_says_so(cli, here):
    (here / "mouthed-demo").mkdir()
    run = cli("demo")
    assert run.code == 0 and "simulated" in run.out and "simulated" in (here / "mouthed-demo-2/report.html").read_text()
    result = cli("evaluate", "starter:depth", "mouthed-demo-2/manifest.csv", "--json").json
    assert result["wer"] < 0.15 and not any("train" in notice for notice in result["notices"])


def test_evaluate_prints_and_reports_groups_and_commands(cli, corpus, tmp_path):
    (tmp_path / "c.txt").write_text("open map\nopen mat\nwho is she")
    flags = "--commands", tmp_path / "c.txt", "--by", "device", "--report", tmp_path / "r.html"
    printed = cli("evaluate", "starter:depth", corpus / "manifest.csv", *flags).out
    for text in (printed, (tmp_path / "r.html").read_text("utf-8")):
        assert all(
            part in text.lower() for part in ("welch", "calibration", "false accepts", "open mat", "over speakers")
        )
