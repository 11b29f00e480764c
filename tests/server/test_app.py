import io
import json
import socket
import ssl
import subprocess
from urllib.parse import urlencode

import numpy as np
import pytest
import soundfile
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from mouthed import Recognizer, SonarClip
from mouthed.data.dataset import read_manifest
from mouthed.sensors.sonar.probe import default_probe
from mouthed.server.app import make_app
from mouthed.server.service import Limits, Service

RATE = 48_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def server(serving, folder):
    with serving(folder, "--idle-s", 3, "--connections", 3) as running:
        yield running


@pytest.fixture(scope="module")
def two_people(rooms):
    return rooms.heard([["volume up", ""], ["", "turn it off"]], default_probe(2))


def converse(server, config, data, size):
    with server.socket() as client:
        client.send(json.dumps({"config": config}))
        replies = []
        for start in range(0, len(data), size):
            client.send(data[start : start + size])
            replies.append(json.loads(client.recv()))
        client.send('{"eof" : 1}')
        return replies + [json.loads(reply) for reply in client]


def test_a_vosk_client_gets_one_reply_for_each_frame(server, two_people):
    stream = Recognizer.load("starter:sonar").stream(partials=False)
    wanted = stream.push(SonarClip.of(two_people, RATE)) + stream.flush()
    replies = converse(server, {"sample_rate": RATE}, two_people.tobytes(), 8001)
    assert len(replies) == -(-two_people.nbytes // 8001) + 1
    assert all(("partial" in reply) != ("text" in reply) for reply in replies)
    assert "text" in replies[-1]
    finals = [reply for reply in replies if reply.get("text")]
    assert [reply["beams"] for reply in finals] == [[{"beam": said.beam, "text": said.text}] for said in wanted]
    assert len(finals) == 2
    assert set(finals[0]["result"][0]) == {"word", "start", "end", "conf"}
    replies = converse(server, {"grammar": ["volume up", "turn it off"]}, two_people.tobytes(), 2**20)
    assert " ".join(reply["text"] for reply in replies).strip() == "volume up turn it off"


def test_depth_frames_use_the_same_endpoint(server, take):
    clip = take.clip
    (fx, _, cx), (_, fy, cy), _ = clip.intrinsics.tolist()
    height, width = clip.depth.shape[1:]
    camera = {
        "width": width,
        "height": height,
        "intrinsics": [fx, fy, cx, cy],
        "depth_scale": clip.depth_scale,
        "fps": 30,
    }
    replies = converse(server, {"depth": camera}, clip.depth.astype("<u2").tobytes(), 100_001)
    assert [reply["text"] for reply in replies if reply.get("text")] == ["what is the weather"]


@pytest.mark.parametrize(
    "message",
    [
        "hello",
        "[" * 50_000,
        '{"config": 5}',
        '{"config": {"sample_rate": "fast"}}',
        '{"config": {"sample_rate": 16000}}',
        '{"config": {"depth": {"width": 99999, "height": 99999}}}',
        '{"config": {"probe": {"shape": "file", "path": "played.wav"}}}',
    ],
    ids=range(7),
)
def test_a_bad_message_gets_an_error_and_a_close(server, message):
    with server.socket() as client:
        client.send(message)
        assert "nothing came" not in json.loads(client.recv())["error"]
        with pytest.raises(ConnectionClosed, match="1008"):
            client.recv()


def test_uploads(server, clip_file, two_people):
    found = server.ask("POST", "/transcribe?picture", token=False, content=clip_file.read_bytes()).json()
    assert found["results"][0]["text"] == "what is the weather"
    assert found["picture"].startswith("data:image/png;base64,iVBOR")
    soundfile.write(wav := io.BytesIO(), two_people, RATE, format="FLAC")
    assert [r["beam"] for r in server.ask("POST", "/transcribe", content=wav.getvalue()).json()["results"]] == [0, 1]
    for body in (b"", b"hello", b"RIFF" + bytes(50), clip_file.read_bytes()[:5000]):
        refusal = server.ask("POST", "/transcribe", content=body)
        assert refusal.status_code == 422
        assert "/" not in refusal.json()["error"]


def test_foreign_pages_and_names_are_refused(server):
    assert server.ask("GET", "/health", token=False).json()["status"] == "ok"
    for headers in (
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "example.test"},
    ):
        assert server.ask("GET", "/health", headers=headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), server.socket(origin="http://example.test"):
        pass


