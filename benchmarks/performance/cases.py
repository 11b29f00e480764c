"""The table of what `interface_latency.py` times.

A command runs in a new folder that holds a copy of `store`. In it, {in} is the folder of inputs, and {20} is 20 at the
usual size and 200 at ten times that. Through Python, a feature is its own call where it has one, and else the
command's function, which is one call of the API, in a process that has run it before.
"""

import io
import json
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx2
import numpy as np
from PIL import Image
from websockets.sync.client import connect

import mouthed

Work = Callable[[], object]


@dataclass(frozen=True)
class Case:
    command: str
    python: Callable[[Path], Work] | None = None  # takes the inputs; only what it returns is timed
    server: Callable[[Path, str], Work] | None = None  # also takes the server's address
    studio: Callable[[Path, str], Work] | None = None  # what its page sends, without the browser
    succeeds: tuple[int, ...] = (0,)  # exit codes


def _sensor(recording: Any) -> Any:
    from mouthed.sensors.registry import sensor_named

    return sensor_named(recording.sensor)


def _starter(path: Path) -> mouthed.Recognizer:
    return mouthed.Recognizer.load(f"starter:{mouthed.read(path).sensor}")


def transcribing(name: str) -> Callable[[Path], Work]:
    def ready(inputs: Path) -> Work:
        recognizer = _starter(inputs / name)
        return lambda: recognizer.transcribe_beams(inputs / name)

    return ready


def streaming(name: str) -> Callable[[Path], Work]:
    def ready(inputs: Path) -> Work:
        stream, recording = _starter(inputs / name).stream(), mouthed.read(inputs / name)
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


def uploading(name: str, route: str = "/transcribe") -> Callable[[Path, str], Work]:
    def ready(inputs: Path, url: str) -> Work:
        content, target = (inputs / name).read_bytes(), _address(url, "http", route)
        return lambda: httpx2.post(
            target,
            content=(content[at : at + 2**20] for at in range(0, len(content), 2**20)),
            timeout=600,
            trust_env=False,
        ).raise_for_status()

    return ready


def dropping(name: str) -> Callable[[Path, str], Work]:
    """Drop a file on the studio's page."""
    return uploading(name, "/studio/read")


def _address(url: str, scheme: str, route: str, **query: object) -> str:
    served = urlsplit(url)
    return (
        f"{scheme}://{served.netloc}{route}?{served.query}&{urlencode({'profile': 'me', 'source': 'webcam'} | query)}"
    )


def _exchanging(address: str, messages: Sequence[bytes | str], config: dict[str, Any] | None = None) -> Work:
    """Send each message as soon as the last is answered. Without a config, the server speaks first."""

    def work() -> None:
        with connect(address, proxy=None) as socket:
            socket.send(json.dumps({"config": config})) if config else socket.recv()
            for message in messages:
                socket.send(message)
                if "error" in (reply := json.loads(socket.recv())):
                    raise RuntimeError(reply["error"])

    return work


def _fifths(path: Path) -> tuple[dict[str, Any], list[bytes]]:
    """Return a recording's Vosk config, and its bytes in fifths of a second."""
    recording = mouthed.read(path)
    clip = _sensor(recording).in_memory(recording)
    if isinstance(clip, mouthed.DepthClip):
        (fx, _, cx), (_, fy, cy) = clip.intrinsics[:2]
        camera = {"intrinsics": [fx, fy, cx, cy], "depth_scale": clip.depth_scale, "fps": clip.fps}
        config = {"depth": camera | {"height": clip.depth.shape[1], "width": clip.depth.shape[2]}}
        samples, rate_hz = clip.depth, clip.fps
    elif isinstance(clip, mouthed.LandmarkClip):
        samples, rate_hz = np.array(clip.landmarks, "<f4"), clip.fps
        config = {"landmarks": {"width": clip.width, "height": clip.height, "fps": rate_hz, "count": samples.shape[1]}}
    else:
        samples, rate_hz = (2**15 * clip.audio.read()).astype("<i2"), clip.audio.rate_hz
        config = {"sample_rate": rate_hz, "probe": clip.probe.to_json()}
    step = round(rate_hz / 5)
    return config, [samples[at : at + step].tobytes() for at in range(0, len(samples), step)]


def sending(name: str) -> Callable[[Path, str], Work]:
    def ready(inputs: Path, url: str) -> Work:
        config, messages = _fifths(inputs / name)
        return _exchanging(_address(url, "ws", "/"), [*messages, '{"eof": 1}'], config)

    return ready


