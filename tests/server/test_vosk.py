"""The protocol as vosk-server's source defines it, and as its sample clients use it."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import strategies as st
from starlette.testclient import TestClient

from mouthed.sensors.base import Hints
from mouthed.sensors.depth.simulator import Person
from mouthed.sensors.registry import locate
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.server.app import make_app
from mouthed.server.service import Service
from mouthed.server.vosk_session import ServedModel, Session, wire_format

CAMERA = {"width": 16, "height": 16, "intrinsics": [40, 41, 5, 4], "depth_scale": 0.001, "fps": 30}
EOF, RESET = '{"eof" : 1}', '{"reset" : 1}'
SAID = "what is the weather"
TAUGHT = Path(__file__).parents[1] / "stored/taught-format-1"


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Sends every message, as the sample client for Node does, and returns the replies as text."""
    app = make_app(Service("starter:sonar", tmp_path_factory.mktemp("vosk")), "token")

    def run(*messages):
        with TestClient(app).websocket_connect("ws://localhost/asr/en/") as client:
            for message in messages:
                send = client.send_bytes if isinstance(message, bytes) else client.send_text
                send(json.dumps({"config": message}) if isinstance(message, dict) else message)
            return list(iter(lambda: client.receive().get("text"), None))

    return run


def as_messages(clip):
    """Return a depth clip's config, and its frames."""
    (fx, _, cx), (_, fy, cy), _ = clip.intrinsics.tolist()
    height, width = clip.depth.shape[1:]
    camera = {"width": width, "height": height, "intrinsics": [fx, fy, cx, cy], "depth_scale": clip.depth_scale}
    return {"depth": camera | {"fps": clip.fps}}, clip.depth.astype("<u2").tobytes()


@pytest.fixture(scope="module")
def depth(take):
    return as_messages(take.clip)


def finals(replies):
    return [reply for reply in map(json.loads, replies) if reply.get("text")]


def test_replies_are_spelled_as_clients_search_for_them(talk, depth):
    partial, final = talk(depth[0], b"", EOF)
    assert '"partial" : ""' in partial and '"text" : ""' in final


def test_configs_add_up_and_a_late_one_changes_nothing(talk, depth):
    config, frames = depth
    late = {"words": 1, "phrase_list": ["stop"]}
    replies = talk({"sample_rate": 8000.0, "words": 0}, config, frames[:999], late, frames[999:], EOF)
    assert len(replies) == 3
    assert finals(replies) == [{"text": SAID}]


def test_a_phrase_list_allows_its_words_in_any_order(talk, depth):
    config, frames = depth
    replies = talk(config | {"phrase_list": ["Weather the music", "is what 42 stop", "[unk]"]}, frames, EOF)
    assert [reply["text"] for reply in finals(replies)] == [SAID]
    assert [json.loads(reply).get("ignored_words") for reply in replies] == [["42"], None]
    assert not finals(talk(config | {"commands": ["weather the music", "is what stop"]}, frames, EOF))


def test_a_phrase_list_limits_a_taught_model():
    clip = Person.draw(np.random.default_rng([5, 0, 0])).say("who is she", "head", np.random.default_rng(0)).clip
    config, frames = as_messages(clip)

    def replies(*phrases):
        session = Session(ServedModel(TAUGHT, threshold=0), config | {"phrase_list": list(phrases)}, Hints())
        return [session.feed(frames), session.finish()]

    allowed = replies("she who is", "never taught")
    assert [reply["text"] for reply in finals(allowed)] == ["who is she"]
    assert json.loads(allowed[0])["ignored_words"] == ["never", "taught"]
    assert not finals(replies("привет мир", "who"))


def test_alternatives_take_the_place_of_the_text(talk, depth):
    config, frames = depth
    replies = [json.loads(reply) for reply in talk(config | {"max_alternatives": 2}, frames, RESET, EOF)]
    assert replies[-1]["alternatives"] == [{"text": "", "confidence": 1.0}]
    [found] = [reply["alternatives"] for reply in replies if reply.get("alternatives", [{}])[0].get("text")]
    assert [word["word"] for word in found[0]["result"]] == found[0]["text"].split() == SAID.split()
    assert len(found) <= 2 and not any("text" in reply for reply in replies)


def test_after_a_reset_the_stream_and_its_clock_go_on(talk, depth, take):
    config, frames = depth
    first, second = finals(talk(config, frames, RESET, frames, EOF))
    assert first["text"] == second["text"] == SAID
    assert second["result"][0]["start"] - first["result"][0]["start"] == pytest.approx(take.clip.seconds, abs=0.15)


def test_a_whole_wav_file_is_read_by_its_header(talk, rooms):
    samples = rooms.heard([["volume up"]])
    soundfile.write(wav := io.BytesIO(), samples, 48_000, format="WAV")
    plain = talk(config := {"probe": LAPTOP_PROBE.to_json()}, samples.tobytes(), EOF)
    assert finals(plain) and talk(config | {"sample_rate": 16_000}, wav.getvalue(), EOF) == plain
    soundfile.write(wav := io.BytesIO(), samples.reshape(-1, 2), 48_000, format="WAV")
    assert "2 channel(s)" in talk(wav.getvalue())[0]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model": "other"}, "cannot name a model"),
        ({"phrase_list": "yes"}, "not a list"),
        ({"phrase_list": ["1 2", "[unk]"]}, "no word"),
        ({"phrase_list": ["yes"], "grammar": ["no"]}, "Keep one"),
    ],
)
def test_a_config_that_cannot_be_met_is_refused(talk, config, cause):
    assert cause in json.loads(talk(config, b"")[0])["error"]


def test_any_config_gives_a_working_stream_or_a_message(fuzz):
    def check(config):
        session = Session(ServedModel(locate(f"starter:{wire_format(config, Hints())[0].name}")), config, Hints())
        assert "partial" in json.loads(session.feed(bytes(1025))) and not finals([session.finish()])

    keys = ["probe", "depth", "phrase_list", "grammar", "commands", "words", "max_alternatives"]
    configs = (
        fuzz.changed({"sample_rate": 48_000}, keys)
        | st.fixed_dictionaries({"probe": fuzz.probes})
        | st.fixed_dictionaries({"depth": fuzz.changed(CAMERA)})
    )
    valid = [{}, {"phrase_list": ["stop"]}, {"depth": CAMERA}, *({"probe": probe} for probe in fuzz.valid_probes)]
    fuzz(configs, check, valid)
