"""Fixtures that more than one layer uses, and the rule for skipping."""

import json
import os
import shutil
import struct
import zipfile
from ctypes.util import find_library
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import lzfse
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from mouthed import MouthedError, Recognizer
from mouthed.cli import main
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.simulator import PLACEMENTS, Person, film
from mouthed.sensors.face.motion import speak
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.sensors.sonar.simulator.bodies import Face, body
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, mouthing
from mouthed.sensors.sonar.simulator.room import Room, SeatedPerson, record
from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.people import Person as Wearer
from mouthed.sensors.vibration.simulator.people import Script
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.sensors.video.canonical import canonical_face
from mouthed.sensors.video.simulator import Person as VideoPerson
from mouthed.sensors.video.topology import INNER_LIPS, OUTER_LIPS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SENTENCE = "how do i change my profile picture"
STREAM_INFO = "uint32 fps\nstring encoding\nbool is_recommended"
# What `@pytest.mark.needs` may name, other than a program on the PATH.
SYSTEM = {
    "PortAudio": lambda: find_library("portaudio"),
    "libusb": lambda: find_library("usb-1.0"),
    "ALSA's pulse plugin": lambda: any(
        any(Path("/usr").glob(f"{lib}/alsa-lib/*pcm_pulse.so")) for lib in ("lib*", "lib/*")
    ),
    "chromium": lambda: any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))),
    "sclite": lambda: shutil.which("sctk"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needed = [name for mark in item.iter_markers("needs") for name in mark.args]
    if missing := [name for name in needed if not (SYSTEM[name]() if name in SYSTEM else shutil.which(name))]:
        pytest.skip(f"needs {', '.join(missing)}")
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")


def failing_in_ci(report):
    """CI installs everything, so a skip there is a test that nobody runs."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if reason != "Skipped: needs CUDA":
            report.outcome, report.longrepr = "failed", f"{reason}. With CI set, no test may be skipped."
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failing_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failing_in_ci((yield))


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MOUTHED_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def person():
    return Person.draw(np.random.default_rng(1))


@pytest.fixture(scope="session")
def take(person):
    return person.say("what is the weather", "handheld", np.random.default_rng(2))


@pytest.fixture(scope="session")
def landmarks(person):
    """A tracker's points around the mouth, in the face's own coordinates."""
    rng = np.random.default_rng(0)
    x, y, z = person.head.rest.vertices.T
    near = np.flatnonzero((abs(x) < 0.04) & (y > -0.028) & (y < 0.045) & (z < 0.012))
    chosen = np.r_[person.head.lips, rng.choice(near, 130, replace=False)]
    return np.array([person.head.vertices(a)[chosen] for a in speak("open map", person.habits, 25, rng).articulators])


@pytest.fixture(scope="session")
def clip_file(take, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "weather.npz"
    write_npz(path, take.clip)
    return path


@pytest.fixture(scope="session")
def starter():
    return Recognizer.load("starter:depth")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Eight simulated people say four phrases in three scripts. The last two people are the test set."""
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "prompts.txt").write_text("Open map!\nwho is she\nпривет мир\n你好\n", encoding="utf-8")
    with pytest.raises(SystemExit, match="0"):
        main(f"simulate depth {folder}/clips --speakers 8 --takes 4 --prompts {folder}/prompts.txt".split())
    header, *rows = (folder / "clips/manifest.csv").read_text("utf-8").splitlines(keepends=True)
    (folder / "clips/train.csv").write_text("".join([header, *rows[:24]]), "utf-8")
    (folder / "clips/test.csv").write_text("".join([header, *rows[24:]]), "utf-8")
    return folder / "clips"


@pytest.fixture(scope="session")
def anonymous(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("anonymous")
    with pytest.raises(SystemExit, match="0"):
        main(["privacy", "anonymize", str(corpus / "manifest.csv"), "--out", str(folder)])
    return folder


@pytest.fixture
def train(cli, corpus, tmp_path):
    """Train into `tmp_path / name`, under the corpus's phrases."""

    def run(name, *flags, manifest=corpus / "train.csv", config=None):
        if config:
            (tmp_path / f"{name}.toml").write_text(config)
            flags = *flags, "--config", tmp_path / f"{name}.toml"
        return cli("train", manifest, "--out", tmp_path / name, "--grammar", corpus / "phrases.txt", *flags)

    return run


@pytest.fixture(scope="session")
def recorded(corpus):
    """The training manifest, as if its people were real."""
    (corpus / "recorded.csv").write_text((corpus / "train.csv").read_text("utf-8").replace("simulated", ""), "utf-8")
    return corpus / "recorded.csv"


@pytest.fixture(scope="session")
def model(corpus, tmp_path_factory):
    """So short a run needs a longer flat start, or with most seeds greedy decoding says some words twice."""
    folder, config = tmp_path_factory.mktemp("trained") / "model", tmp_path_factory.mktemp("config") / "c.toml"
    config.write_text("schedule.flat_start = 0.5")
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(corpus / "train.csv"), "--out", str(folder), "--steps", "250", "--config", str(config)])
    return folder


