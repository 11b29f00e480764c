"""Nothing is said unless somebody speaks: on a simulated person before a webcam."""

from dataclasses import replace

import numpy as np
import pytest

import mouthed
from mouthed import Dataset, Language, MouthedError, Recognizer
from mouthed.data.manifest import Row
from mouthed.metrics.error_rates import Outcome
from mouthed.recognition.decoders.dtw import TemplateSet
from mouthed.sensors.face.motion import Motion, speak
from mouthed.sensors.face.non_speech import KINDS, move
from mouthed.sensors.video.formats import write_landmarks
from mouthed.sensors.video.simulator import Person

PERSON = Person.draw(np.random.default_rng(11))
TAUGHT = ["Open C++ for me", "Water, please!", "turn off the lamp"]


def saying(*script, seed=0):
    """Each text is followed by that many seconds of rest."""
    rng, parts = np.random.default_rng(seed), [np.zeros((30, 6))]
    for text, rest_s in script:
        parts += [speak(text, PERSON.habits, 30, rng, 0.15).articulators, np.zeros((round(30 * rest_s), 6))]
    return PERSON.track(Motion(np.vstack(parts), np.empty((0, 2))), rng)


def moving(kind, seed=0):
    return PERSON.track(move(30, rng := np.random.default_rng(seed), kind), rng)


def streamed(recognizer, clip, **options):
    stream = recognizer.stream(partials=False, **options)
    return [*stream.push(clip), *stream.flush()]


@pytest.fixture(scope="module")
def starter():
    return Recognizer.load("starter:video")


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    for number in range(9):
        write_landmarks(folder / f"{number}.npz", saying((TAUGHT[number % 3].lower(), 1), seed=100 + number))
    rows = (f'{number}.npz,"{TAUGHT[number % 3]}"\n' for number in range(9))
    (folder / "takes.csv").write_text("path,text\n" + "".join(rows))
    return mouthed.teach("starter:video", folder / "takes.csv", out=folder / "model")


def example(clip, text):
    return Dataset((Row(mouthed.Model.load("starter:video").folder / "take", text, recording=clip),))


@pytest.mark.parametrize("kind", KINDS)
def test_other_movement_gives_no_words(starter, taught, kind):
    assert starter.transcribe(moving(kind)).text == taught.transcribe(moving(kind)).text == ""


def test_a_file_is_cut_and_read_as_its_stream_is(starter, cli, tmp_path):
    commands = starter.under(Language("grammar", "set a timer\nwatch netflix\ndismiss"))
    clip = saying(("set a timer", 1.5), ("increase brightness", 1.5), ("watch netflix", 1))
    live, whole = streamed(commands, clip, refusals=True), commands.transcribe(clip)
    assert [said.text for said in live] == ["set a timer", "", "watch netflix"]
    assert whole.words == live[0].words + live[2].words
    assert whole.confidence == pytest.approx(live[0].confidence * live[2].confidence, abs=0.001)
    write_landmarks(tmp_path / "clip.npz", clip)
    (tmp_path / "rows.csv").write_text("path,text\nclip.npz,set a timer watch netflix")
    assert [mouthed.evaluate(commands, tmp_path / "rows.csv").wer for _ in ("fresh", "cached")] == [0, 0]


def test_a_pause_within_a_sentence_does_not_lose_it(starter):
    sentence = starter.under(Language("grammar", "and me music play some fast after nearby"))
    clip = saying(("and me music play", 0.5), ("some fast after nearby", 1))
    first, whole = streamed(sentence, clip, refusals=True)
    assert (first.text, whole.text) == ("", "and me music play some fast after nearby")
    assert whole.span_s[0] == first.span_s[0]


def test_only_what_follows_the_wake_phrase_is_answered(starter):
    commands = starter.under(Language("commands", "set a timer\nwatch netflix"))
    clip = saying(("watch netflix", 1.5), ("ok google", 1.5), ("set a timer", 12), ("watch netflix", 1))
    assert [said.text for said in streamed(commands, clip, wake="OK, Google!")] == ["set a timer"]


