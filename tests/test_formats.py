import json
import zipfile
from contextlib import suppress

import lzfse
import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mouthed import Hints, MouthedError
from mouthed.depth.formats import read

DEPTH = np.random.default_rng(0).integers(200, 900, (12, 24, 32)).astype("u2")
K = np.array([[40.0, 0, 16], [0, 41, 12], [0, 0, 1]])
RECORD3D = {"K": (K * [[3], [3], [1]]).T.ravel().tolist(), "w": 96, "h": 72, "fps": 30}


def assert_is_the_clip(path, hints=None, atol=1e-7):
    clip = read(path, hints or Hints())
    np.testing.assert_allclose(np.array(list(clip.depth)) * clip.depth_scale, DEPTH / 1000, atol=atol)
    np.testing.assert_allclose(clip.intrinsics, K)
    np.testing.assert_allclose(clip.clock_s, np.arange(12) / 30, atol=1e-3)


def write_pngs(folder, name="{}.png", depth=DEPTH, numbers=range(12)):
    folder.mkdir(exist_ok=True)
    for number, frame in zip(numbers, depth, strict=True):
        Image.fromarray(frame).save(folder / name.format(number))
    return folder


def write_r3d(path, frames, **fields):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata", json.dumps(RECORD3D | fields))
        for number, frame in enumerate(frames):
            archive.writestr(f"rgbd/{number}.depth", lzfse.compress(frame.astype("<f4").tobytes()))
    return path


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("depth", [DEPTH, DEPTH.astype(">i4"), DEPTH.astype("f2"), np.asfortranarray(DEPTH)])
def test_depth_clips(tmp_path, save, depth):
    save(tmp_path / "a.npz", depth=depth, depth_scale=0.001, intrinsics=K, fps=[30])
    assert_is_the_clip(tmp_path / "a.npz", atol=1e-3)
    np.testing.assert_array_equal(list(read(tmp_path / "a.npz", Hints()).cut(0.1, 0.2).depth), DEPTH[3:6])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("camera.json", json.dumps({"fx": "40", "fy": 41, "cx": 16, "cy": 12})),
        ("realsense.json", json.dumps({"fx": 80, "fy": 82, "ppx": 32, "ppy": 24, "width": 64, "height": 48})),
        ("open3d.json", json.dumps({"intrinsic_matrix": K.T.ravel().tolist(), "depth_scale": 1000})),
        ("k.csv", "\ufeff40,0;0;16\r\n0;41;12\r\n0;0;1\r\n"),
        ("row.csv", "FX, FY, CX, CY\n40,41,16,12\n"),
    ],
)
def test_png_folders(tmp_path, name, text):
    write_pngs(tmp_path, "depth{}.png")
    Image.new("RGB", (32, 24)).save(tmp_path / "colour0.png")
    (tmp_path / name).write_text(text, "utf-8")
    assert_is_the_clip(tmp_path, Hints(fps=30))


def test_a_png_folder_names_the_flags_that_it_needs(tmp_path):
    write_pngs(tmp_path, "{:05}.png")
    with pytest.raises(MouthedError, match="--fps"):
        read(tmp_path, Hints((40, 41, 16, 12)))
    with pytest.raises(MouthedError, match="--intrinsics"):
        read(tmp_path, Hints(fps=30))
    assert_is_the_clip(tmp_path, Hints((40, 41, 16, 12), fps=30))


def test_skipped_numbers_are_dropped_frames(tmp_path):
    numbers = [*range(5), *range(8, 15)]
    clip = read(write_pngs(tmp_path, numbers=numbers), Hints((40, 41, 16, 12), fps=30))
    np.testing.assert_allclose(clip.clock_s * 30, numbers)


def test_stray_scanner(tmp_path):
    write_pngs(tmp_path / "depth", "{:06}.png")
    np.savetxt(tmp_path / "camera_matrix.csv", K * [[60], [60], [1]], delimiter=", ")
    (tmp_path / "odometry.csv").write_text("timestamp, frame\n" + "".join(f"{9 + i / 30}, {i}\n" for i in range(12)))
    assert_is_the_clip(tmp_path)


def test_truedepth_dump(tmp_path):
    write_pngs(tmp_path, "depth_{}.png", DEPTH * 10, [round(5000 + i * 1000 / 30) for i in range(12)])
    entry = {f"IntrinsicMatrix.{i}": str(tuple(row)) for i, row in enumerate(K.tolist())}
    (tmp_path / "DepthMetadata.json").write_text(json.dumps([entry] * 20))
    assert_is_the_clip(tmp_path)


@pytest.mark.parametrize("fields", [{}, {"dw": 32, "dh": 24, "frameTimestamps": [4 + i / 30 for i in range(12)]}])
def test_record3d(tmp_path, fields):
    assert_is_the_clip(write_r3d(tmp_path / "a.r3d", DEPTH / 1000, **fields))


def test_record3d_frames_of_many_blocks(tmp_path):
    frames = np.random.default_rng(0).integers(200, 900, (1, 480, 640)) / 1000
    np.testing.assert_allclose(list(read(write_r3d(tmp_path / "a.r3d", frames), Hints()).depth), frames, atol=1e-7)


def test_record3d_export(tmp_path):
    (tmp_path / "depth").mkdir()
    (tmp_path / "metadata.json").write_text(json.dumps(RECORD3D))
    for number, frame in enumerate(DEPTH / 1000):
        OpenEXR.File({"type": OpenEXR.scanlineimage}, {"R": frame.astype("f2")}).write(f"{tmp_path}/depth/{number}.exr")
    assert_is_the_clip(tmp_path, atol=3e-4)


def test_a_frame_that_unpacks_too_far_is_refused(tmp_path):
    with pytest.raises(MouthedError, match="larger than"):
        read(write_r3d(tmp_path / "a.r3d", [np.zeros((4200, 4200), "f4")]), Hints())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth": DEPTH[0]}, "three axes"),
        ({"depth": DEPTH[:0]}, "no frames"),
        ({"depth": np.array([{}], object)}, "array of numbers"),
        ({"fps": 0}, "frames/s"),
        ({"depth_scale": np.nan}, "metres per unit"),
        ({"intrinsics": np.zeros((3, 3))}, "positive fx"),
        ({"times_s": -np.arange(12)}, "rising order"),
    ],
)
def test_bad_clips_name_the_file_and_the_cause(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **{"depth": DEPTH, "depth_scale": 0.001, "intrinsics": K, "fps": 30} | change)
    with pytest.raises(MouthedError, match=f"a.npz: .*{message}"):
        read(tmp_path / "a.npz", Hints())


@given(st.integers(0, 2**32), st.sampled_from([".npz", ".r3d"]))
def test_a_damaged_archive_gives_an_error_or_true_frames(tmp_path_factory, seed, suffix):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    if suffix == ".npz":
        np.savez_compressed(path, depth=DEPTH / 1000, depth_scale=1, intrinsics=K, fps=30)
    else:
        write_r3d(path, DEPTH / 1000)
    content = bytearray(path.read_bytes())
    content[rng.integers(len(content))] ^= 0xFF
    path.write_bytes(content[: rng.choice([len(content), rng.integers(len(content))])])
    with suppress(MouthedError):
        for frame in list(read(path, Hints()).depth):
            assert np.abs(DEPTH / 1000 - frame).max((1, 2)).min() < 1e-6