@pytest.fixture(scope="session")
def wearer_corpus(tmp_path_factory):
    """Accelerometer logs of 24 simulated wearers, and of attacks on them."""
    folder = tmp_path_factory.mktemp("wearers")
    with pytest.raises(SystemExit, match="0"):
        main(f"simulate vibration {folder} --speakers 24 --takes 4 --attacks 1 --moving 0.3 --seed 9".split())
    return folder


@pytest.fixture(scope="session")
def oracle():
    """Epsilon by Google's dp-accounting, from delta and each run's (sampling rate, noise multiplier, steps)."""
    from dp_accounting import GaussianDpEvent, PoissonSampledDpEvent
    from dp_accounting.pld import PLDAccountant

    def epsilon(delta, *spends):
        accountant = PLDAccountant()
        for rate, noise, steps in spends:
            accountant.compose(PoissonSampledDpEvent(rate, GaussianDpEvent(noise)), steps)
        return accountant.get_epsilon(delta)

    return epsilon


class Fuzzer:
    """Any input must give a sound result or a message, and a parser that refuses everything must not pass."""

    numbers = st.sampled_from([0, 1, -1, 0.02, 0.25, 16, 30, 18_000, 20_000, 48_000, 1e300, 10**400, np.nan, np.inf])
    values = numbers | st.none() | st.sampled_from(["", "1", "tone", "file", {}]) | st.lists(numbers, max_size=9)

    def __call__(self, inputs, check, valid):
        """`check` must take each of the `valid` inputs. Of those that are drawn it may refuse any, and must some."""
        for each in valid:
            check(each)
        refusals = []

        @given(inputs)
        def attempt(drawn):
            try:
                check(drawn)
            except MouthedError as error:
                refusals.append(str(error))

        attempt()
        assert valid and refusals and all(refusals)
        return refusals

    def changed(self, content, more=()):
        """JSON objects that differ from `content` in up to two fields."""
        return st.dictionaries(st.sampled_from([*content, *more]), self.values, max_size=2).map(content.__or__)

    @staticmethod
    def pieces(*tokens):
        return st.lists(st.sampled_from(tokens), max_size=14).map("".join)

    valid_probes = (
        {"shape": "triangle", "low_hz": 18_000, "high_hz": 20_000, "period_s": 0.25, "shifts_s": [0]},
        {"shape": "tone", "frequencies_hz": [19_000]},
        {
            "shape": "file",
            "samples": np.cos(2 * np.pi * np.cumsum(np.linspace(18, 20, 4800)) / 48).tolist(),
            "rate_hz": 48_000,
        },
    )

    @property
    def probes(self):
        return st.one_of([self.changed(probe, ["path", "shifts_s"]) for probe in self.valid_probes])


@pytest.fixture(scope="session")
def fuzz():
    return Fuzzer()


