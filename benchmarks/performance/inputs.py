"""Simulated inputs for `interface_latency.py`, in a folder for the usual size and one for ten times that."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from benchmarks.common import mouthed
from mouthed import DepthClip, Hints, Verifier, read
from mouthed.core.audio import Audio, write_wav
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import Row, write_manifest
from mouthed.recognition.metadata import read_info
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.inspection import trace
from mouthed.sensors.depth.sensor import SENSOR as DEPTH
from mouthed.sensors.sonar.simulator.room import BABBLE_RATE_HZ, babble
from mouthed.sensors.vibration.formats import write_table
from mouthed.sensors.vibration.sensor import SENSOR as VIBRATION
from mouthed.sensors.video.formats import write_landmarks
from tests.fixtures.video import drawn_faces, written_video

SIZES = (1, 10)
PHRASES = "what is the weather\nsend an email\n"
BATCHES = {"depth": 8, "sonar": 50}  # copies of a corpus, which one core reads in about ten seconds


def prepare(root: Path, video: Path | None) -> None:
    """Write root/1 and root/10, which have the same names, and root/batch."""
    base = root / "base"
    base.mkdir()
    (base / "phrases.txt").write_text(PHRASES)
    for sensor in ("depth", "video"):
        mouthed("simulate", sensor, base / sensor, "--speakers", 40, "--takes", 3, "--prompts", base / "phrases.txt")
    mouthed("simulate", "sonar", base / "sonar", "--speakers", 4, "--takes", 4)
    mouthed("simulate", "vibration", base / "vibration", "--speakers", 24, "--attacks", 0, "--moving", 0, "--seed", 5)
    mouthed("simulate", "vibration", base / "wearers", "--speakers", 240, "--takes", 4, "--attacks", 0, "--moving", 0)
    clip = DEPTH.sample(read_info("starter:depth").front_end, base)[0]
    for size in SIZES:
        (folder := root / str(size)).mkdir()
        (folder / "phrases.txt").write_text(PHRASES)
        # With the usual number, making forgeries would be all the time of `auth train`.
        (folder / "quick.toml").write_text(f"[face]\nforgeries = {300 * size}\n")
        os.link(base / "sonar/probe.json", folder / "probe.json")
        _corpora(base, folder, size)
        _recordings(base, clip, folder, size)
        _videos(base, video, folder, size)
        _users(base, folder, size)
    (root / "1/truth").mkdir()  # where a reference script for depth/latency.py is told the mouth's positions
    np.save(root / "1/truth/depth.npy", trace(DEPTH.read(clip, Hints())).poses[:, :3, 3])
    (root / "batch").mkdir()
    for sensor, copies in BATCHES.items():
        _repeat(read_manifest(base / sensor / "manifest.csv"), root / f"batch/{sensor}.csv", copies)


def _corpora(base: Path, folder: Path, size: int) -> None:
    depth, video = (read_manifest(base / f"{sensor}/manifest.csv")[: 12 * size] for sensor in ("depth", "video"))
    for name, rows in {
        "depth": depth,
        "video": video,
        "members": depth[: 6 * size],
        "others": depth[6 * size :],
    }.items():
        _repeat(rows, folder / f"{name}.csv", 1, new_people=False)
    _repeat(read_manifest(base / "sonar/manifest.csv"), folder / "sonar.csv", size)
    _repeat(read_manifest(base / "wearers/manifest.csv")[: 96 * size], folder / "vibration.csv", 1, new_people=False)
    vibration = base / "vibration"
    _repeat(read_manifest(vibration / "enroll.csv")[::2], folder / "enroll.csv", 1, new_people=False)
    _repeat(read_manifest(vibration / "test.csv")[::2], folder / "test.csv", size, new_people=False)


def _repeat(rows: Sequence[Row], manifest: Path, copies: int, new_people: bool = True) -> None:
    """Each copy is a file of its own that starts a moment later, so that no cache knows it."""
    written = []
    for copy in range(copies):
        for row in rows:
            if not (link := manifest.with_name(f"{manifest.stem}-{copy}-{row.path.name}")).exists():
                os.link(row.path, link)
            speaker = f"{row.speaker} copy {copy}" if new_people else row.speaker
            written.append({**row.columns, "path": link.name, "speaker": speaker, "start_s": str((copy + 1) / 10_000)})
    write_manifest(manifest, written)


def _recordings(base: Path, clip_file: Path, folder: Path, size: int) -> None:
    clip = DEPTH.read(clip_file, Hints())
    assert isinstance(clip, DepthClip)
    write_npz(folder / "depth.npz", replace(clip, depth=_there_and_back(list(clip.depth), size), times_s=None))
    sound = Audio.open(read_manifest(base / "sonar/manifest.csv")[0].path)
    write_wav(folder / "sonar.wav", [sound.read()] * size, int(sound.rate_hz), 1)
    write_wav(folder / "speech.wav", [babble(3, np.random.default_rng(0))] * size, BABBLE_RATE_HZ, 1)
    row = read_manifest(base / "vibration/test.csv")[0]
    log = VIBRATION.read(row.path, Hints())
    write_table(folder / "log.csv", replace(log, samples=np.tile(log.samples, (size, 1))))


def _videos(base: Path, video: Path | None, folder: Path, size: int) -> None:
    clip = read(read_manifest(base / "video/manifest.csv")[0].path)
    landmarks = np.array(_there_and_back(list(clip.landmarks), 4 * size))
    write_landmarks(folder / "landmarks.npz", replace(clip, landmarks=landmarks, times_s=None, appearance=None))
    if video:
        with av.open(video) as container:
            pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    else:
        jaw = np.r_[np.zeros(15), 1.6 * np.sin(np.linspace(0, 5 * np.pi, 45)) ** 2, np.zeros(15)]
        pictures = [drawn_faces([(320, 190, 1.8, opening)], (640, 480)) for opening in jaw]
    written_video(folder / "video.mp4", _there_and_back(pictures, size))


def _there_and_back(frames: list[np.ndarray], times: int) -> list[np.ndarray]:
    return [frame for turn in range(times) for frame in frames[:: (-1) ** turn]]


def _users(base: Path, folder: Path, size: int) -> None:
    """A store of two users for each unit of size, and four logs for each that none of them has used."""
    rows, verifier = read_manifest(base / "vibration/enroll.csv"), Verifier.load("starter:vibration", folder / "store")
    for user in range(2 * size):
        verifier.enroll(f"user{user}", [row.path for row in rows[10 * user : 10 * user + 4]])
    (folder / "logs").mkdir()
    for row in rows[-4 * size :]:
        os.link(row.path, folder / "logs" / row.path.name)
