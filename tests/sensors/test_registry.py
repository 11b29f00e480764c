"""A sensor from another package is found by its entry point, and all else then works as for a built-in one."""

import sys

import numpy as np
import pytest

import mouthed
from mouthed import MouthedError
from mouthed.sensors import registry

PHRASES = ["open map", "call home", "stop now"]
TINY = {"network": {"width": 16, "blocks": ["convolution"]}, "schedule": {"learning_rate": 0.03, "batch_frames": 600}}
PLUGIN = '''
"""Six strain gauges around the mouth, at 50 Hz. Each word pulls on one."""

from dataclasses import dataclass

import numpy as np

from mouthed import Features, LipSensor
from mouthed.sensors.frontend import FrameFrontEnd, MotionListener, strays

HZ, WORDS = 50, "open map call home stop now".split()


@dataclass(frozen=True, eq=False)
class StrainClip:
    samples: np.ndarray
    sensor = "strain"

    @property
    def seconds(self):
        return len(self.samples) / HZ

    def cut(self, start_s, end_s):
        return StrainClip(self.samples[round(start_s * HZ) : None if end_s is None else round(end_s * HZ)])


class FrontEnd(FrameFrontEnd):
    shape = (len(WORDS),)

    def measure(self, chunk, start_s):
        return ((start_s + at / HZ, frame) for at, frame in enumerate(chunk.samples))


def utterance(frames):
    return Features(frames, moving=strays(frames))


def say(text, rng):
    pulls = [np.outer(4 * np.hanning(rng.integers(16, 22)), np.eye(6)[WORDS.index(word)]) for word in text.split()]
    samples = np.concatenate([np.zeros((30, 6)), *pulls, np.zeros((30, 6))])
    return samples + rng.normal(0, 0.02, samples.shape)


class StrainSensor(LipSensor):
    name, suffixes = "strain", (".strain",)

    def read(self, path, hints):
        return StrainClip(np.loadtxt(path, np.float32))

    def features(self, recording, settings):
        return utterance(FrontEnd().whole(recording))

    def listener(self, settings):
        return MotionListener(FrontEnd(), utterance)

    def simulate(self, folder, config, progress):
        rows = []
        for speaker, take in np.ndindex(config.speakers, config.takes):
            text, path = config.prompt(speaker, take), f"{speaker}-{take}.strain"
            np.savetxt(folder / path, say(text, config.rng(speaker, take)))
            rows.append({"path": path, "text": text, "speaker": config.name(speaker), "source": "simulated"})
        return {"manifest.csv": rows}


SENSOR = StrainSensor()
'''


def install(folder, package, entry_point):
    (info := folder / f"{package}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[mouthed.sensors]\n{entry_point}\n")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "mouthed_strain.py").write_text(PLUGIN)
    install(site, "mouthed_strain", "strain = mouthed_strain:SENSOR")
    with pytest.raises(MouthedError, match="no sensor named 'strain'"):
        registry.sensor_named("strain")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        yield
    sys.modules.pop("mouthed_strain", None)


@pytest.fixture(scope="module")
def split(plugin, tmp_path_factory):
    return mouthed.simulate("strain", tmp_path_factory.mktemp("strain"), speakers=5, takes=6, prompts=PHRASES).split()


@pytest.fixture(scope="module")
def trained(split, tmp_path_factory):
    return mouthed.train(split[0], out=tmp_path_factory.mktemp("trained") / "model", config=TINY, steps=80)


def test_its_files_are_claimed_and_checked(split, cli):
    assert mouthed.read(path := split[1][0].path).sensor == "strain"
    assert cli("check", path, "--json").json["kind"] == "strain"


def test_it_is_trained_and_evaluated(trained, split, cli):
    result = mouthed.evaluate(trained, split[1])
    assert (trained.info.sensor, result.rates.recordings, result.wer) == ("strain", 6, 0)
    assert cli("transcribe", trained.folder, split[1][1].path, "--json").json["text"] == split[1][1].text


def test_its_model_refuses_another_sensors_recording(trained, clip_file):
    with pytest.raises(MouthedError, match="is a depth recording, where strain is wanted"):
        trained.transcribe(clip_file)


def test_it_is_taught(trained, split, tmp_path):
    renamed = [mouthed.Dataset.from_rows({"path": r.path, "text": r.text[::-1]} for r in part) for part in split]
    taught = mouthed.teach(trained, renamed[0], out=tmp_path / "taught")
    assert mouthed.evaluate(taught, renamed[1]).wer == 0 < mouthed.evaluate(trained, renamed[1]).wer


@pytest.mark.parametrize("chunk_s", [0.02, 0.3, 60])
def test_it_is_streamed(trained, split, chunk_s):
    clips = [split[1].recording(at) for at in range(3)]
    talk, stream = type(clips[0])(np.concatenate([clip.samples for clip in clips])), trained.recognizer.stream()
    results = [said for chunk in trained.recognizer.sensor.chunks(talk, chunk_s) for said in stream.push(chunk)]
    finals = [said for said in results if said.final]
    assert [said.text for said in finals] == PHRASES and not stream.flush()
    assert clips[0].seconds < finals[1].words[0].start < clips[0].seconds + clips[1].seconds


def test_it_is_played_to_listen(trained, split, cli):
    run = cli("listen", trained.folder, "--source", split[1][2].path, "--no-paced")
    assert run.code == 0 and split[1][2].text in run.out


def test_its_features_are_not_cached_so_editing_its_front_end_takes_effect(trained, split, tmp_path, monkeypatch):
    monkeypatch.setenv("MOUTHED_CACHE", str(tmp_path))
    assert mouthed.evaluate(trained, split[1]).wer == 0
    monkeypatch.setattr("mouthed_strain.utterance", lambda frames: mouthed.Features(frames[:, ::-1].copy(), True))
    assert mouthed.evaluate(trained, split[1]).wer > 0.5


def test_a_new_version_of_its_front_end_refuses_old_models(trained, monkeypatch):
    monkeypatch.setattr("mouthed_strain.StrainSensor.version", 2)
    with pytest.raises(MouthedError, match="needs version 1 of the front end"):
        mouthed.Recognizer.load(trained)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("mouthed_missing:SENSOR", "could not be loaded"),
        ("mouthed_strain:StrainSensor", "is not a sensor named 'broken'"),
        ("mouthed_strain:SENSOR", "is not a sensor named 'broken'"),
    ],
)
def test_a_broken_package_is_named_and_harms_no_other(target, cause, split, tmp_path, monkeypatch, caplog):
    install(tmp_path, "mouthed_broken", f"broken = {target}")
    monkeypatch.syspath_prepend(tmp_path)
    assert mouthed.read(split[0][0].path).sensor == "strain" and cause in caplog.text
    with pytest.raises(MouthedError, match=cause):
        registry.sensor_named("broken")


def test_only_an_instance_can_be_registered(plugin):
    with pytest.raises(MouthedError, match="Give an instance"):
        mouthed.register_sensor(type(registry.sensor_named("strain")))
