"""Streams and files are cut into the same utterances."""

import numpy as np
import pytest
import soundfile

from mouthed import Recognizer, SonarClip, read
from mouthed.sensors.base import Hints
from mouthed.sensors.face.head import Speaker
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Tones, default_probe, write_probe
from mouthed.sensors.sonar.sensor import SENSOR
from mouthed.sensors.sonar.simulator.bodies import Face
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, Scene, mouthing, moving

RATE = 48_000
SAID = ["turn the volume louder", "one four six", "shut it off"]


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("starter:sonar")


def talk(probe=LAPTOP_PROBE, **scene):
    """Return a recording in which the first person says `SAID`, and when each sentence ends."""
    rng, beams = np.random.default_rng(3), len(probe.shifts_s)
    person = Speaker.draw(rng)
    faces, times_s = zip(*(mouthing(person, text, 1, rng, 1.1) for text in SAID), strict=True)
    ends_s = np.cumsum([0, *(face.seconds for face in faces[:-1])]) + [times[-1] for times in times_s]
    everyone = [Face.joined(faces), *(mouthing(Speaker.draw(rng), "", 1, rng)[0] for _ in range(beams - 1))]
    return Scene(probe, ANGLES_DEG[beams - 1], rate_hz=RATE, **scene).hear(everyone, [rng] * beams), ends_s


@pytest.mark.parametrize(
    "scene",
    [{"distances_m": (0.35,)}, {"probe": Tones((19_000,))}, {"probe": default_probe(2), "playing": True}],
    ids=["near", "tone", "playing"],
)
def test_a_short_file_is_cut_as_its_stream_is_and_soon_after_each_sentence(scene):
    clip, ends_s = talk(**scene)
    listener = SENSOR.listener({})
    listener.partials = False
    cuts = [
        [(each.beam, round(each.start_s, 3), round(each.end_s, 3)) for each in found]
        for found in ([*listener.push(clip), *listener.flush()], SENSOR.utterances(clip, {}))
    ]
    assert cuts[0] == cuts[1]
    own_s = np.array([end_s for beam, _, end_s in cuts[0] if beam == 0])
    soon = [((own_s > end_s) & (own_s < end_s + 1.2)).any() for end_s in ends_s]
    assert any(soon) if clip.played else all(soon)  # what is left of the audio can hide a pause


def test_a_stream_goes_on_after_a_flush_and_after_the_probe_has_paused(reader):
    clip, stream = talk()[0], reader.stream(partials=False)
    samples = clip.audio.read()[:, 0]
    assert not stream.push(SonarClip.of(samples[:1], RATE, LAPTOP_PROBE)) + stream.flush()
    first = stream.push(SonarClip.of(samples[1:], RATE, LAPTOP_PROBE)) + stream.flush()
    assert not stream.push(SonarClip.of(np.random.default_rng(0).normal(0, 1e-3, 4 * RATE), RATE, LAPTOP_PROBE))
    assert "probe" in stream.signal.problem
    second = stream.push(SonarClip.of(samples, RATE, LAPTOP_PROBE)) + stream.flush()
    assert len(first) == len(second) == len(SAID)
    assert second[1].words[0].start - first[1].words[0].start == pytest.approx(clip.seconds + 4, abs=0.3)
    assert stream.signal.picture().shape[1] == 25


@pytest.mark.parametrize("rest_s", [0.4, 1.6])
def test_the_rest_before_a_sentence_adds_no_words(reader, rest_s):
    rng, scene = np.random.default_rng(4), Scene(LAPTOP_PROBE, distances_m=(0.6,), rate_hz=RATE)
    clips = (scene.hear([mouthing(Speaker.draw(rng), text, 1, rng, rest_s)[0]], [rng]) for text in 3 * SAID)
    read = [reader.decode(SENSOR.features(clip, reader.info.front_end)).text for clip in clips]
    assert sum(np.equal(read, 3 * SAID)) >= 7


def test_a_loud_cough_does_not_move_the_end_of_a_sentence():
    clip, ends_s = talk(distances_m=(1.5,))
    samples, rng = clip.audio.read()[:, 0], np.random.default_rng(0)
    coughed, length = samples.copy(), round(0.25 * RATE)
    for start in np.rint((ends_s - 1.1) * RATE).astype(int):
        coughed[start : start + length] += 0.6 * samples.std() * rng.normal(size=length)
    clean, damaged = (
        [each.end_s for each in SENSOR.utterances(SonarClip.of(sound, RATE, LAPTOP_PROBE), {})]
        for sound in (samples, coughed)
    )
    assert damaged == pytest.approx(clean, abs=0.2)


def test_other_movement_gives_no_words(reader):
    rng = np.random.default_rng(0)
    person = Speaker.draw(rng)
    face = Face.joined([moving(person, rng, kind) for kind in ("yawn", "chew", "nod", "hand", "smile")])
    clip = Scene(LAPTOP_PROBE, distances_m=(0.6,), rate_hz=RATE).hear([face], [rng])
    found = [reader.decode(each.features).text for each in SENSOR.utterances(clip, reader.info.front_end)]
    assert len(found) >= 4
    assert not any(found)


def test_the_cache_knows_the_file_that_a_probe_names(tmp_path):
    (tmp_path / "named.json").write_text('{"shape": "file", "path": "period.wav"}')
    write_probe(tmp_path / "probe.json", LAPTOP_PROBE)
    soundfile.write(take := tmp_path / "take.wav", np.zeros(RATE), RATE)
    assert read(take).probe == LAPTOP_PROBE
    assert SENSOR.sidecars(take, Hints(probe=tmp_path / "probe.json")) == []
    assert SENSOR.sidecars(take, Hints(probe=tmp_path / "named.json")) == [tmp_path / "period.wav"]
