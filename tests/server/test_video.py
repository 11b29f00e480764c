import json

import pytest

import mouthed
from mouthed.sensors.video.formats import write_landmarks

SAID = "take a screenshot"


@pytest.fixture(scope="module")
def server(serving, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


def test_the_server_reads_uploads(server, video_file, landmark_clip, tmp_path):
    recognizer = mouthed.Recognizer.load("starter:video")
    write_landmarks(tmp_path / "clip.npz", landmark_clip)
    for path in (video_file, tmp_path / "clip.npz"):
        assert server.ask("POST", "/transcribe", content=path.read_bytes()).json()["results"] == [
            recognizer.transcribe(path).to_json()
        ]


def test_the_server_reads_streams(server, landmark_clip, pictures):
    def replies(config, content):
        with server.socket() as socket:
            socket.send(json.dumps({"config": config}))
            for part in (content[:1001], content[1001:]):
                socket.send(part)
                yield json.loads(socket.recv())
            socket.send(json.dumps({"eof": 1}))
            yield json.loads(socket.recv())

    config = {"landmarks": {"width": 640, "height": 480, "fps": 25}}
    assert SAID in [reply.get("text") for reply in replies(config, landmark_clip.landmarks.tobytes())]
    first, second, _ = replies({"video": {"width": 320, "height": 240, "fps": 25}}, pictures[:4].tobytes())
    assert "no face" in first["problem"] and "problem" not in second