def through_microphone(inputs: Path, url: str) -> Work:
    from benchmarks.streaming.server_throughput import RATE_HZ, talk

    samples = np.tile(talk(("turn the volume louder", "one four six"))[: 6 * RATE_HZ], int(inputs.name))
    messages = [part.tobytes() for part in samples.reshape(-1, RATE_HZ // 5)]
    return _exchanging(_address(url, "ws", "/studio/live", source="microphone", rate=RATE_HZ), messages)


def through_webcam(inputs: Path, url: str) -> Work:
    import av

    messages = []
    with av.open(inputs / "video.mp4") as video:
        for frame in video.decode(video=0):
            Image.fromarray(frame.to_ndarray(format="rgb24")).save(picture := io.BytesIO(), "JPEG", quality=85)
            messages.append(struct.pack("<d", frame.time) + picture.getvalue())
    return _exchanging(_address(url, "ws", "/studio/live"), messages)


def _transcribe(sensor: str, name: str) -> Case:
    return Case(f"transcribe starter:{sensor} {{in}}/{name}", transcribing(name), uploading(name), dropping(name))


def _listen(sensor: str, name: str, **ways: Any) -> Case:
    return Case(f"listen starter:{sensor} --source {{in}}/{name} --no-paced", **ways)


CASES = {
    "transcribe video": _transcribe("video", "video.mp4"),
    "transcribe landmarks": _transcribe("video", "landmarks.npz"),
    "transcribe depth": _transcribe("depth", "depth.npz"),
    "transcribe sonar": _transcribe("sonar", "sonar.wav"),
    "transcribe batch": Case("transcribe starter:depth {in}/depth.csv"),
    "listen video": _listen("video", "video.mp4", studio=through_webcam),
    "listen landmarks": _listen(
        "video", "landmarks.npz", python=streaming("landmarks.npz"), server=sending("landmarks.npz")
    ),
    "listen depth": _listen("depth", "depth.npz", python=streaming("depth.npz"), server=sending("depth.npz")),
    "listen sonar": _listen(
        "sonar", "sonar.wav", python=streaming("sonar.wav"), server=sending("sonar.wav"), studio=through_microphone
    ),
    "record": Case(
        "record --source {in}/sonar.wav --no-paced --prompts {in}/phrases.txt --takes {1} --speaker me --out o"
    ),
    "teach video": Case("teach starter:video {in}/video.csv --out o"),
    "teach depth": Case("teach starter:depth {in}/depth.csv --out o"),
    "check video": Case("check {in}/video.mp4 --plot o.png"),
    "check depth": Case("check {in}/depth.npz --plot o.png"),
    "check sonar": Case("check {in}/sonar.wav --plot o.png"),
    "check vibration": Case("check {in}/log.csv --plot o.png"),
    "check manifest": Case("check {in}/depth.csv"),
    "evaluate video": Case("evaluate starter:video {in}/video.csv --by speaker --report o.html --export o"),
    "evaluate depth": Case("evaluate starter:depth {in}/depth.csv --by speaker --report o.html"),
    "crossval": Case("crossval {in}/depth.csv --hold-out speaker --folds 2 --teach starter:depth"),
    "train video": Case("train {in}/video.csv --steps {2} --out o"),
    "train depth": Case("train {in}/depth.csv --steps {2} --out o"),
    "train sonar": Case("train {in}/sonar.csv --steps {2} --out o"),
    "train private": Case("train {in}/depth.csv --from starter:depth --epsilon 4 --steps 5 --out o"),
    "simulate video": Case("simulate video o --speakers {4} --takes 1"),
    "simulate depth": Case("simulate depth o --speakers {1} --takes 1"),
    "simulate sonar": Case("simulate sonar o --speakers {2} --takes 1"),
    "simulate vibration": Case("simulate vibration o --speakers {1}"),
    "privacy budget": Case("privacy budget --sampling-rate 0.05 --steps {500} --epsilon 1.5"),
    "privacy noise": Case("privacy noise --clip-norm 1 --epsilon 1.5 --uses {1}"),
    "privacy norms": Case("privacy norms starter:depth {in}/depth.csv"),
    "privacy anonymize": Case("privacy anonymize {in}/members.csv --out o"),
    "privacy anonymize one": Case("privacy anonymize {in}/depth.npz --out o", anonymizing),
    "privacy anonymize video": Case("privacy anonymize {in}/video.csv --out o"),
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
    "auth listen": Case("auth listen starter:vibration {in}/log.csv --user user0 --store store", succeeds=(0, 1)),
    "auth list": Case("auth list --store store"),
    "auth revoke": Case("auth revoke --user user0 --store store"),
    "bench": Case("bench starter:vibration --runs {10}"),
}
