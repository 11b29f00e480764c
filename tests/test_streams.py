import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from rooms import RATE, heard, long_take

from mouthed import MouthedError, Recognizer, SonarClip
from mouthed.data.live import pieces
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.endpointing import Endpointer, Span
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, usual_probe, write_probe

SAID = ["what is the weather", "send an email"]


@pytest.fixture(scope="module")
def talk(person):
    return long_take(person, SAID)


def results(recognizer, chunks):
    stream = recognizer.stream()
    return [said for chunk in chunks for said in stream.push(chunk)] + stream.flush()


def test_a_depth_stream_finds_utterances_however_it_is_cut(starter, talk):
    clip, ends_s = talk
    whole = results(starter, [clip])
    assert [said.text for said in whole if said.final] == SAID
    assert any(not said.final and said.text for said in whole)
    for seconds in (1 / 30, 0.37):
        assert results(starter, (chunk for chunk, _ in pieces(clip, seconds))) == whole
    stream = starter.stream(partials=False)
    came_s = [end_s for chunk, end_s in pieces(clip, 1 / 30) for _ in stream.push(chunk)]
    assert ((np.subtract(came_s, ends_s) > 0) & (np.subtract(came_s, ends_s) < 0.7)).all()
    assert [said.words[-1].end for said in whole if said.final] == pytest.approx(ends_s, abs=0.25)


def test_a_stream_is_silent_without_speech_and_says_when_the_face_is_gone(starter, person):
    clip, _ = long_take(person, ["", ""])
    stream = starter.stream()
    assert (stream.push(clip), stream.signal.problem) == ([], None)
    assert stream.push(replace(clip, depth=0 * clip.depth[:30], times_s=None)) + stream.flush() == []
    assert "no face" in stream.signal.problem


def test_a_sonar_stream_gives_each_beam_however_it_is_cut():
    recognizer, probe = Recognizer.load("starter:sonar"), usual_probe(2)
    samples = heard([["volume up", ""], ["", "turn it off"]], probe)
    whole = results(recognizer, [SonarClip.of(samples, RATE, probe)])
    assert [said.beam for said in whole if said.final] == [0, 1]
    cuts = np.sort(np.random.default_rng(0).choice(len(samples) - 1, 90, replace=False) + 1)
    assert results(recognizer, (SonarClip.of(part, RATE, probe) for part in np.split(samples, cuts))) == whole
    with pytest.raises(MouthedError, match="rate or the channels"):
        results(recognizer, [SonarClip.of(samples[:99], rate, probe) for rate in (RATE, 2 * RATE)])


def test_memory_stays_flat(starter, take):
    for recognizer, chunk in (
        (starter, take.clip),
        (Recognizer.load("starter:sonar"), SonarClip.of(heard([["stop"]]), RATE, LAPTOP_PROBE)),
    ):
        stream, held = recognizer.stream(partials=False), []
        stream.push(chunk)
        tracemalloc.start()
        for _ in range(5):
            stream.push(chunk)
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert held[-1] < held[1] + 200_000


def test_endless_motion_is_cut():
    endpointer = Endpointer(10, lead_s=0.2, pause_s=0.3)
    spans = [span for moving in [False] * 5 + [True] * 320 + [False] * 3 if (span := endpointer.step(moving))]
    assert [span for span in spans if span.final] == [Span(3, 303, True), Span(303, 328, True)]


def test_listen_prints_a_line_for_each_utterance(cli, talk, tmp_path):
    write_npz(tmp_path / "talk.npz", talk[0])
    command = "listen", "starter:depth", "--source", tmp_path / "talk.npz", "--no-paced"
    assert cli(*command).out.splitlines() == SAID
    lines = [json.loads(line) for line in cli(*command, "--json", "--partials").out.splitlines()]
    assert [line["text"] for line in lines if line["final"]] == SAID != [line["text"] for line in lines]
    assert "gives depth" in cli("listen", "starter:sonar", "--source", "realsense").err
    assert "no such source" in cli("listen", "starter:sonar", "--source", "webcam").err
    soundfile.write(tmp_path / "hush.wav", np.zeros(2 * RATE), RATE)
    assert "probe is not in it" in cli("listen", "starter:sonar", "--source", tmp_path / "hush.wav", "--no-paced").err


def test_record_keeps_prompted_takes_and_goes_on_where_it_stopped(cli, talk, tmp_path):
    write_npz(tmp_path / "talk.npz", talk[0])
    (tmp_path / "prompts.txt").write_text("\n".join(SAID))
    flags = "--source", tmp_path / "talk.npz", "--prompts", tmp_path / "prompts.txt", "--out", tmp_path / "mine"
    for wanted in (4, 2):
        assert f"Saved 2 of {wanted}" in cli("record", *flags, "--speaker", "007", "--takes", 2, "--no-paced").out
    result = cli("evaluate", "starter:depth", tmp_path / "mine/manifest.csv", "--by", "speaker", "--json").json
    assert (result["wer"], result["by"]["speaker"]["007"]["recordings"]) == (0, 4)


def test_a_sonar_take_keeps_no_audible_sound(cli, tmp_path):
    samples = heard([["volume up"]])
    aloud = 0.3 * np.sin(2 * np.pi * np.cumsum(np.linspace(100, 16_000, len(samples))) / RATE)
    soundfile.write(tmp_path / "room.wav", samples / 2**16 + aloud, RATE)
    write_probe(tmp_path / "probe.json", LAPTOP_PROBE)
    (tmp_path / "prompts.txt").write_text("volume up")
    flags = "--source", tmp_path / "room.wav", "--prompts", tmp_path / "prompts.txt", "--out", tmp_path / "mine"
    assert cli("record", *flags, "--speaker", "a", "--no-paced").code == 0
    [take] = (tmp_path / "mine").glob("*.wav")
    power = np.abs(np.fft.rfft(soundfile.read(take)[0])) ** 2
    assert power[: len(power) * 17 // 24].sum() < 1e-9 * power.sum()
    assert cli("check", take, "--json").json["moving"] == [True]
    assert take.stat().st_mode & 0o077 == 0
