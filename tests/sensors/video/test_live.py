"""Streams, takes and the camera. What is kept holds landmarks, and never a picture."""

from dataclasses import replace

import av
import numpy as np
import pytest

import mouthed
from mouthed.sensors.video import camera
from mouthed.sensors.video.formats import write_landmarks
from mouthed.sensors.video.sensor import SENSOR

SAID = "take a screenshot"


@pytest.fixture(scope="module")
def recognizer():
    return mouthed.Recognizer.load("starter:video")


def repeated(clip, times, rest_frames=50):
    once = np.concatenate([clip.landmarks, clip.landmarks[-1:].repeat(rest_frames, 0)])
    return replace(clip, landmarks=np.concatenate([once] * times), times_s=None)


def test_a_stream_gives_the_files_words_in_chunks_of_any_size(recognizer, landmark_clip):
    def streamed(seconds):
        stream = recognizer.stream(partials=False)
        return [said for chunk in SENSOR.chunks(landmark_clip, seconds) for said in stream.push(chunk)] + stream.flush()

    assert streamed(0.04) == streamed(0.36) == streamed(10)
    assert [said.text for said in streamed(10)] == [recognizer.transcribe(landmark_clip).text] == [SAID]


def test_a_long_recording_is_cut_at_its_pauses(recognizer, landmark_clip):
    long = repeated(landmark_clip, 4, 200)
    assert long.seconds > 30 and recognizer.transcribe(long).text.count(SAID) == 4
    with pytest.raises(mouthed.NoSignalError):
        recognizer.transcribe(replace(long, landmarks=long.landmarks * np.nan))


def test_a_still_face_says_nothing(recognizer, pictures):
    assert recognizer.transcribe(mouthed.VideoClip(pictures[:12], 25)).text == ""


def test_the_camera_is_recorded_as_landmarks_alone(video_file, jaw, cli, tmp_path, monkeypatch):
    opened = []

    def device(name, **how):
        opened.append((name, how["format"]))
        return real(str(video_file))

    real = av.open
    monkeypatch.setattr(av, "open", device)
    monkeypatch.setattr(camera.sys, "platform", "linux")
    (tmp_path / "prompts.txt").write_text("ba ba ba")
    flags = "--prompts", tmp_path / "prompts.txt", "--speaker", "me", "--takes", 1, "--out", tmp_path / "takes"
    assert cli("record", "--source", "camera:2", *flags).code == 0 and opened == [("/dev/video2", "v4l2")]
    [row] = mouthed.read_manifest(tmp_path / "takes/manifest.csv")
    with np.load(row.path) as take:
        assert set(take) <= {"landmarks", "appearance", "width", "height", "fps", "times_s"}
        assert take["appearance"].shape[1] == 32 and len(take["landmarks"]) > np.count_nonzero(jaw)
    assert mouthed.check(row.path).facts["moving"]


def test_a_camera_that_cannot_be_opened_is_named(cli, monkeypatch):
    def missing(*_, **__):
        raise av.error.FileNotFoundError(2, "No such file or directory")

    monkeypatch.setattr(av, "open", missing)
    monkeypatch.setattr(camera.sys, "platform", "linux")
    assert "camera 0 cannot be opened" in cli("listen", "starter:video", "--source", "camera").err
    assert "Give its number" in cli("listen", "starter:video", "--source", "camera:front").err


def test_listen_reads_a_recording(landmark_clip, cli, tmp_path):
    write_landmarks(tmp_path / "clip.npz", repeated(landmark_clip, 2))
    assert cli("listen", "starter:video", "--source", tmp_path / "clip.npz", "--no-paced").out.count(SAID) == 2


def test_check_finds_the_mouth(video_file, cli, tmp_path):
    found = cli("check", video_file, "--json", "--plot", tmp_path / "face.png").json
    assert (found["kind"], found["frames"], found["mouth_seen"], found["problems"]) == ("video", 52, 1, [])
    assert np.allclose(found["mouth_px"], (166, 160), atol=6) and (tmp_path / "face.png").stat().st_size


def test_phrases_are_taught(tmp_path):
    takes = mouthed.simulate(
        "video", tmp_path / "takes", speakers=1, takes=12, prompts=["ouvre la porte", "merci bien", "à demain"]
    )
    taught = mouthed.teach("starter:video", takes[:9], out=tmp_path / "mine")
    assert mouthed.evaluate(taught, takes[9:], always_answer=True).ser == 0
