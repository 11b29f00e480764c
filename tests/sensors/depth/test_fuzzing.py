"""A damaged recording or description of a camera gives a sound clip or a message."""

import json

import numpy as np
import pytest
from hypothesis import strategies as st

from mouthed import Hints
from mouthed.sensors.depth.formats import read

DEPTH = np.random.default_rng(0).integers(200, 900, (6, 8, 10)).astype("u2")
K = np.array([[40.0, 0, 5], [0, 41, 4], [0, 0, 1]])
HINTS = Hints((40, 41, 5, 4), fps=30)
CAMERA = {"fx": 40, "fy": 41, "cx": 5, "cy": 4, "fps": 30, "depth_scale": 0.001, "width": 10, "height": 8}
WRITERS = {
    "a.npz": lambda path, _: np.savez_compressed(path, depth=DEPTH / 1000, depth_scale=1, intrinsics=K, fps=30),
    "a.r3d": lambda path, to: to.r3d(path, DEPTH / 1000, {"K": K.T.ravel().tolist(), "w": 10, "h": 8, "fps": 30}),
    "a.npy": lambda path, _: np.save(path, DEPTH),
    "a.bag": lambda path, to: to.bag(path, DEPTH, K, packing=None),
    "a.db3": lambda path, to: to.db3(path, DEPTH, K),
    "a.mkv": lambda path, to: to.mkv(path, DEPTH),
    "clouds.npz": lambda path, _: np.savez(path, *DEPTH[..., :6] / 1000),
}


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_recordings(fuzz, writers, tmp_path, name):
    WRITERS[name](path := tmp_path / name, writers)
    whole = path.read_bytes()

    def damaged(seed):
        rng, content = np.random.default_rng(seed), bytearray(whole)
        content[rng.integers(128 if name == "a.npy" else len(content))] ^= rng.integers(1, 256)
        return content[: rng.choice([len(content), rng.integers(len(content))])]

    def check(content):
        path.write_bytes(content)
        clip = read(path, HINTS)
        views = list(clip.views())
        assert len(views) == len(clip.clock_s) <= len(DEPTH)
        assert content != whole or len(views) == len(DEPTH)
        if name in ("a.npz", "a.r3d"):  # they have checksums
            assert all(np.abs(DEPTH / 1000 - view.image).max((1, 2)).min() < 1e-6 for view in views)

    fuzz(st.integers(0, 2**32).map(damaged), check, valid=[whole])


@pytest.mark.parametrize("kind", ["json", "csv"])
def test_camera_descriptions(fuzz, writers, tmp_path, kind):
    writers.pngs(tmp_path, DEPTH)
    inputs, valid = {
        "json": (fuzz.changed(CAMERA, ["k", "ppx"]).map(json.dumps), [json.dumps(CAMERA)]),
        "csv": (
            fuzz.pieces("fx,fy,cx,cy", "40,41,5,4", "40,0,5\n", "0,0,1", *',;\n"-e\0', "1e999"),
            ["fx,fy,cx,cy\n40,41,5,4", "40,0,5\n0,41,4\n0,0,1"],
        ),
    }[kind]

    def check(text):
        (tmp_path / f"camera.{kind}").write_text(text)
        clip = read(tmp_path, Hints(fps=30))
        assert np.isfinite(clip.intrinsics).all() and clip.intrinsics[0, 0] > 0 and clip.depth_scale > 0
        assert text not in valid or (clip.intrinsics == K).all()

    fuzz(inputs, check, valid)
