"""The time to track a frame on one core, against MediaPipe's FaceMesh in the same run. Linux only.

PYTHON is an interpreter that has mediapipe 0.10.14. Both get the same decoded frames, and take turns.
"""

import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

import mouthed
from mouthed.sensors.video.topology import REFINED_LIPS
from mouthed.sensors.video.tracker import FaceTracker

_MEDIAPIPE = """
import sys, time, mediapipe, numpy
folder, refine = sys.argv[1], sys.argv[2] == "True"
frames, times, found = numpy.load(folder + "/frames.npy"), [], []
mesh = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=refine)
for frame in frames:
    began = time.perf_counter()
    faces = mesh.process(frame).multi_face_landmarks
    times.append(time.perf_counter() - began)
    found.append([(each.x, each.y) for each in faces[0].landmark])
numpy.savez(folder + "/theirs.npz", times=times, found=found)
"""


def _ours(frames: np.ndarray) -> tuple[float, np.ndarray]:
    tracker, times, found = FaceTracker(), [], []
    for number, frame in enumerate(frames):
        began = time.perf_counter()
        found.append(tracker.follow(frame, number / 25))
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times)), np.array(found)


def _theirs(python: Path, folder: str, refine: bool) -> tuple[float, np.ndarray]:
    subprocess.run([python, "-c", _MEDIAPIPE, folder, str(refine)], check=True, capture_output=True)
    with np.load(Path(folder, "theirs.npz")) as result:
        return 1000 * float(np.median(result["times"])), result["found"]


def main(python: Path, videos: list[Path]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rows = []
    for video in videos:
        frames = np.array([picture for _, picture in mouthed.read(video).pictures()])  # type: ignore[attr-defined]
        with TemporaryDirectory() as folder:
            np.save(Path(folder, "frames.npy"), frames)
            (plain_ms, _), (ours_ms, ours), (refined_ms, theirs) = (
                _theirs(python, folder, False), _ours(frames), _theirs(python, folder, True),
            )  # fmt: skip
        gaps_px = ours[:, REFINED_LIPS, :2] - theirs[:, REFINED_LIPS] * frames.shape[2:0:-1]
        rows.append((ours_ms, plain_ms, refined_ms, np.linalg.norm(gaps_px, axis=-1).mean()))
    ours_ms, plain_ms, refined_ms, gap_px = np.median(rows, 0)
    print(f"ours {ours_ms:.2f} ms; FaceMesh {plain_ms:.2f} ms, {plain_ms / ours_ms:.2f} times as long")
    print(
        f"with refined lips {refined_ms:.2f} ms, {refined_ms / ours_ms:.2f} times; the lips differ by {gap_px:.2f} px"
    )


if __name__ == "__main__":
    typer.run(main)