class Writers:
    """Depth recordings as other programs save them, written with those programs' libraries where there are any."""

    @staticmethod
    def pngs(folder, depth, name="{}.png", numbers=None):
        folder.mkdir(exist_ok=True)
        for number, frame in zip(numbers or range(len(depth)), depth, strict=True):
            Image.fromarray(frame).save(folder / name.format(number), compress_level=1)
        return folder

    @staticmethod
    def r3d(path, frames, fields):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("metadata", json.dumps(fields))
            for number, frame in enumerate(frames):
                archive.writestr(
                    f"rgbd/{number}.depth",
                    frame if isinstance(frame, bytes) else lzfse.compress(frame.astype("<f4").tobytes()),
                )
        return path

    @staticmethod
    def bag(path, depth, k, unit_m=0.001, times_s=None, option="Depth Units", packing="LZ4", trailer=b""):
        ros = get_typestore(Stores.ROS1_NOETIC)
        ros.register(get_types_from_msg(STREAM_INFO, "realsense_msgs/msg/StreamInfo"))

        def message(kind, *fields):
            return ros.serialize_ros1(ros.types[kind](*fields), kind), kind

        def write(topic, data, kind, time_ns=1):
            if topic not in topics:
                topics[topic] = bag.add_connection(f"/device_0/sensor_0/{topic}", kind, typestore=ros)
            bag.write(topics[topic], time_ns, data)

        header = ros.types["std_msgs/msg/Header"](0, ros.types["builtin_interfaces/msg/Time"](0, 0), "0")
        region, size = ros.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False), depth[0].shape
        lens = header, *size, "Brown Conrady", np.zeros(5), k.ravel(), np.zeros(9), np.zeros(12), 0, 0, region
        bag, topics = rosbag1.Writer(path), {}
        if packing:
            bag.set_compression(bag.CompressionFormat[packing])
        with bag:
            write("Depth_0/info", *message("realsense_msgs/msg/StreamInfo", 30, "mono16", True))
            write("Depth_0/info/camera_info", *message("sensor_msgs/msg/CameraInfo", *lens))
            write(f"option/{option}/value", *message("std_msgs/msg/Float32", unit_m))
            for frame, time_s in zip(depth, np.arange(len(depth)) / 30 if times_s is None else times_s, strict=True):
                pixels = frame.astype("<u2").ravel().view("u1")
                data, kind = message("sensor_msgs/msg/Image", header, *size, "mono16", 0, 2 * size[1], pixels)
                write("Depth_0/image/data", bytes(data) + trailer, kind, round(1e9 * (7 + time_s)))
        return path

    @staticmethod
    def mkv(path, depth, terms=None, numbers=None, titles=("IR", "DEPTH")):
        """`terms` are the calibration's 14: cx, cy, fx, fy, k1 to k6, two that are 0, p2 and p1."""
        with av.open(str(path), "w", container_options={"allow_raw_vfw": "1", "write_crc32": "0"}) as video:
            tracks = [video.add_stream("rawvideo", 30) for _ in titles]
            for track, title in zip(tracks, titles, strict=True):
                codec, track.metadata["title"] = track.codec_context, title
                (codec.height, codec.width), codec.pix_fmt = depth[0].shape, "gray16be"
            if terms is not None:
                cameras = [
                    {"Purpose": f"CALIBRATION_CameraPurpose{purpose}", "Intrinsics": {"ModelParameters": values}}
                    for purpose, values in (("PhotoVideo", [1] * 14), ("Depth", list(terms)))
                ]
                content = json.dumps({"CalibrationInformation": {"Cameras": cameras}}).encode() + b"\0"
                video.add_attachment("calibration.json", "application/octet-stream", content)
            for number, frame in zip(numbers or range(len(depth)), depth, strict=True):
                for track, title in zip(tracks, titles, strict=True):
                    packet = av.Packet((frame * (title == "DEPTH")).astype(">u2").tobytes())
                    packet.stream, packet.time_base, packet.is_keyframe = track, Fraction(1, 30), True
                    packet.pts = packet.dts = number
                    video.mux(packet)
        height, width = depth[0].shape  # the library leaves the kind of pixel out of the bitmap's header
        unnamed, named = (
            struct.pack("<iiHH4s", width, *rest) for rest in ((-height, 1, 16, b""), (height, 1, 16, b"b16g"))
        )
        path.write_bytes(path.read_bytes().replace(unnamed, named))
        return path


@pytest.fixture(scope="session")
def writers():
    return Writers


class Wearers:
    """Simulated wearers, for the tests of vibration and verification."""

    @staticmethod
    @cache
    def person(number):
        return Wearer.draw(np.random.default_rng([77, number]))

    @staticmethod
    @cache
    def spoken(person, take, text=SENTENCE, motion="still"):
        """A log of one person, with the headset put on afresh for each take."""
        rng = np.random.default_rng([78, person, take])
        return HeadsetFit.draw(rng).worn(
            Wearers.person(person), Script.of(text, Wearers.person(person).habits, rng), rng, motion
        )

    @staticmethod
    def played(person, take):
        """That person's voice from a loudspeaker."""
        rng = np.random.default_rng([79, person, take])
        voice = Wearers.person(person).voice(Script.of(SENTENCE, Wearers.person(person).habits, rng), rng)
        return HeadsetFit.draw(rng).replayed(voice, rng)

    @staticmethod
    def typical(model, person):
        """Yield new logs that the model accepts: for tests of the store and the lockout, never of accuracy."""
        template = model.scorer.enroll([model.embed(Utterance.of(Wearers.spoken(person, take))) for take in range(6)])
        for take in range(10, 60):
            utterance = Utterance.of(log := Wearers.spoken(person, take))
            score = model.scorer.score(template, model.embed(utterance))
            if score > model.calibration.threshold(4) and model.is_live(utterance):
                yield log


@pytest.fixture(scope="session")
def wearers():
    return Wearers


