"""WER of depth, audio and their fusion against the SNR. espeak-ng dubs a corpus that has no sound of its own."""

import io
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import typer
from scipy.signal import resample

from benchmarks.ablation import Variant, print_row
from mouthed import Hints, Language, Recognizer
from mouthed.data.cache import cached_features
from mouthed.data.dataset import read_manifest
from mouthed.data.loading import Source
from mouthed.data.manifest import write_manifest

RATE_HZ = 16_000
VOICES = {"train": ("m1", "m2", "m3", "m4", "m5", "f1", "f2", "f3"), "valid": ("m6",), "test": ("m7", "f4", "f5")}
SNRS_DB = 20, 10, 5, 0, -5, -10


@cache
def say(word: str, voice: str) -> np.ndarray:
    sound = subprocess.check_output(["espeak-ng", "-v", f"en+{voice}", "-s", "260", "-z", "--stdout", word])
    samples, rate_hz = soundfile.read(io.BytesIO(sound))
    return resample(np.trim_zeros(samples), round(len(np.trim_zeros(samples)) * RATE_HZ / rate_hz))


def dub(corpus: Path, split: str, work: Path, aligner: Recognizer) -> Path:
    """Each word starts where forced alignment by a lip-reading model puts it."""
    rows = []
    for number, row in enumerate(read_manifest(corpus / f"{split}.csv")):
        features = cached_features(Source(row.path, Hints()), row, {})
        voice, sound = VOICES[split][number % len(VOICES[split])], np.zeros(len(features.frames) * RATE_HZ // 25)
        for word in aligner.under(Language("grammar", row.text)).decode(features, always_answer=True).words:
            start = int(word.start * RATE_HZ)
            spoken = say(word.word, voice)[: len(sound) - start]
            sound[start : start + len(spoken)] += 0.4 * spoken
        soundfile.write(work / (name := f"{split}-{number}.wav"), sound, RATE_HZ)
        rows.append({**row.columns, "path": str(row.path.resolve()), "audio": name})
    write_manifest(work / f"{split}.csv", rows)
    return work / f"{split}.csv"


def main(corpus: Path, work: Path, aligner: Path, noise: list[Path], steps: int = 1500) -> None:
    """ALIGNER is a `default` model of the corpus. NOISE is speech at 16 kHz, which is mixed to babble."""
    work.mkdir(parents=True, exist_ok=True)
    train, valid, test = (dub(corpus, split, work, Recognizer.load(aligner)) for split in VOICES)
    talkers = [np.resize(soundfile.read(path)[0], 20 * RATE_HZ) for path in noise]
    soundfile.write(work / "babble.wav", 0.02 * sum(each / each.std() for each in talkers), RATE_HZ)
    print_row("", "clean", *(f"{snr_db} dB" for snr_db in SNRS_DB))
    print_row(*["---"] * (2 + len(SNRS_DB)))
    for variant in (Variant(name, name) for name in ("audio", "fusion", "default")):
        model = variant.model(work, train, valid, corpus / "grammar.jsgf", "--steps", steps)
        result = variant.evaluate(model, test, "--noise", work / "babble.wav", *(f"--snr={each}" for each in SNRS_DB))
        print_row(variant.name, *(f"{each['wer']:.1%}" for each in (result, *result["under"].values())))


if __name__ == "__main__":
    typer.run(main)