def test_the_studio_and_all_writing_need_the_token_which_is_never_logged(server, folder):
    routes = (
        "GET /",
        "GET /assets/wrong/main.js",
        *(f"GET /studio/{name}" for name in ("state", "probe", "export")),
        *(f"POST /studio/{name}" for name in ("keep", "erase", "import", "read")),
    )
    for route in routes:
        assert server.ask(*route.split(), token=False, params={"token": "é"}).status_code == 403
    assert (
        "default-src 'none'"
        in server.ask("GET", f"/?token={server.token}", token=False).headers["content-security-policy"]
    )
    with pytest.raises(InvalidStatus, match="403"), server.socket("/studio/live"):
        pass
    with server.socket(f"/?token={server.token}"):
        pass
    assert (folder / "log").read_text() == ""


def test_stalled_clients_are_dropped_and_hold_nobody_up(server):
    address = "127.0.0.1", int(server.base.rpartition(":")[2])
    with socket.create_connection(address) as mute, socket.create_connection(address) as slow, server.socket() as idle:
        slow.sendall(b"POST /transcribe HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nRIFF")
        assert converse(server, {}, bytes(4000), 4000)[0]["partial"] == ""
        with server.socket(), server.socket() as fourth:
            assert "connections are in use" in fourth.recv()
        assert "nothing came" in idle.recv()
        assert (mute.recv(99), slow.recv(12)) == (b"", b"HTTP/1.1 408")


def test_sizes_are_limited(tmp_path, server):
    client = TestClient(
        make_app(Service("starter:sonar", tmp_path, limits=Limits(upload_bytes=99)), "t"), "http://localhost"
    )
    for content in (bytes(100), iter([bytes(60)] * 2)):
        assert client.post("/transcribe", content=content).status_code == 413
    with server.socket() as client, pytest.raises(ConnectionClosed):
        client.send(bytes(9 * 2**20))
        client.recv()


def test_beyond_loopback_everything_needs_the_token_and_tls(cli, tmp_path):
    assert "--no-tls" in cli("serve", "--host", "0.0.0.0").err
    client = TestClient(make_app(Service("starter:sonar", tmp_path), "t", public=True, names=["lab"]), "http://lab")
    assert [client.get(path).status_code for path in ("/health", "/health?token=t")] == [403, 200]
    assert client.get("/health?token=t", headers={"Host": "example.test"}).status_code == 403
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("ws://lab/"):
        pass


@pytest.mark.needs("openssl")
def test_a_confirmed_take_survives_a_kill_over_tls(rooms, serving, tmp_path):
    files = "-keyout", tmp_path / "key", "-out", tmp_path / "cert", "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", *files], check=True)
    heard, verify = rooms.heard([["volume up"]], turn_s=4), ssl.create_default_context(cafile=tmp_path / "cert")
    asked = {"profile": "me", "source": "microphone"}
    with serving(tmp_path, "--cert", tmp_path / "cert", "--key", tmp_path / "key") as server:
        with server.socket(
            f"/studio/live?{urlencode(asked | {'rate': RATE, 'token': server.token})}", ssl=verify
        ) as live:
            assert json.loads(live.recv())["ready"]
            live.send(heard.tobytes())
            [said] = [said for said in json.loads(live.recv())["said"] if said["id"]]
        order = {"utterances": [said["id"]], "text": "=../../up"}
        saved = server.ask("POST", "/studio/keep", params=asked, json=order, verify=verify).json()["saved"]
    [row] = read_manifest(tmp_path / "takes/manifest.csv")
    assert (row.path.name, row.columns["text"]) == (saved, "=../../up")
    first, last = (round(RATE * time_s) for time_s in said["span_s"])
    assert np.abs(soundfile.read(row.path, dtype="int16")[0] - heard[first:last])[999:-999].mean() < 30


def test_a_client_that_never_ends_its_headers_is_dropped(server):
    with socket.create_connection(("127.0.0.1", int(server.base.rpartition(":")[2])), timeout=30) as client:
        client.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n")
        assert client.recv(99) == b""
