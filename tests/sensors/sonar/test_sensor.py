"""Sonar through the commands that it shares with depth."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile

from mouthed import Hints, MouthedError, Recognizer, SonarClip, read_manifest
from mouthed.cli import main
from mouthed.data.loading import Source
from mouthed.data.utterances import cached_utterances
from mouthed.sensors.sonar.probe import default_probe, write_probe
from mouthed.training.examples import load_example

RATE = 48_000


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """Four people, two at a time, say three phrases while audio plays."""
    folder = tmp_path_factory.mktemp("sonar")
    (folder / "prompts.txt").write_text("volume up\nturn it off\none one six\n")
    flags = f"--speakers 4 --takes 3 --playing --rate 48000 --seed 7 --prompts {folder}/prompts.txt"
    with pytest.raises(SystemExit, match="0"):
        main(f"simulate sonar {folder}/room {flags}".split())
    return folder / "room"


@pytest.fixture(scope="module")
def reader():
    return Recognizer.load("starter:sonar")


def test_the_starter_reads_new_people(cli, room):
    result = cli("evaluate", "starter:sonar", room / "manifest.csv", "--grammar", room / "phrases.txt", "--json").json
    assert (result["recordings"], result["failed"]) == (12, 0)
    assert result["ser"] <= 2 / 12


def test_transcribe_gives_a_result_for_each_beam(cli, room, reader):
    take, played = room / "sim7-000-000.wav", room / "sim7-000-000-played.wav"
    lines = [
        json.loads(line)
        for line in cli("transcribe", "starter:sonar", take, "--played", played, "--json").out.splitlines()
    ]
    assert [line["beam"] for line in lines] == [0, 1]
    assert all(line["words"] for line in lines)
    assert cli("transcribe", "starter:sonar", take, "--played", played).out == "".join(
        f"beam {line['beam']}\t{line['text']}\n" for line in lines
    )
    clip = SonarClip.of(*soundfile.read(take, dtype="int16"), room / "probe.json", *soundfile.read(played))
    assert [said.text for said in reader.transcribe_beams(clip)] == [line["text"] for line in lines]
    assert reader.transcribe(clip.on_beam(1)).text == lines[1]["text"]
    with pytest.raises(MouthedError, match="transcribe_beams"):
        reader.transcribe(clip)


def test_a_recording_without_the_probe_never_gives_words(cli, room, tmp_path):
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.05, 96_000), 48_000)
    run = cli("transcribe", "starter:sonar", tmp_path / "hiss.wav", "--always-answer")
    assert (run.code, run.out) == (1, "")
    assert "hiss.wav: the probe is not in it" in run.err


def test_a_model_refuses_another_sensor(cli, room, clip_file):
    assert "is a depth recording" in cli("transcribe", "starter:sonar", clip_file).err
    assert "is a sonar recording" in cli("transcribe", "starter:depth", room / "sim7-000-000.wav").err
    assert "reads depth" in cli("train", room / "manifest.csv", "--from", "starter:depth", "--out", room / "no").err


def test_a_row_must_name_a_beam_that_exists(cli, room):
    rows = "".join(f"sim7-000-000.wav;volume up;{beam}\r\n" for beam in ("", "2", "left", "1,0"))
    (room / "odd.csv").write_text(f"Path;Text;Beam\r\n{rows}")
    errors = [row["error"] for row in cli("evaluate", "starter:sonar", room / "odd.csv", "--json").json["results"]]
    assert ["holds 2 beams" in errors[0], "no beam 2" in errors[1], "'left'" in errors[2], errors[3]] == [True] * 3 + [
        None
    ]


def test_a_changed_probe_is_not_answered_from_the_cache(cli, room, tmp_path):
    copy = shutil.copytree(room, tmp_path / "copy")
    assert cli("evaluate", "starter:sonar", copy / "manifest.csv", "--json").json["failed"] == 0
    (copy / "probe.json").write_text('{"shape": "tone", "frequencies_hz": [19000, 20000], "shifts_s": [0, 0]}')
    assert cli("evaluate", "starter:sonar", copy / "manifest.csv", "--json").json["failed"] == 12


def test_a_long_recording_is_cut_at_its_pauses_in_flat_memory(rooms, tmp_path, reader):
    take, peaks = rooms.heard([["volume up"]] * 11, default_probe(1), turn_s=3.2), []
    write_probe(tmp_path / "probe.json", default_probe(1))
    for repeats in (1, 5):
        soundfile.write(tmp_path / "long.wav", np.tile(take, repeats), RATE)
        tracemalloc.start()
        words = reader.transcribe(tmp_path / "long.wav").words
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len({word.start // 3.2 for word in words}) >= 10 * repeats
    assert peaks[1] < 1.5 * peaks[0]


def test_training_sees_a_take_as_it_is_read(room):
    cut = 0
    for row in read_manifest(room / "manifest.csv"):
        source = Source.of(row, Hints())
        example, [found, *more] = load_example(source, row, {}), cached_utterances(source, row, {})
        if not more and example.length == len(found.features.frames):
            np.testing.assert_allclose(example.array, found.features.frames, atol=0.01)
            np.testing.assert_allclose(found.start_s + np.divide(example.speech, 25), row.word_times_s)
            cut += 1
    assert cut >= 8


@pytest.mark.parametrize(("preset", "steps"), [("default", 250), ("paper", 110)])
def test_a_preset_learns_its_recordings_and_keeps_the_probe(cli, room, tmp_path, preset, steps):
    (tmp_path / "plain.toml").write_text(
        "[augmentation]\noctaves = 0\n[schedule]\nbatch_frames = 300\nconsistency = 0\n"
    )
    flags = "--preset", preset, "--steps", steps, "--config", tmp_path / "plain.toml", "--out", tmp_path / "model"
    assert cli("train", room / "manifest.csv", "--valid", room / "manifest.csv", *flags).code == 0
    bare = shutil.copytree(room, tmp_path / "bare", ignore=shutil.ignore_patterns("probe.json"))
    assert cli("evaluate", tmp_path / "model", bare / "manifest.csv", "--json").json["wer"] < 0.35
    assert (
        cli("evaluate", tmp_path / "model", bare / "manifest.csv", "--grammar", room / "phrases.txt", "--json").json[
            "wer"
        ]
        < 0.2
    )


def test_the_papers_network_cannot_be_trained_privately(cli, room):
    flags = "--preset", "paper", "--epsilon", 8, "--grammar", room / "phrases.txt", "--out", room / "no"
    assert "BatchNorm" in cli("train", room / "manifest.csv", *flags).err
