"""The size of the face tells a recording's unit, and whether its intrinsics are its own."""

import json
from dataclasses import replace

import numpy as np
import pytest

from mouthed import Hints, MouthedError, check, read
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source
from mouthed.data.manifest import Row


@pytest.fixture(scope="module")
def short(take):
    return take.clip.cut(0.6, 0.8)


def saved(path, clip, unit_m=0.001, kind="u2", **changes):
    depth = np.rint(clip.depth * (clip.depth_scale / unit_m)).astype(kind)
    np.savez(path, **{"depth": depth, "intrinsics": clip.intrinsics, "fps": 30} | changes)
    return path


@pytest.mark.parametrize("kind", ["u2", "f4"])
@pytest.mark.parametrize("unit_m", [0.0001, 0.00025, 0.0005, 0.001])
def test_a_unit_that_nothing_states_is_found(tmp_path, short, unit_m, kind):
    assert read(saved(tmp_path / "a.npz", short, unit_m, kind)).depth_scale == unit_m


@pytest.mark.parametrize(("true_m", "stated_m"), [(0.0005, 0.001), (0.00025, 0.001), (0.001, 0.0005), (0.001, 1)])
def test_a_wrong_unit_is_refused_with_the_right_one(tmp_path, short, starter, true_m, stated_m):
    path = saved(tmp_path / "a.npz", short, true_m, depth_scale=stated_m)
    with pytest.raises(MouthedError, match=f"--depth-scale {true_m}\\."):
        starter.transcribe(path)
    assert not check(path).usable


@pytest.mark.parametrize("times", [0.5, 1.5, 7.5])
def test_intrinsics_of_a_picture_of_another_size_are_scaled(tmp_path, short, times):
    clip = read(saved(tmp_path / "a.npz", short, 0.00025, intrinsics=short.intrinsics * [[times], [times], [1]]))
    np.testing.assert_allclose(clip.intrinsics, short.intrinsics, rtol=0.01)
    assert clip.depth_scale == 0.00025


def test_intrinsics_of_another_camera_are_refused(tmp_path, short, starter):
    wide = np.array([[660, 0, 320], [0, 660, 180], [0, 0, 1]])
    with pytest.raises(MouthedError, match=r"640 x 360.*--intrinsics"):
        read(saved(tmp_path / "a.npz", short, depth_scale=0.001, intrinsics=wide))
    with pytest.raises(MouthedError, match=r"640 x 360.*--intrinsics"):
        starter.transcribe(replace(short, intrinsics=wide))


def test_a_crop_keeps_its_principal_point(tmp_path, short):
    padded = replace(short, depth=np.pad(short.depth, ((0, 0), (200, 0), (200, 0))))
    k = short.intrinsics + np.array([[0, 0, 200], [0, 0, 200], [0, 0, 0]])
    assert (read(saved(tmp_path / "a.npz", padded, intrinsics=k)).intrinsics == k).all()


def test_a_crop_that_moves_has_a_matrix_for_each_frame(tmp_path, take, starter):
    lefts = np.random.default_rng(0).integers(0, 20, len(take.clip.depth))
    depth = np.array([frame[:, left : left + 156] for frame, left in zip(take.clip.depth, lefts, strict=True)])
    matrices = take.clip.intrinsics - lefts[:, None, None] * np.array([[0, 0, 1], [0, 0, 0], [0, 0, 0]])
    np.savez(tmp_path / "a.npz", depth=depth, depth_scale=take.clip.depth_scale, intrinsics=matrices, fps=30)
    assert starter.transcribe(tmp_path / "a.npz").text == "what is the weather"
    assert [view.intrinsics[0, 2] for view in read(tmp_path / "a.npz").cut(0.1, 0.2).views()] == [*matrices[3:6, 0, 2]]


@pytest.mark.parametrize("per_metre", [100, 1000])
def test_points_in_another_unit_become_metres(tmp_path, landmarks, per_metre):
    np.savez(tmp_path / "a.npz", points=(metres := landmarks + np.array([0, 0, 0.3])) * per_metre, fps=25)
    np.testing.assert_allclose(list(read(tmp_path / "a.npz").points), metres, rtol=1e-6)


@pytest.mark.parametrize("name", ["take.npy", "take"])
def test_the_cache_follows_the_cameras_file(tmp_path, short, name):
    (tmp_path / "take").mkdir()
    for file, content in {"take.npy": short.depth, **{f"take/{i}.npy": x for i, x in enumerate(short.depth)}}.items():
        np.save(tmp_path / file, content)

    def frames_at(fps):
        (tmp_path / "take.json").write_text(json.dumps({"intrinsics": short.intrinsics.tolist(), "fps": fps}))
        return len(cached_features(Source(tmp_path / name, Hints()), Row(tmp_path / name), {}).frames)

    assert (frames_at(30), frames_at(15)) == (5, 10)
