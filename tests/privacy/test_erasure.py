"""Nothing of a person outlives `privacy erase`, a deleted recording, or a kill."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mouthed
from mouthed.core.files import atomic_file, sweep_leftovers
from mouthed.core.model import fingerprint
from mouthed.data.cache import cache_folder
from mouthed.data.cache_index import index_of

KILLED = """
import os, sys
from pathlib import Path
from mouthed.core.files import atomic_file, atomic_folder, scratch_folder
root = Path(sys.argv[1])
with atomic_file(root / "takes/take.npz"), atomic_folder(root / "model") as draft, scratch_folder(root) as scratch:
    for folder in (draft, scratch):
        (folder / "face").write_text("biometric")
    print(flush=True)
    input()
    os._exit(9)
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MOUTHED_CACHE", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def takes(root):
    return mouthed.simulate("video", root / "takes", speakers=1, takes=8, prompts=["open map", "go"])


def named(takes, names):
    header, *lines = Path(takes.name).read_text().replace("simulated", "").splitlines()
    renamed = (line.replace(",sim0-000", f",{name}") for line, name in zip(lines, names, strict=True))
    Path(takes.name).write_text("\n".join([header, *renamed]) + "\n")
    return mouthed.read_manifest(takes.name)


def entries():
    return len(list(cache_folder().iterdir()))


def test_a_person_is_erased_from_takes_cache_and_taught_models(cli, root, takes):
    rows = named(takes, ["Ann", "ann", "Ann", "Ann", *["bob"] * 4])
    taught = mouthed.teach("starter:video", rows, out=root / "taught")
    alone = mouthed.teach("starter:video", rows[:4], out=root / "alone")
    mouthed.fit_head("starter:video", rows[:4], commands=["open map", "go"], out=root / "head")
    mouthed.fit_head("starter:video", rows[4:], commands=["open map", "go"], out=root / "others")
    rows[0].path.unlink()  # the taught models still know whose it was
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert "would be erased" in cli("privacy", "erase", "ANN", root, "--dry-run").out
    assert all(path.read_bytes() == content for path, content in before.items())

    found = cli("privacy", "erase", "ANN", root, "--json").json
    assert found["examples"] == {str(alone.folder): 4, str(taught.folder): 4}
    assert (found["trained"], found["kept"], found["unknown"]) == ([str(root / "head")], [], [])
    assert [row.path.exists() for row in rows] == [False] * 4 + [True] * 4
    assert mouthed.read_manifest(rows.name).speakers == ["bob"]
    assert len(mouthed.Model.load(taught).info.inference.taught.recordings) == 4
    assert not (alone.folder / "taught.safetensors").exists()
    for model in (taught, alone):
        assert fingerprint("ann") not in (model.folder / "model.json").read_text()
    assert entries() > 0 and rows[1].path.name not in cache_folder().with_suffix(".index").read_text()
    cli("privacy", "erase", "bob", root)
    assert entries() == 0 and "Nothing there names" in cli("privacy", "erase", "cy", root).err


def test_what_is_shared_or_lies_elsewhere_is_reported_and_kept(root, takes):
    shared, elsewhere = takes[0].path, takes[1].path.rename(root.parent / "elsewhere.npz")
    (notes := root / "notes.md").write_text("mine")
    paths = shared, elsewhere, notes, root / "takes", root
    (root / "m.csv").write_text("".join(["path,speaker\n", *(f"{path},ann\n" for path in paths)]))
    found = mouthed.erase("ann", root)
    assert (found.recordings, set(found.kept)) == ([], set(paths)) and all(path.exists() for path in paths)


def test_features_go_with_their_recording(takes):
    takes.__getitems__(range(3))
    takes[0].path.unlink()
    os.utime(takes[1].path, ns=(1, 1))  # as if it had been recorded again
    index_of.cache_clear()  # the next command
    takes.__getitems__([3])
    assert entries() == 2


def test_a_kills_temporary_files_are_swept_and_a_live_process_keeps_its_own(root):
    def left():
        return [path for path in root.rglob("*") if path.is_file()]

    with subprocess.Popen([sys.executable, "-c", KILLED, root], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        sweep_leftovers()
        assert len(left()) == 3
        other.communicate(b"\n")
    assert len(left()) == 3
    with atomic_file(root.parent / "anything"):
        assert not left() and [path.name for path in root.iterdir()] == ["takes"]
