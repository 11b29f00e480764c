"""Processor time of one verification on one thread: a default model, against a `paper` model in eager PyTorch."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import typer

from mouthed import Hints, Verifier, VibrationLog
from mouthed.core.files import scratch_folder
from mouthed.core.model import WEIGHTS
from mouthed.sensors.vibration.motion_removal import reverse_diffusion
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.spectrogram import Spectrogram
from mouthed.sensors.vibration.synchrony import synchrony
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.training.models.liveness import LivenessDetector
from mouthed.training.models.safari import SpectrogramTransformer
from mouthed.training.models.unet import MotionUNet
from mouthed.training.models.voiceprint import Ensemble
from mouthed.verification.model import VerificationModel
from mouthed.verification.scoring import Embedded
from mouthed.verification.store import Store
from mouthed.verification.takes import named_rows

Verify = Callable[[VibrationLog], object]


def exported(model: VerificationModel, enrolment: VibrationLog) -> Verify:
    template = model.scorer.enroll([model.embed(Utterance.of(enrolment))])

    def verify(log: VibrationLog) -> object:
        utterance = model.align(Utterance.of(log))
        return model.scorer.score(template, model.embed(utterance)), model.is_live(utterance)

    return verify


def eager(model: VerificationModel, enrolment: VibrationLog, steps: int) -> Verify:
    """The U-Net ships as a graph alone, so here it has random weights, which take the same time."""
    design, unet = model.info.recipe["voice"], MotionUNet().eval()
    voice = Ensemble([SpectrogramTransformer(design["width"], design["layers"], design["reliability_width"])])
    nets = torch.nn.ModuleDict({"voice": voice, "face": LivenessDetector(model.info.recipe["face"]["width"])}).eval()
    nets.load_state_dict(safetensors.torch.load_file(model.folder / WEIGHTS))
    template = model.scorer.enroll([model.embed(Utterance.of(enrolment))])

    def predict(movement: np.ndarray, share: np.ndarray) -> np.ndarray:
        return unet(torch.from_numpy(movement), torch.from_numpy(share)[:, None, None]).numpy()

    def verify(log: VibrationLog) -> object:
        utterance, remove = Utterance.of(log), partial(reverse_diffusion, steps=steps, predict=predict)
        face = remove(utterance.bands.movement)
        gesture = utterance.gesture()  # its movement goes unremoved here, to charge the diffusion only once
        embeddings = voice(torch.from_numpy(Spectrogram.of(utterance, lambda _: face).visemes())).numpy()
        odds = nets["face"](torch.from_numpy(synchrony(gesture.loudness, gesture.movement))[None])
        return model.scorer.score(template, Embedded(embeddings)), odds

    return verify


def median_ms(work: Callable, inputs: Sequence[object]) -> float:
    work(inputs[0])
    times_s = []
    for one in inputs[1:]:
        began = time.process_time()
        work(one)
        times_s.append(time.process_time() - began)
    return 1000 * float(np.median(times_s))


@torch.no_grad()
def main(default: str, paper: str, corpus: Path) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    rows, ours, theirs = named_rows(corpus / "test.csv"), VerificationModel(default), VerificationModel(paper)
    logs = [SENSOR.read(row.path, Hints()) for row in rows[::16]]
    ours_ms = median_ms(exported(ours, logs[0]), logs)
    print(f"median log {np.median([log.seconds for log in logs]):.1f} s; default, array to verdict: {ours_ms:.2f} ms")
    for name, verify in {
        "paper, eager": eager(theirs, logs[0], theirs.info.front_end["steps"]),
        "paper, eager, 100 diffusion steps": eager(theirs, logs[0], 100),
        "paper, ONNX": exported(theirs, logs[0]),
    }.items():
        print(f"{name}: {(ms := median_ms(verify, logs)):.1f} ms, {ms / ours_ms:.1f} times as long")

    with scratch_folder() as folder:
        verifier, tried = Verifier(ours, Store(folder, os.urandom(32))), rows[1::10]
        for row in tried:
            verifier.enroll(row.speaker, [one.path for one in rows[2:] if one.speaker == row.speaker][-5:])
        whole_ms = median_ms(lambda row: verifier.verify(row.path, row.speaker), tried)
        print(f"default, file to decision, with a store of {len(tried)} users written twice: {whole_ms:.1f} ms")


if __name__ == "__main__":
    typer.run(main)
