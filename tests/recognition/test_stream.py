import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from mouthed import MouthedError, Recognizer, SonarClip
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, default_probe

RATE = 48_000
SAID = ["what is the weather", "send an email"]


@pytest.fixture(scope="module")
def talk(rooms, person):
    return rooms.long_take(person, SAID)


def results(recognizer, chunks):
    stream = recognizer.stream()
    return [said for chunk in chunks for said in stream.push(chunk)] + stream.flush()


def test_a_depth_stream_finds_utterances_however_it_is_cut(starter, talk):
    clip, ends_s = talk
    whole = results(starter, [clip])
    assert [said.text for said in whole if said.final] == SAID
    assert any(not said.final and said.text for said in whole)
    for seconds in (1 / 30, 0.37):
        assert results(starter, starter.sensor.chunks(clip, seconds)) == whole
    stream = starter.stream(partials=False)
    frames = enumerate(starter.sensor.chunks(clip, 1 / 30), 1)
    came_s = [number / 30 for number, chunk in frames for _ in stream.push(chunk)]
    assert ((np.subtract(came_s, ends_s) > 0) & (np.subtract(came_s, ends_s) < 0.7)).all()
    assert [said.words[-1].end for said in whole if said.final] == pytest.approx(ends_s, abs=0.25)


def test_a_stream_is_silent_without_speech_and_says_when_the_face_is_gone(rooms, starter, person):
    clip, _ = rooms.long_take(person, ["", ""])
    stream = starter.stream()
    assert (stream.push(clip), stream.signal.problem) == ([], None)
    assert stream.push(replace(clip, depth=0 * clip.depth[:30], times_s=None)) + stream.flush() == []
    assert "no face" in stream.signal.problem


def test_a_sonar_stream_gives_each_beam_however_it_is_cut(rooms):
    recognizer, probe = Recognizer.load("starter:sonar"), default_probe(2)
    samples = rooms.heard([["volume up", ""], ["", "turn it off"]], probe)
    whole = results(recognizer, [SonarClip.of(samples, RATE, probe)])
    assert [said.beam for said in whole if said.final] == [0, 1]
    cuts = np.sort(np.random.default_rng(0).choice(len(samples) - 1, 90, replace=False) + 1)
    assert results(recognizer, (SonarClip.of(part, RATE, probe) for part in np.split(samples, cuts))) == whole
    with pytest.raises(MouthedError, match="rate or the channels"):
        results(recognizer, [SonarClip.of(samples[:99], rate, probe) for rate in (RATE, 2 * RATE)])


def test_memory_stays_flat(rooms, starter, take):
    for recognizer, chunk in (
        (starter, take.clip),
        (Recognizer.load("starter:sonar"), SonarClip.of(rooms.heard([["stop"]]), RATE, LAPTOP_PROBE)),
    ):
        stream, held = recognizer.stream(partials=False), []
        stream.push(chunk)
        tracemalloc.start()
        for _ in range(7):
            stream.push(chunk)
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        assert held[-1] < held[3] + 200_000