def test_a_threshold_takes_the_place_of_the_models_own(taught):
    known, unknown = saying(("water please", 1)), saying(("increase brightness", 1))
    strict, lax = (Recognizer.load(taught, threshold=threshold) for threshold in (1, 0))
    assert (taught.transcribe(known).text, taught.transcribe(unknown).text) == (TAUGHT[1], "")
    assert lax.transcribe(unknown).text in TAUGHT and lax.transcribe(unknown).confidence < 0.5
    refusal = strict.transcribe(saying(("water police", 1), seed=3))
    assert (refusal.text, refusal.confidence, refusal.alternatives[0].text) == ("", 0, TAUGHT[1])
    with pytest.raises(MouthedError, match="from 0 to 1"):
        Recognizer.load(taught, threshold=50)


def test_commands_narrow_a_taught_model(taught):
    narrow = Recognizer.load(taught, language=Language("commands", "water please\nopen c++ for me"))
    assert [narrow.transcribe(saying((text.lower(), 1))).text for text in TAUGHT] == [*TAUGHT[:2], ""]
    for refused in (lambda: narrow.under(Language("commands", "sing")), lambda: narrow.stream(wake="sing")):
        with pytest.raises(MouthedError, match="'sing'"):
            refused()


def test_a_correction_is_learned_without_comparing_the_old_examples_again(taught, tmp_path, monkeypatch):
    compared, distances = [], TemplateSet.distances
    monkeypatch.setattr(TemplateSet, "distances", lambda *given: compared.append(1) or distances(*given))
    mistake = saying(("water bleeze", 1), seed=3)
    corrected = mouthed.teach(taught, example(mistake, ""), out=tmp_path / "model")
    assert (len(compared), corrected.examples, corrected.negatives, corrected.phrases) == (1, 10, 1, TAUGHT)
    assert (taught.transcribe(mistake).text, corrected.transcribe(mistake).text) == (TAUGHT[1], "")
    moved = mouthed.teach(corrected, example(mistake, "water please"), out=tmp_path / "model", overwrite=True)
    assert (moved.examples, moved.negatives, moved.transcribe(mistake).text) == (10, 0, "water please")


def test_forgetting_a_recording_gives_the_model_that_never_saw_it(taught, tmp_path):
    rows = mouthed.read_manifest(taught.folder.with_name("takes.csv"))
    without = mouthed.teach("starter:video", rows[:-1], out=tmp_path / "a")
    forgot = mouthed.teach(taught, forget=taught.info.inference.taught.recordings[-1:], out=tmp_path / "b")
    assert (without.folder / "taught.safetensors").read_bytes() == (forgot.folder / "taught.safetensors").read_bytes()
    assert (taught.need_takes, forgot.need_takes) == ([], [TAUGHT[2]])


def test_evaluate_counts_false_answers_and_what_a_threshold_would_cost(starter):
    said = [(saying(("set a timer", 1)), "set a timer"), (saying(("watch netflix", 1)), ""), (moving("yawn"), "")]
    rows = Dataset(tuple(replace(example(*each)[0], columns={"take": str(at)}) for at, each in enumerate(said)))
    result = mouthed.evaluate(starter.under(Language("grammar", "set a timer\nwatch netflix")), rows)
    confidences = [outcome.confidence for outcome in result.outcomes]
    assert result.to_json()["false_answers"] == 0.5
    assert (result.coverage[0].coverage, result.coverage[0].error) == (1, 0.5)
    assert confidences[2] == 0 < min(confidences[:2])


def test_the_calibration_error_is_that_of_the_answers_in_bins():
    answers = [("a", 0.95), ("b", 0.95), ("a", 0.25), ("b", 0.25), ("b", 0.25), ("b", 0.25), ("", 0)]
    result = mouthed.Evaluation([Outcome("", "a", *answer) for answer in answers])
    assert result.calibration_error == pytest.approx(0.45 * 2 / 6)


def test_a_trackers_jitter_on_closed_lips_is_not_speech_however_it_looks(starter):
    rng, text = np.random.default_rng(0), "and me music play some fast after nearby"
    motion = speak(text, PERSON.habits, 30, rng)
    usual, faint = (
        starter.sensor.features(PERSON.track(replace(motion, articulators=size * motion.articulators), rng), {})
        for size in (1, 0.05)
    )
    assert (usual.closed, faint.closed) == (False, True)
    assert (starter.decode(usual).text, starter.decode(replace(usual, closed=True)).text) == (text, "")
