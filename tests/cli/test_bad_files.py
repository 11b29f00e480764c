"""Whatever is wrong with a file, or goes wrong while one is written, ends in one message and loses nothing."""

import gc
import os
import re
import resource
import shutil
import struct
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from mouthed import Hints, MouthedError
from mouthed.core.audio import Audio, write_wav
from mouthed.data.loading import each_row
from mouthed.data.manifest import Row
from mouthed.sensors.depth.formats import read
from mouthed.sensors.registry import locate
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, phasor, write_probe
from mouthed.sensors.vibration.formats import write_table

DEPTH = np.random.default_rng(0).integers(200, 900, (6, 24, 32)).astype("u2")
K = np.array([[40.0, 0, 16], [0, 40, 12], [0, 0, 1]])
CAMERA = {"depth_scale": 0.001, "intrinsics": K, "fps": 30}
HINTS = Hints((40, 40, 16, 12), fps=30)
RECORD3D = {"K": K.T.ravel().tolist(), "w": 32, "h": 24, "fps": 30}
BLANK = np.zeros((4096, 4096), "u2")


@pytest.fixture(scope="module")
def good(wearers, writers, tmp_path_factory):
    """One file of every kind."""
    folder, times_s = tmp_path_factory.mktemp("good"), np.arange(96_000) / 48_000
    np.savez(folder / "a.npz", depth=DEPTH, **CAMERA)
    np.save(folder / "a.npy", DEPTH)
    writers.r3d(folder / "a.r3d", DEPTH / 1000, RECORD3D)
    writers.bag(folder / "a.bag", DEPTH, K)
    writers.db3(folder / "a.db3", DEPTH, K)
    writers.mkv(folder / "a.mkv", DEPTH)
    write_probe(folder / "probe.json", LAPTOP_PROBE)
    for name in ("a.wav", "a.flac"):
        soundfile.write(folder / name, 0.1 * (LAPTOP_PROBE.carrier(times_s) * phasor(19_000 * times_s)).real, 48_000)
    write_table(folder / "a.csv", wearers.spoken(0, 0))
    return folder


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.r3d", "a.bag", "a.db3", "a.mkv", "a.wav", "a.flac"])
def test_a_file_that_was_cut_short_is_refused(cli, good, tmp_path, name, share):
    flags = "--intrinsics", "40,40,16,12", "--fps", 30, "--probe", good / "probe.json"
    content = (good / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    run = cli("check", tmp_path / name, *flags)
    assert (run.code, run.out, len(run.err.splitlines())) == (1, "", 1) and f"{name}: " in run.err
    assert share or cli("check", good / name, *flags).code == 0


def test_a_wav_whose_length_was_never_stated_is_read(good, tmp_path):
    content = (good / "a.wav").read_bytes()
    (tmp_path / "piped.wav").write_bytes(content[:40] + struct.pack("<I", 0x7FFFF000) + content[44:])
    assert Audio.open(tmp_path / "piped.wav").frames == 96_000


@pytest.mark.parametrize(("bits", "channels"), [(16, 2), (24, 1)])
def test_a_wav_holds_what_libsndfile_would_write(tmp_path, bits, channels):
    sound = np.random.default_rng(0).normal(0, 0.6, (1001, channels))
    write_wav(tmp_path / "ours.wav", np.array_split(sound, 3), 48_000, channels, bits)
    soundfile.write(tmp_path / "theirs.wav", sound, 48_000, f"PCM_{bits}")
    np.testing.assert_array_equal(Audio.open(tmp_path / "ours.wav").read(), Audio.open(tmp_path / "theirs.wav").read())


@pytest.mark.parametrize("fill", [np.nan, np.inf, 0.0, 1e30])
def test_recordings_without_a_true_number_give_no_answer(cli, good, tmp_path, fill):
    np.savez(tmp_path / "depth.npz", depth=np.full(DEPTH.shape, fill), **CAMERA)
    np.savez(tmp_path / "points.npz", points=np.full((9, 99, 3), fill), fps=30)
    np.savez(tmp_path / "clouds.npz", *np.full((9, 99, 6), fill))
    soundfile.write(tmp_path / "sound.wav", np.full(96_000, fill), 48_000, "FLOAT")
    (tmp_path / "log.csv").write_text(
        "time,x,y,z\n" + "".join(f"{t / 1000},{fill},{fill},{fill}\n" for t in range(999))
    )
    for *command, names in (
        ("transcribe", "starter:depth", ["depth.npz", "points.npz", "clouds.npz"]),
        ("transcribe", "starter:sonar", ["sound.wav"]),
        ("auth", "verify", "--store", tmp_path, "starter:vibration", ["log.csv"]),
    ):
        run = cli(*command, *(tmp_path / name for name in names))
        assert run.code and not run.out
        assert [line.split(": ")[1] for line in run.err.splitlines()] == [str(tmp_path / name) for name in names]


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        ("transcribe starter:depth", "a.wav", "where depth is wanted"),
        ("transcribe starter:depth", "a.csv", "where depth is wanted"),
        ("transcribe starter:sonar", "a.bag", "where sonar is wanted"),
        ("transcribe starter:vibration", "a.csv", "mouthed auth"),
        ("auth verify starter:vibration", "a.mkv", "where vibration is wanted"),
        ("sonar motion --out none.csv", "a.npz", "not a readable WAV"),
    ],
)
def test_another_sensors_file_is_named(cli, good, command, name, message):
    run = cli(*command.split(), good / name)
    assert run.code and not run.out and message in run.err


