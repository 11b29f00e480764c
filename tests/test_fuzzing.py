"""Any input gives a result or a message. Manifests, logs and grammars are fuzzed beside their other tests."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from writers import write_bag, write_mkv, write_pngs, write_r3d

from mouthed import Hints, Language, MouthedError
from mouthed.data.dataset import read_manifest
from mouthed.sensors.depth.formats import read
from mouthed.sensors.sonar.probe import carriers, read_probe
from mouthed.server.service import Service
from mouthed.server.vosk import Session

DEPTH = np.random.default_rng(0).integers(200, 900, (6, 8, 10)).astype("u2")
K = np.array([[40.0, 0, 5], [0, 41, 4], [0, 0, 1]])
HINTS = Hints((40, 41, 5, 4), fps=30)
WRITERS = {
    "a.npz": lambda path: np.savez_compressed(path, depth=DEPTH / 1000, depth_scale=1, intrinsics=K, fps=30),
    "a.r3d": lambda path: write_r3d(path, DEPTH / 1000, {"K": K.T.ravel().tolist(), "w": 10, "h": 8, "fps": 30}),
    "a.npy": lambda path: np.save(path, DEPTH),
    "a.bag": lambda path: write_bag(path, DEPTH, K, packing=None),
    "a.mkv": lambda path: write_mkv(path, DEPTH),
    "clouds.npz": lambda path: np.savez(path, *DEPTH[..., :6] / 1000),
}
NUMBERS = st.sampled_from([0, 1, -1, 0.02, 0.25, 16, 30, 18_000, 20_000, 48_000, 1e300, 10**400, np.nan, np.inf])
VALUES = NUMBERS | st.none() | st.sampled_from(["", "1", "tone", "file", {}]) | st.lists(NUMBERS, max_size=9)


def changed(content, more=()):
    """JSON objects that differ from `content` in up to two fields."""
    return st.dictionaries(st.sampled_from([*content, *more]), VALUES, max_size=2).map(lambda fields: content | fields)


def pieces(*tokens):
    return st.lists(st.sampled_from(tokens), max_size=14).map("".join)


PROBES = (
    changed({"shape": "triangle", "low_hz": 18_000, "high_hz": 20_000, "period_s": 0.25, "shifts_s": [0]}, ["path"])
    | changed({"shape": "tone", "frequencies_hz": [19_000]}, ["shifts_s"])
    | changed({"shape": "file", "samples": np.cos(np.arange(480) ** 2 / 400).tolist(), "rate_hz": 48_000})
)
CAMERA = {"fx": 40, "fy": 41, "cx": 5, "cy": 4, "fps": 30, "depth_scale": 0.001, "width": 10, "height": 8}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    for name, write in WRITERS.items():
        write(folder / name)
    write_pngs(folder / "frames", DEPTH)
    return folder


@pytest.mark.parametrize("name", WRITERS)
@given(seed=st.integers(0, 2**32))
def test_damaged_recordings(folder, name, seed):
    rng, content = np.random.default_rng(seed), bytearray((folder / name).read_bytes())
    content[rng.integers(128 if name == "a.npy" else len(content))] ^= rng.integers(1, 256)
    (path := folder / f"damaged-{name}").write_bytes(content[: rng.choice([len(content), rng.integers(len(content))])])
    with suppress(MouthedError):
        clip = read(path, HINTS)
        views = list(clip.views())
        assert len(views) == len(clip.clock_s) <= len(DEPTH)
        if name in ("a.npz", "a.r3d"):  # they have checksums
            assert all(np.abs(DEPTH / 1000 - view.image).max((1, 2)).min() < 1e-6 for view in views)


@given(
    st.tuples(st.just("json"), changed(CAMERA, ["k", "ppx"]).map(json.dumps))
    | st.tuples(st.just("csv"), pieces("fx,fy,cx,cy", "40,41,5,4", "40,0,5\n", "0,0,1", *',;\n"-e\0', "1e999"))
)
def test_camera_descriptions(folder, description):
    (file := folder / f"frames/camera.{description[0]}").write_text(description[1])
    try:
        with suppress(MouthedError):
            clip = read(folder / "frames", Hints(fps=30))
            assert np.isfinite(clip.intrinsics).all() and clip.intrinsics[0, 0] > 0 and clip.depth_scale > 0
    finally:
        file.unlink()


@given(PROBES)
def test_probes(folder, content):
    (folder / "probe.json").write_text(json.dumps(content))
    with suppress(MouthedError):
        assert np.isfinite(carriers(read_probe(folder / "probe.json"), np.arange(9) / 99)).all()


@given(pieces("-1", "9e999", "-inf", "nan", " a", " <s>", " </s>", "\t0.5", "\n", "\n\\2-grams:\n", "\n\\-1-grams:\n"))
def test_arpa(folder, body):
    (folder / "a.arpa").write_text(f"\\data\\\n\\1-grams:\n-1 a\n{body}\n\\end\\\n")
    with suppress(MouthedError):
        assert not np.isnan([arc.log_weight for arc in Language.read("ngram", folder / "a.arpa").automaton.arcs]).any()


@given(pieces("a.npz", "User1_Head", "Sentences", "..", *"/\\\n\0_. ", "x" * 300))
def test_lists_of_paths(folder, text):
    (folder / "Train.txt").write_text(f"a.npz\n{text}")
    with suppress(MouthedError):
        assert read_manifest(folder / "Train.txt", need_text=False)[0].path.name == "a.npz"


@pytest.fixture(scope="module")
def service(folder):
    return Service("starter:sonar", folder / "takes")


@given(
    changed({"sample_rate": 48_000}, ["probe", "depth", "phrase_list", "echo"])
    | st.fixed_dictionaries({"probe": PROBES})
    | st.fixed_dictionaries({"depth": changed(CAMERA | {"width": 16, "height": 16, "intrinsics": [40, 41, 5, 4]})})
)
def test_a_streams_config(service, config):
    with suppress(MouthedError):
        session = Session(service, config)
        assert "partial" in session.feed(bytes(1025)) and session.finish()["text"] == ""
