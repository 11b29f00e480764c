"""The table of what `interface_latency.py` times.

A command runs in a new folder that holds a copy of `store`. In it, {in} is the folder of inputs, and {20} is 20 at the
usual size and 200 at ten times that. Through Python, a feature is its own call where it has one, and else the
command's function in a process that has run it before.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
from websockets.sync.client import connect

import mouthed

Work = Callable[[], object]


@dataclass(frozen=True)
class Case:
    command: str
    python: Callable[[Path], Work] | None = None  # takes the inputs; only what it returns is timed
    server: Callable[[Path, str], Work] | None = None  # also takes the server's address
    succeeds: tuple[int, ...] = (0,)  # exit codes


def _sensor(recording: Any) -> Any:
    from mouthed.sensors.registry import sensor_named

    return sensor_named(recording.sensor)


def transcribing(name: str) -> Callable[[Path], Work]:
    def ready(inputs: Path) -> Work:
        recognizer = mouthed.Recognizer.load(f"starter:{Path(name).stem}")
        return lambda: recognizer.transcribe_beams(inputs / name)

    return ready


def streaming(name: str) -> Callable[[Path], Work]:
    def ready(inputs: Path) -> Work:
        stream, recording = mouthed.Recognizer.load(f"starter:{Path(name).stem}").stream(), mouthed.read(inputs / name)
        return lambda: ([stream.push(chunk) for chunk in _sensor(recording).chunks(recording, 0.2)], stream.flush())

    return ready


def anonymizing(inputs: Path) -> Work:
    anonymizer, recording = mouthed.Anonymizer(), mouthed.read(inputs / "depth.npz")
    chunks = _sensor(recording).chunks(recording, 0.2)
    return lambda: [len(list(clip.depth)) for chunk in chunks if (clip := anonymizer.push(chunk))]


def verifying(inputs: Path) -> Work:
    verifier = mouthed.Verifier.load("starter:vibration", "store")
    verifier.store.users()  # derives the key
    return lambda: verifier.verify(inputs / "log.csv", "user0")


def _post(url: str, route: str, content: Any = b"", **query: str) -> None:
    address = urlsplit(url)
    headers = {"Authorization": f"Bearer {address.query.partition('=')[2]}"}
    target = f"http://{address.netloc}{route}"
    httpx.post(target, content=content, params=query, headers=headers, timeout=600, trust_env=False).raise_for_status()


def uploading(name: str) -> Callable[[Path, str], Work]:
    def ready(inputs: Path, url: str) -> Work:
        content = (inputs / name).read_bytes()
        return lambda: _post(url, "/transcribe", (content[at : at + 2**20] for at in range(0, len(content), 2**20)))

    return ready


def sending(name: str) -> Callable[[Path, str], Work]:
    """Send a fifth of a second at a time, each as soon as the last is answered."""

    def ready(inputs: Path, url: str) -> Work:
        recording = mouthed.read(inputs / name)
        clip = _sensor(recording).in_memory(recording)
        if clip.sensor == "depth":
            (fx, _, cx), (_, fy, cy) = clip.intrinsics[:2]
            camera = {"intrinsics": [fx, fy, cx, cy], "depth_scale": clip.depth_scale, "fps": clip.fps}
            config = {"depth": camera | {"height": clip.depth.shape[1], "width": clip.depth.shape[2]}}
            samples, step = clip.depth, round(clip.fps / 5)
        else:
            config = {"sample_rate": clip.audio.rate_hz, "probe": clip.probe.to_json()}
            samples, step = (2**15 * clip.audio.read()).astype("<i2"), round(clip.audio.rate_hz / 5)

        def work() -> None:
            with connect(url.replace("http", "ws", 1), proxy=None) as socket:
                socket.send(json.dumps({"config": config}))
                for at in range(0, len(samples) + step, step):
                    socket.send(samples[at : at + step].tobytes() or '{"eof": 1}')
                    if "error" in (reply := json.loads(socket.recv())):
                        raise RuntimeError(reply["error"])

        return work

    return ready


def keeping_takes(inputs: Path, url: str) -> Work:
    """What the studio does: keep takes, and then teach them."""
    from benchmarks.streaming.server_throughput import talk

    take, count = talk(("turn the volume louder",)), 4 * int(inputs.name)

    def work() -> None:
        for number in range(count):
            _post(url, "/takes", take[number:].tobytes(), text=("one", "two")[number % 2])
        _post(url, "/teach")

    return work


CASES = {
    "transcribe depth": Case(
        "transcribe starter:depth {in}/depth.npz", transcribing("depth.npz"), uploading("depth.npz")
    ),
    "transcribe sonar": Case(
        "transcribe starter:sonar {in}/sonar.wav", transcribing("sonar.wav"), uploading("sonar.wav")
    ),
    "transcribe batch": Case("transcribe starter:depth {in}/depth.csv"),
    "listen depth": Case(
        "listen starter:depth --source {in}/depth.npz --no-paced", streaming("depth.npz"), sending("depth.npz")
    ),
    "listen sonar": Case(
        "listen starter:sonar --source {in}/sonar.wav --no-paced", streaming("sonar.wav"), sending("sonar.wav")
    ),
    "record": Case(
        "record --source {in}/sonar.wav --no-paced --prompts {in}/phrases.txt --takes {1} --speaker me --out o"
    ),
    "teach": Case("teach starter:depth {in}/depth.csv --out o", server=keeping_takes),
    "check depth": Case("check {in}/depth.npz --plot o.png"),
    "check sonar": Case("check {in}/sonar.wav --plot o.png"),
    "check vibration": Case("check {in}/log.csv --plot o.png"),
    "check manifest": Case("check {in}/depth.csv"),
    "evaluate": Case("evaluate starter:depth {in}/depth.csv --by speaker --report o.html"),
    "crossval": Case("crossval {in}/depth.csv --hold-out speaker --folds 2 --teach starter:depth"),
    "train depth": Case("train {in}/depth.csv --steps {2} --out o"),
    "train sonar": Case("train {in}/sonar.csv --steps {2} --out o"),
    "train private": Case("train {in}/depth.csv --from starter:depth --epsilon 4 --steps 5 --out o"),
    "simulate depth": Case("simulate depth o --speakers {1} --takes 1"),
    "simulate sonar": Case("simulate sonar o --speakers {2} --takes 1"),
    "simulate vibration": Case("simulate vibration o --speakers {1}"),
    "privacy budget": Case("privacy budget --sampling-rate 0.05 --steps {500} --epsilon 1.5"),
    "privacy noise": Case("privacy noise --clip-norm 1 --epsilon 1.5 --uses {1}"),
    "privacy norms": Case("privacy norms starter:depth {in}/depth.csv"),
    "privacy anonymize": Case("privacy anonymize {in}/members.csv --out o"),
    "privacy anonymize one": Case("privacy anonymize {in}/depth.npz --out o", anonymizing),
    "privacy head": Case(
        "privacy head starter:depth {in}/depth.csv --commands {in}/phrases.txt --answer-epsilon 4 --out o"
    ),
    "privacy audit": Case("privacy audit starter:depth --members {in}/members.csv --others {in}/others.csv"),
    "sonar probe": Case("sonar probe --seconds {10}"),
    "sonar emit": Case("sonar emit {in}/speech.wav --out o.wav"),
    "sonar motion": Case("sonar motion {in}/sonar.wav --out o.csv"),
    "auth train": Case("auth train {in}/vibration.csv --steps {2} --config {in}/quick.toml --out o"),
    "auth calibrate": Case("auth calibrate starter:vibration {in}/vibration.csv --out o"),
    "auth evaluate": Case("auth evaluate starter:vibration {in}/enroll.csv {in}/test.csv"),
    "auth enroll": Case("auth enroll starter:vibration {in}/logs/* --user new --store store"),
    "auth verify": Case(
        "auth verify starter:vibration {in}/log.csv --user user0 --store store", verifying, succeeds=(0, 1)
    ),
    "auth list": Case("auth list --store store"),
    "auth revoke": Case("auth revoke --user user0 --store store"),
    "bench": Case("bench starter:vibration --runs {10}"),
}
