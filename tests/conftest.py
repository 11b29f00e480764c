import json
import os
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import settings

from mouthed import Recognizer
from mouthed.cli import main
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.simulator import Person
from mouthed.sensors.face.motion import speak

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
    folder = tmp_path_factory.mktemp("trained") / "model"
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(corpus / "train.csv"), "--out", str(folder), "--steps", "250"])
    return folder
