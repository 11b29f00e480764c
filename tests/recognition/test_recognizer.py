import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from mouthed import DepthClip, Language, MouthedError, NoSignalError, Recognizer
from mouthed.sensors.depth.simulator import Camera
from mouthed.sensors.registry import locate

SAID = "what is the weather"


def test_the_starter_reads_a_new_person_from_memory_and_from_a_file(starter, take, clip_file):
    transcript = starter.transcribe(take.clip)
    assert transcript.text == SAID and transcript == starter.transcribe(str(clip_file))
    times = [time for word in transcript.words for time in (word.start, word.end)]
    assert times == sorted(times) and times[0] > 0.1 and times[-1] < take.clip.seconds - 0.1


def test_full_frames_at_60_frames_a_second(starter, person):
    take = person.say("send an email", "desk", np.random.default_rng(0), 60, Camera((480, 640), 430))
    assert starter.transcribe(take.clip).text == "send an email"


def test_a_long_recording_is_read_across_windows(take):
    recognizer = Recognizer.load(
        "starter:depth", language=Language("grammar", f"public <s> = ({SAID} | alexa start)+;")
    )
    depth = np.concatenate([take.clip.depth] * 13)
    assert recognizer.transcribe(replace(take.clip, depth=depth, times_s=None)).text == " ".join([SAID] * 13)


def test_a_still_face_is_empty_and_no_face_is_an_error(starter, person, take):
    still = person.say("", "wrist", np.random.default_rng(0)).clip
    frozen = replace(take.clip, depth=np.repeat(take.clip.depth[25:26], len(take.clip.depth), 0))
    assert starter.transcribe(still).text == starter.transcribe(frozen).text == ""
    assert starter.transcribe(still, always_answer=True).text
    with pytest.raises(NoSignalError, match="no face"):
        starter.transcribe(DepthClip(np.full((30, 120, 160), 500, "u2"), 0.001, take.clip.intrinsics, 30))


def test_a_newer_or_damaged_model_is_refused(tmp_path):
    folder = shutil.copytree(locate("starter:depth"), tmp_path / "model")
    (folder / "recognizer.onnx").write_bytes(b"half")
    with pytest.raises(MouthedError, match=r"recognizer\.onnx: not a readable"):
        Recognizer.load(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(MouthedError, match="Upgrade mouthed"):
        Recognizer.load(folder)


def test_the_starter_is_small_and_knows_the_latin_alphabet(starter):
    assert sum(file.stat().st_size for file in locate("starter:depth").iterdir()) <= 5e6
    assert starter.info.inference.characters == "abcdefghijklmnopqrstuvwxyz"


def test_transcribing_needs_no_pytorch_and_turns_telemetry_off_first(clip_file):
    program = f"""
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
    assert not event.startswith("socket.connect")
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(watch)
sys.modules["torch"] = None
import mouthed
print(mouthed.Recognizer.load("starter:depth").transcribe({str(clip_file)!r}).text)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines() == ["1", SAID]


def test_a_list_that_is_too_long_to_search_whole_still_gives_its_phrase(starter, take):
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnop"), (8000, 8))
    language = Language("grammar", "\n".join([*map("".join, letters), "what is the weather"]))
    assert starter.under(language).transcribe(take.clip).text == "what is the weather"