def zeros_in_npz(path, method=zipfile.ZIP_DEFLATED, frames=9):
    np.savez(path, **CAMERA)
    with zipfile.ZipFile(path, "a", method) as archive, archive.open("depth.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<u2", "fortran_order": False, "shape": (frames, 4096, 4096)}
        )
        for _ in range(frames):
            file.write(BLANK)


def understated_metadata(path, _):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("metadata", bytes(200 * 2**20))
        archive.getinfo("metadata").file_size = 99


def blank_pngs(path, writers):
    writers.pngs(path, BLANK[None, :1024, :1024])
    Image.open(path / "0.png").save(path / "0.png")
    for number in range(1, 200):
        shutil.copy(path / "0.png", path / f"{number}.png")


def endless_flac(path, _):
    soundfile.write(path, np.zeros(9), 48_000)
    content = bytearray(path.read_bytes())
    content[22:26] = struct.pack(">I", 2**31)  # the count of samples
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npz", lambda path, _: zeros_in_npz(path), "times its size"),
        ("a.npz", lambda path, _: zeros_in_npz(path, zipfile.ZIP_BZIP2, 0), "no bound on its size"),
        ("a.r3d", understated_metadata, "not a readable"),
        ("a.bag", lambda path, writers: writers.bag(path, [np.zeros((6000, 6000), "u2")], K), "unpacks to over 64 MiB"),
        ("pngs", blank_pngs, "times its size"),
        ("a.flac", endless_flac, "times its size"),
    ],
)
def test_a_file_that_unpacks_far_is_refused_in_little_memory(writers, tmp_path, name, write, message):
    write(path := tmp_path / name, writers)
    tracemalloc.start()
    try:
        with pytest.raises(MouthedError, match=f"{name}: .*{message}"):
            Audio.open(path) if name == "a.flac" else read(path, HINTS)
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.r3d", "a.bag", "a.db3", "a.mkv"])
def test_a_batch_leaves_no_file_open(good, name):
    """Not even until the next search for garbage, which may be a thousand files later."""
    gc.disable()
    try:
        before = len(list(Path("/dev/fd").iterdir()))
        [(_, found)] = each_row([Row(good / name)], lambda source, row: next(source.recording(row).views()), HINTS)
        assert found.image.shape == (24, 32) and len(list(Path("/dev/fd").iterdir())) == before
    finally:
        gc.enable()


WRITERS = {
    "calibrate": ("auth calibrate starter:vibration --rate 0.02 --out out", "out"),
    "check": ("check a.csv --plot out.png", "out.png"),
    "evaluate": ("evaluate starter:depth m.csv --report out.html", "out.html"),
    "motion": ("sonar motion a.wav --out out.csv", "out.csv"),
    "probe": ("sonar probe --seconds 1 --out out.json", "out.wav"),
    "emit": ("sonar emit speech.wav --out out.wav", "out-played.wav"),
    "teach": ("teach starter:depth m.csv --out out", "out"),
    "simulate": ("simulate vibration out", "out"),
    "anonymize": ("privacy anonymize m.csv --out out", "out"),
    "demo": ("demo --out out", "out"),
}


@pytest.fixture
def desk(good, tmp_path, monkeypatch, clip_file):
    monkeypatch.chdir(shutil.copytree(good, tmp_path, dirs_exist_ok=True))
    shutil.copytree(locate("starter:vibration"), "out")
    soundfile.write("speech.wav", 0.1 * np.sin(np.arange(8000) / 3), 16_000)
    (tmp_path / "m.csv").write_text(f"path,text,end_s\n{clip_file},what,1.4\n{clip_file},what,1.5\n")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", WRITERS)
def test_no_command_overwrites_unasked(cli, desk, name):
    command, out = WRITERS[name]
    if out != "out":
        (desk / out).write_text("mine")
    before, run = contents(desk), cli(*command.split())
    assert run.code == 1 and f"{out}: already exists" in run.err and contents(desk) == before


@pytest.mark.parametrize("name", ["calibrate", "check", "evaluate", "motion", "probe", "emit", "teach"])
def test_a_full_disk_leaves_what_was_there(cli, desk, monkeypatch, name):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would keep half of a module
    command, out = WRITERS[name]
    if out != "out":
        (desk / out).write_text("mine")
    before, limits = contents(desk), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        run = cli(*command.split(), "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.code == 1 and re.search(r"error: .*out.*Free some space", run.err)
    assert contents(desk) == before


def test_a_device_is_never_replaced(cli, desk):
    os.mkfifo("pipe.csv")
    assert "device or a pipe" in cli("sonar", "motion", "a.wav", "--out", "pipe.csv", "--overwrite").err
