"""The manual's commands and examples run, in order, among the files that they name."""

import doctest
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import typer.main

import mouthed
from mouthed.cli import app, main
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest
from mouthed.sensors.depth.sensor import SENSOR
from mouthed.sensors.sonar.probe import probe_from_json
from mouthed.training.config import make_recipe, preset

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These wait for a person or a sound card, so their options are only parsed. Other tests run them on mocks.
LIVE = "serve", "record", "listen"
SHORT = {
    "train": "--steps 1",
    "crossval": "--steps 1",
    "auth train": "--steps 1 --config quick.toml",
    "bench": "--runs 1",
}


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(line) if isinstance(line, str) else line)
    return stop.value.code


def listed(rows, path, **more):
    write_manifest(Path(path), [{**row.columns, "path": str(row.path.resolve()), **more} for row in rows])


def with_depth(corpus, take, landmarks, video_file):
    shutil.copy(video_file, "clip.mp4")
    assert run("simulate depth mouthed-demo --speakers 1 --takes 1") == 0
    rows = read_manifest(corpus / "manifest.csv")
    for name, some in (("train", rows[::4] + rows[1::4] + rows[2::4]), ("test", rows[3::4]), ("valid", rows[3::16])):
        listed(some, f"{name}.csv")
    for name in ("grammar.jsgf", "commands.txt"):
        shutil.copy(corpus / "phrases.txt", name)
    shutil.copy(rows[0].path, "clip.npz")
    for name in ("clip.wav", "babble.wav"):
        soundfile.write(name, np.random.default_rng(0).normal(0, 0.1, 27_000), 16_000)
    listed([rows[0]] * 3, "spoken.csv", audio="clip.wav")
    clip = take.clip
    return {
        "frames": np.array(clip.depth) * (1000 * clip.depth_scale),
        "k": clip.intrinsics,
        "landmarks": landmarks + np.array([0, 0, 0.4]),
        "camera": [clip],
        "send": print,
    }


def with_sonar():
    Path("phrases.txt").write_text("turn it on\nvolume down")
    assert run("simulate sonar takes --speakers 1 --takes 4 --users 1 --rate 48000 --prompts phrases.txt") == 0
    rows = read_manifest(Path("takes/manifest.csv"))
    for number, row in enumerate(rows, 1):
        shutil.copy(row.path, f"takes/{number:03}.wav")
    for name in ("left.wav", "right.wav"):
        soundfile.write(name, np.random.default_rng(0).normal(0, 0.1, 8000), 16_000)
    samples, _ = soundfile.read(rows[0].path)
    return {"samples": samples, "microphone": np.array_split(samples, 5)}


def with_vibration(wearers):
    for seed, name in enumerate(("wearers", "new-device"), 3):
        assert run(f"simulate vibration {name} --speakers 20 --takes 4 --attacks 0 --seed {seed}") == 0
        listed(rows := read_manifest(Path(name, "manifest.csv")), f"{name}.csv")
    for name, row in zip(("one", "two", "three", "four"), rows, strict=False):
        shutil.copy(row.path, f"{name}.csv")
    Path("quick.toml").write_text("[face]\nwidth = 8\npairs = 2\nforgeries = 200")
    return {"samples_ms2": wearers.spoken(0, 0).samples}


def run_shell(line, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[0] == "export":
        monkeypatch.setenv(*words[1].split("=", 1))
    if words[0] not in ("mouthed", "torchrun"):  # installing is what CI does first
        return
    words = [str(path) for word in words[words.index("mouthed") + 1 :] for path in sorted(Path().glob(word)) or [word]]
    if words[0] in LIVE:
        typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
        return
    shorter = "" if "--teach" in words else SHORT.get(words[0]) or SHORT.get(" ".join(words[:2]), "")
    if "--out" in words and (out := Path(words[words.index("--out") + 1])).exists():  # the page makes it itself
        shutil.rmtree(out) if out.is_dir() else out.unlink()
    assert run([*words, *shorter.split()]) == int("# rejected" in line), line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, wearers, corpus, take, landmarks, video_file, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall(page.read_text("utf-8"))
    if page.stem == "authentication":
        names = with_vibration(wearers)
    else:
        names = with_sonar() if page.stem in ("sonar", "live") else with_depth(corpus, take, landmarks, video_file)
        shutil.copytree(model, "model")
    for kind, text in blocks:
        if kind == "toml":
            (path := Path(text.split()[1])).write_text(text)
            make_recipe(preset(SENSOR, "default"), path)
    for kind, text in blocks:
        assert kind in ("sh", "python", "pycon", "toml", "json", "jsgf", "csv"), text
        for line in text.splitlines() if kind == "sh" else ():
            run_shell(line, monkeypatch)
        if kind == "python":
            exec(text, {"mouthed": mouthed, **names})
        if kind == "pycon":
            assert not doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", "", 0)).failed
        if kind == "jsgf":
            assert mouthed.Language("grammar", text).automaton.can_end()
        if kind == "csv":
            Path("example.csv").write_text(text)
            assert read_manifest(Path("example.csv"))
        for line in text.splitlines() if kind == "json" else ():
            if (content := json.loads(line)).get("shape") not in (None, "file"):
                probe_from_json(content)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
    for path in re.findall(r"(?<![\w/.-])\w+(?:/\w+)+\.py\b", text):
        assert (ROOT / path).exists() or (ROOT / "src/mouthed" / path).exists(), path
