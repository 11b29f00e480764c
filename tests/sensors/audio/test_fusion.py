"""Depth with audio. espeak-ng speaks."""

import subprocess

import numpy as np
import pytest
import soundfile
from scipy.signal import resample, resample_poly

from mouthed import MouthedError, Recognizer
from mouthed.cli import main
from mouthed.data.dataset import read_manifest
from mouthed.data.manifest import write_manifest
from mouthed.sensors.audio.features import Voice

pytestmark = pytest.mark.needs("espeak-ng")

VOICES = {"open map": "en", "who is she": "en", "привет мир": "ru", "你好": "cmn"}


@pytest.fixture(scope="module")
def spoken(corpus, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("spoken"), []
    for number, row in enumerate(read_manifest(corpus / "manifest.csv")):
        path, pitch = folder / f"{number}.wav", str(30 + 5 * (number // 4))
        subprocess.run(["espeak-ng", "-v", VOICES[row.text], "-p", pitch, "-z", "-w", path, row.text], check=True)
        with np.load(row.path) as clip:
            samples = int(16_000 * len(clip["depth"]) / clip["fps"])
        soundfile.write(path, np.pad(0.5 * resample(soundfile.read(path)[0], samples - 12_000), 6000), 16_000)
        rows.append({"path": str(row.path), "text": row.text, "speaker": row.speaker, "Audio": path.name})
    write_manifest(folder / "train.csv", rows[:24])
    write_manifest(folder / "test.csv", rows[24:])
    (folder / "c.toml").write_text("network.width = 48\nschedule = {batch_frames = 500, flat_start = 0.5}")
    for name in ("audio", "fusion"):
        flags = f"--preset {name} --steps 170 --config {folder}/c.toml --grammar {corpus}/phrases.txt"
        with pytest.raises(SystemExit, match="0"):
            main(f"train {folder}/train.csv --out {folder}/{name} {flags}".split())
    return folder


def test_the_lips_carry_fusion_through_noise_that_drowns_the_audio(cli, spoken):
    audio, fusion = (
        cli("evaluate", spoken / name, spoken / "train.csv", "--snr", 30, "--snr", -40, "--json").json
        for name in ("audio", "fusion")
    )
    assert max(audio["ser"], fusion["ser"], audio["under"]["SNR 30 dB"]["ser"]) <= 0.15
    assert audio["under"]["SNR -40 dB"]["ser"] >= 0.7 and fusion["under"]["SNR -40 dB"]["ser"] <= 0.4


def test_audio_reaches_the_model_by_flag_column_and_argument(cli, spoken):
    row = read_manifest(spoken / "train.csv")[1]
    assert cli("transcribe", spoken / "fusion", row.path, "--audio", row.audio).out == "who is she\n"
    assert cli("transcribe", spoken / "fusion", spoken / "train.csv").out.splitlines()[1].endswith("\twho is she")
    assert Recognizer.load(spoken / "audio").transcribe(row.path, audio=row.audio).text == "who is she"


def test_missing_or_unfitting_audio_is_named(cli, train, spoken, tmp_path):
    row = read_manifest(spoken / "train.csv")[0]
    assert "without the audio" in cli("transcribe", spoken / "fusion", row.path).err
    assert "`audio` column" in train("m", "--preset", "fusion").err
    for rate_hz, message in ((16_000, "start and end together"), (8000, "16 kHz or more")):
        soundfile.write(tmp_path / "a.wav", np.zeros(5 * rate_hz), rate_hz)
        assert message in cli("transcribe", spoken / "fusion", row.path, "--audio", tmp_path / "a.wav").err
    with pytest.raises(MouthedError, match="cannot stream"):
        Recognizer.load(spoken / "fusion").stream()


def test_fusion_can_be_private(train, spoken):
    assert train("m", "--preset", "fusion", "--epsilon", 8, "--steps", 1, manifest=spoken / "train.csv").code == 0


def test_features_do_not_depend_on_rate_or_level(spoken):
    voice = Voice.read(spoken / "0.wav")
    other = Voice(0.01 * resample_poly(voice.samples, 441, 160), 44_100)
    assert np.abs(voice.log_mel(30) - other.log_mel(30)).mean() < 0.01 < voice.log_mel(30).std()
