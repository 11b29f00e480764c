"""Videos and landmarks as people save them read as a clean file does, or get a message that names the cause."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mouthed
from mouthed.sensors.video.features import GENERAL
from mouthed.sensors.video.sensor import SENSOR


def general(recording):
    opened = recording if hasattr(recording, "sensor") else mouthed.read(recording)
    return SENSOR.features(opened, {}).frames[:, :GENERAL]


def assert_follows(recording, jaw):
    opening = general(recording)[:, 1]
    assert abs(len(opening) - len(jaw)) <= 2
    count = min(len(opening), len(jaw))
    assert np.corrcoef(opening[:count], jaw[:count])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "mpeg4"),
        ("B.MOV", "mpeg4"),
        ("a.webm", "libvpx"),
        ("a.mpg", "mpeg1video"),
        ("a.avi", "mpeg4"),
        ("a.mkv", "mpeg4"),
    ],
)
def test_each_container_is_read_whole_and_in_part(name, codec, pictures, jaw, write_video, tmp_path):
    path = write_video(tmp_path / name, pictures, codec=codec)
    assert_follows(path, jaw)
    assert_follows(mouthed.read(path).cut(0.8, 1.8), jaw[20:45])
    assert_follows(mouthed.read(path).cut(1.12, 1.8), jaw[28:45])


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_rotation_tag_is_applied(quarters, pictures, write_video, tmp_path):
    path = write_video(tmp_path / "phone.mp4", np.rot90(pictures[:3], -quarters, (1, 2)), rotation=90 * quarters)
    _, picture = next(mouthed.read(path).pictures())
    assert picture.shape == pictures[0].shape and np.abs(picture - pictures[0].astype(int)).mean() < 5


def test_a_rate_that_drops_is_resampled_by_time(pictures, jaw, write_video, tmp_path):
    kept = np.r_[0:20:2, 20 : len(jaw)]
    assert_follows(write_video(tmp_path / "dim.mp4", pictures[kept], kept / 25), jaw)


def test_mirrored_pictures_read_alike(pictures, jaw):
    assert_follows(mouthed.VideoClip(pictures[:, :, ::-1], 25), jaw)


def test_head_motion_mirroring_and_the_pictures_shape_are_undone(landmark_clip):
    pixels = np.array(list(landmark_clip.pixels()))
    turns = Rotation.from_rotvec(np.linspace(-20, 20, len(pixels))[:, None] * (0.5, 1, 0.7), degrees=True).as_matrix()
    moved = (pixels - (320, 240, 0)) @ turns.mT * np.linspace(0.8, 1.5, len(pixels))[:, None, None] * (-1, 1, 1)
    with_irises = np.pad((moved + np.array([360, 640, 0])) / (720, 1280, 720), ((0, 0), (0, 10), (0, 0)))
    other = mouthed.LandmarkClip(with_irises, 720, 1280, 25)
    np.testing.assert_allclose(general(other), general(landmark_clip), atol=0.01)


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_a_face_that_is_lost_for_a_moment_is_bridged(filler, landmark_clip):
    landmarks = landmark_clip.landmarks.copy()
    landmarks[20:22] = filler
    assert np.abs(general(replace(landmark_clip, landmarks=landmarks)) - general(landmark_clip)).mean() < 0.15


def test_a_long_rest_changes_little(landmark_clip):
    def rested(frames):
        landmarks = np.concatenate([landmark_clip.landmarks, landmark_clip.landmarks[-1:].repeat(frames, 0)])
        return general(replace(landmark_clip, landmarks=landmarks, times_s=None))[: len(landmark_clip.landmarks)]

    assert np.abs(rested(400) - rested(40)).mean() < 0.1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: {"landmarks": c.landmarks * 640}, "not between 0 and 1"),
        (lambda c: {"landmarks": c.landmarks[:, :68]}, "all 468"),
        (lambda c: {"landmarks": c.landmarks[..., :2]}, "x, y and z"),
        (lambda c: {"landmarks": np.random.default_rng(0).random(c.landmarks.shape)}, "no face"),
        (lambda c: {"width": None}, "'width'"),
        (lambda c: {"height": 0}, "width and height"),
        (lambda c: {"fps": None}, "--fps"),
    ],
)
def test_wrong_landmarks_are_named(change, cause, landmark_clip, cli, tmp_path):
    arrays = {"landmarks": landmark_clip.landmarks, "width": 640, "height": 480, "fps": 25} | change(landmark_clip)
    np.savez(tmp_path / "clip.npz", **{name: value for name, value in arrays.items() if value is not None})
    run = cli("transcribe", "starter:video", tmp_path / "clip.npz")
    assert run.code == 1 and "clip.npz" in run.err and cause in run.err


def test_no_face_is_an_error(pictures, write_video, cli, tmp_path):
    run = cli(
        "transcribe", "starter:video", write_video(tmp_path / "wall.mp4", 0 * pictures[:8] + 90), "--always-answer"
    )
    assert run.code == 1 and "no face" in run.err and not run.out


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_video_is_named(kept, video_file, cli, tmp_path):
    content = video_file.read_bytes()
    (tmp_path / "cut.mp4").write_bytes(content[: int(kept * len(content))])
    run = cli("transcribe", "starter:video", tmp_path / "cut.mp4")
    assert run.code == 1 and "cut.mp4" in run.err and "again" in run.err


def test_a_playlist_does_not_lead_to_another_file(video_file):
    playlist = video_file.with_name("list.mp4")
    playlist.write_text(f"ffconcat version 1.0\nfile {video_file.name}\n")
    with pytest.raises(mouthed.MouthedError, match="not a readable video"):
        mouthed.read(playlist)


def test_each_sensor_refuses_the_others_recordings(video_file, clip_file, cli):
    assert "is a video recording, where depth is wanted" in cli("transcribe", "starter:depth", video_file).err
    assert "is a depth recording, where video is wanted" in cli("transcribe", "starter:video", clip_file).err


def test_raw_landmarks_do_not_pass_for_metres(landmark_clip, starter):
    with pytest.raises(mouthed.MouthedError, match="not metres"):
        starter.transcribe(mouthed.PointClip(landmark_clip.landmarks, 25))


def test_a_videos_own_sound_is_fused(pictures, video_file, write_video, cli, tmp_path):
    sound = np.sin(np.arange(640 * len(pictures)) * 0.3) * np.hanning(640 * len(pictures)) ** 4
    rows = [{"path": write_video(tmp_path / "spoken.mp4", pictures, sound=sound), "text": "ba ba ba"}] * 3
    model = mouthed.train(mouthed.Dataset.from_rows(rows), out=tmp_path / "m", preset="fusion", steps=1)
    heard = model.recognizer.features(tmp_path / "spoken.mp4")[:, -40:]
    assert abs(heard.sum(1).argmax() - len(pictures) / 2) < 6
    assert "has no sound" in cli("transcribe", tmp_path / "m", video_file).err
