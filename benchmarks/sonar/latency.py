"""Latency of FMCW reception and recognition of four people on one thread, against the paper's method."""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import typer
from scipy import signal
from sklearn.decomposition import FastICA

from benchmarks.common import fastest_ms, mouthed
from mouthed import Recognizer, SonarClip
from mouthed.core.audio import Audio, write_wav
from mouthed.data.dataset import read_manifest
from mouthed.recognition.metadata import read_info
from mouthed.sensors.sonar.probe import SOUND_M_S, Sweep, phasor, read_probe
from mouthed.training.plan import TrainingPlan

PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); print(resource.getrusage(-1)[2])"
)


class PaperBaseline:
    """The paper's steps on stock libraries. It is told the start and the range, and ignores drift and played audio."""

    def __init__(self, model: Path, probe: Sweep, rate_hz: int, batched: bool) -> None:
        plan = TrainingPlan.of_model(read_info(model), model)
        self.network, self.rate_hz, self.batched = plan.network((1, 1, 64)).eval(), rate_hz, batched
        times_s = np.arange(round(probe.period_s * rate_hz)) / rate_hz
        self.chirp = (probe.carrier(times_s) * phasor(probe.centre_hz * times_s)).real.astype(float)
        reach = np.arange(round(2 * 1.0 / SOUND_M_S * rate_hz), round(2 * 2.0 / SOUND_M_S * rate_hz))
        self.delays = np.rint(np.array(probe.shifts_s) * rate_hz).astype(int)[:, None] + reach
        places = np.linspace(0, len(reach) - 1, 64)
        self.bank = np.maximum(1 - np.abs(np.arange(len(reach))[:, None] - places) / places[1], 0)

    @torch.no_grad()
    def __call__(self, samples: np.ndarray) -> list[list[int]]:
        size, frames = len(self.chirp), []
        for start in range(0, len(samples) - size, self.rate_hz // 10):
            full = signal.correlate(samples[start : start + size], self.chirp, method="fft")
            frames.append(np.roll(full[size - 1 :] + np.r_[0, full[: size - 1]], start)[self.delays])
        changes = np.diff(frames, axis=0).swapaxes(0, 1)
        with warnings.catch_warnings(action="ignore"):
            sources = (
                FastICA(random_state=0).fit_transform(changes.reshape(len(changes), -1).T).T.reshape(changes.shape)
            )
        said = []
        for bands in torch.from_numpy(np.log1p(sources**2 @ self.bank)).float():
            windows = [bands[int(first) : int(first) + 10].T[None] for first in np.arange(0, len(bands) - 9, 1.5)]
            batches = [torch.cat(windows)] if self.batched else windows
            said.append(
                torch.cat([self.network.words(self.network.layers(w).mean(2)) for w in batches]).argmax(1).tolist()
            )
        return said


def peak_mb(*arguments: object) -> float:
    command = [sys.executable, "-c", PEAK_MEMORY, sys.executable, "-m", "mouthed", *map(str, arguments)]
    return int(subprocess.check_output(command)) * 1024 / 1e6


def main(paper: Path, model: str = "starter:sonar", hour: bool = True) -> None:
    """PAPER is a model trained with --preset paper."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    recognizer = Recognizer.load(model, threads=1)
    with tempfile.TemporaryDirectory() as name:
        rows = {}
        for kind, flags in (("quiet", ()), ("playing", ("--playing",))):
            mouthed(
                "simulate", "sonar", f"{name}/{kind}", "--users", 4, "--speakers", 4, "--takes", 6, "--seed", 9, *flags
            )
            rows[kind] = read_manifest(Path(name, kind, "manifest.csv"))[::4]
        probe = read_probe(Path(name, "quiet/probe.json"))
        takes = [Audio.open(row.path).read()[:, 0] for row in rows["quiet"]]
        seconds = sum(map(len, takes)) / 96_000
        ours = fastest_ms(lambda: [recognizer.transcribe_beams(SonarClip.of(take, 96_000, probe)) for take in takes])
        print(f"arrays to text: {ours / seconds:.2f} ms for each second of {seconds:.0f}")
        for how, batched in (("a window at a time", False), ("a whole recording's windows at once", True)):
            recipe = PaperBaseline(paper, probe, 96_000, batched)
            theirs = fastest_ms(lambda recipe=recipe: [recipe(take.astype(float)) for take in takes], 3)
            print(f"the paper's recipe, {how}: {theirs / seconds:.1f} ms, {theirs / ours:.1f} times as long")
        clips = [(Audio.open(row.path), probe, Audio.open(row.played)) for row in rows["playing"]]
        playing = fastest_ms(lambda: [recognizer.transcribe_beams(SonarClip(*clip)) for clip in clips], 3)
        print(f"files to text, with audio to cancel: {playing / seconds:.1f} ms")
        whole = fastest_ms(lambda: mouthed("transcribe", model, rows["quiet"][0].path), 3)
        print(f"mouthed transcribe of one recording, whole process: {whole:.0f} ms")

        for minutes in (1, 60) if hour else (1,):
            path = Path(name, f"quiet/{minutes}.wav")
            write_wav(path, [takes[0]] * round(60 * minutes * 96_000 / len(takes[0])), 96_000, 1)
            took_ms = fastest_ms(lambda path=path: print(f"{peak_mb('transcribe', model, path):.0f} MB", end=" "), 1)
            print(f"and {took_ms / 1000:.1f} s for {Audio.open(path).seconds / 60:.1f} minutes")


if __name__ == "__main__":
    typer.run(main)