class Rooms:
    """Simulated people who say several things, with rests between."""

    @staticmethod
    def long_take(person, texts):
        """Return one depth clip, and when each text ends in it."""
        rng, motions, ends_s = np.random.default_rng(0), [], []
        for text in texts:
            motion = speak(text, person.habits, 30, rng, rest_s=1.1)
            ends_s.append(sum(map(len, motions)) / 30 + motion.word_times_s.max(initial=0))
            motions.append(motion.articulators)
        return film(person.head, np.concatenate(motions), PLACEMENTS["handheld"], rng, 30).clip, ends_s

    @staticmethod
    def heard(turns, probe=LAPTOP_PROBE, seed=0, turn_s=3.2):
        """Return 16-bit samples at 48 kHz of turns, each of which has a text for every beam."""
        rng, sitters, frames = np.random.default_rng(seed), [], round(50 * turn_s)
        for beam, angle in enumerate(ANGLES_DEG[len(probe.shifts_s) - 1]):
            person = Person.draw(np.random.default_rng(beam))
            faces = [mouthing(person, texts[beam], 1, rng, 0.9)[0] for texts in turns]
            points = np.concatenate([face.points[np.arange(frames).clip(0, len(face.points) - 1)] for face in faces])
            sitters.append(
                SeatedPerson(angle, 1.0, body(Face(points, 50, faces[0].triangles), len(turns) * turn_s, rng, (0, 0)))
            )
        return (2**15 * record(probe, sitters, len(turns) * turn_s, Room(48_000, 0.3), rng, None)).astype("<i2")


@pytest.fixture(scope="session")
def rooms():
    return Rooms


OUTLINE = [10, 297, 284, 389, 454, 361, 397, 379, 400, 152, 176, 150, 172, 132, 234, 162, 54, 67]
EYES = [33, 160, 159, 158, 133, 153, 145, 144], [263, 387, 386, 385, 362, 380, 374, 373]
BROWS = [70, 63, 105, 66, 107, 55, 52, 46], [300, 293, 334, 296, 336, 285, 282, 276]
NOSE = [129, 98, 2, 327, 358, 1]


def drawn_faces(faces, size=(320, 240)):
    """Return a picture of faces, each given as (x, y, pixels for a millimetre, how far the jaw is open)."""
    picture = Image.new("RGB", (2 * size[0], 2 * size[1]), (90, 130, 170))
    pen, face = ImageDraw.Draw(picture), canonical_face()
    for x, y, scale, jaw in faces:
        points = 2 * ((face.rest + jaw * face.articulation[0])[:, :2] * scale + (x, y))

        def shape(indices, colour, points=points):
            pen.polygon(points[indices].ravel().tolist(), colour)

        def disc(centre, radii_mm, colour, scale=scale):
            radii = 2 * scale * np.array(radii_mm)
            pen.ellipse([*(centre - radii), *(centre + radii)], colour)

        disc(points[9], (80, 80), (50, 35, 25))
        disc(points[152], (45, 70), (180, 130, 105))
        shape(OUTLINE, (220, 170, 140))
        shape(NOSE, (170, 115, 95))
        for eye, brow in zip(EYES, BROWS, strict=True):
            shape(brow, (70, 50, 35))
            shape(eye, (235, 230, 225))
            disc(points[eye].mean(0), (5, 4.5), (45, 30, 25))
        for contour, colour in ((OUTER_LIPS, (175, 85, 85)), (INNER_LIPS, (45, 15, 15))):
            shape(contour[:11] + contour[:10:-1], colour)
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(1.5)).reduce(2))


def written_video(path, pictures, times_s=None, codec="mpeg4", rotation=0, sound=None):
    times_s = np.arange(len(pictures)) / 25 if times_s is None else times_s
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, {"b": "3M"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        unit = Fraction(1, 25 if path.suffix in (".mpg", ".avi") else 1000)
        stream.codec_context.time_base = unit
        if rotation:
            stream.set_display_rotation(rotation)
        if sound is not None:
            track = container.add_stream("aac", 16_000, layout="mono")
            frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux([*track.encode(frame), *track.encode()])
        for time_s, picture in zip(times_s, pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = round(time_s / unit), unit
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="session")
def draw_faces():
    return drawn_faces


@pytest.fixture(scope="session")
def write_video():
    return written_video


@pytest.fixture(scope="session")
def jaw():
    """Half a second of rest, three syllables, and rest again, at 25 frames a second."""
    return np.r_[np.zeros(12), np.sin(np.linspace(0, 3 * np.pi, 26)) ** 2 * 1.6, np.zeros(14)]


@pytest.fixture(scope="session")
def pictures(jaw):
    return np.array([drawn_faces([(160 + at / 4, 95, 0.9, opening)]) for at, opening in enumerate(jaw)])


@pytest.fixture(scope="session")
def video_file(pictures, tmp_path_factory):
    return written_video(tmp_path_factory.mktemp("video") / "face.mp4", pictures)


@pytest.fixture(scope="session")
def landmark_clip():
    rng = np.random.default_rng(3)
    return VideoPerson.draw(rng).say("take a screenshot", rng, 25)
