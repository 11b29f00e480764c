import numpy as np
import pytest

import mouthed
from mouthed.sensors.video import face_models
from mouthed.sensors.video.canonical import canonical_face
from mouthed.sensors.video.regions import crop_picture, region
from mouthed.sensors.video.tracker import FaceTracker


def followed(pictures):
    tracker = FaceTracker()
    return [tracker.follow(picture, at / 25) for at, picture in enumerate(pictures)]


def test_the_landmarks_lie_on_the_drawn_face_and_follow_its_jaw(pictures, jaw):
    found = np.array(followed(pictures))
    truth = canonical_face().rest[[33, 263, 61, 291], :2] * 0.9 + (160, 95)
    assert np.abs(found[0, [33, 263, 61, 291], :2] - truth).max() < 5
    assert np.corrcoef(found[:, 14, 1] - found[:, 13, 1], jaw)[0, 1] > 0.95


def test_the_largest_face_is_followed_and_no_other_takes_its_place(draw_faces):
    ours, behind = (150, 130, 1.2, 0), (400, 100, 0.7, 0)
    scenes = [[ours, behind]] * 2 + [[ours, (400, 130, 1.5, 0)]] * 2 + [[behind]] * 6 + [[ours, behind]] * 4
    places = [
        None if each is None else round(each[1, 0] / 50) for each in followed(draw_faces(s, (520, 320)) for s in scenes)
    ]
    assert places[:4] == [3] * 4 and places[4:10] == [None] * 6 and places[-1] == 3


def test_a_distant_face_is_found(draw_faces):
    [found] = followed([draw_faces([(1000, 200, 0.6, 0)], (1280, 720))])
    assert abs(found[1, 0] - 1000) < 5


def test_a_face_on_its_side_is_found(pictures):
    assert followed(np.rot90(pictures[:12], 1, (1, 2)))[-1] is not None


@pytest.mark.parametrize("seed", range(3))
def test_a_crop_agrees_with_scipy(seed):
    from scipy.ndimage import map_coordinates

    rng = np.random.default_rng(seed)
    picture, within = (
        rng.integers(256, size=(80, 90, 3), dtype=np.uint8),
        region(45.0, 40.0, 30.0, 20.0, rng.random(), 24),
    )
    x, y = np.tensordot(within, np.r_[np.indices((24, 24))[::-1] + 0.5, np.ones((1, 24, 24))], 1) - 0.5
    expected = [map_coordinates(channel / 255, [y, x], order=1) for channel in picture.transpose(2, 0, 1)]
    np.testing.assert_allclose(crop_picture(picture, within, 24)[0], expected, atol=1e-3)


def test_a_named_folder_is_checked_and_nothing_is_downloaded_for_it(pictures, tmp_path, monkeypatch):
    monkeypatch.setenv(face_models.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(face_models.subprocess, "run", lambda *_, **__: pytest.fail("it went online"))
    with pytest.raises(mouthed.MouthedError, match="face_detection_short_range"):
        mouthed.check(mouthed.VideoClip(pictures, 25))
    (tmp_path / "face_detection_short_range.tflite").write_bytes(b"another file")
    with pytest.raises(mouthed.MouthedError, match="damaged"):
        mouthed.check(mouthed.VideoClip(pictures, 25))
