"""Test vectors: the output of each stage of a verification, against which a port to firmware can be checked."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mouthed import __version__
from mouthed.core.files import atomic_folder, write_text
from mouthed.sensors.vibration import gait, voice
from mouthed.sensors.vibration.fingerprint import Contour
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.people import Person, Script
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.model import VerificationModel

INDEX = "vectors.json"
_TOLERANCE = 1e-3  # of a stage's largest value: room for 32-bit arithmetic in another order
_SENTENCES = ("show me my packages", "turn on airplane mode", "how do i change my profile picture")


@dataclass(frozen=True)
class Stage:
    name: str
    inputs: tuple[str, ...]  # the stages that it is computed from
    meaning: str
    values: np.ndarray


def simulated_logs() -> list[VibrationLog]:
    """Return the same three logs of one simulated wearer every time."""
    person = Person.draw(rng := np.random.default_rng(0))
    return [HeadsetFit.draw(rng).worn(person, Script.of(text, person.habits, rng), rng) for text in _SENTENCES]


def stages(model: VerificationModel, log: VibrationLog, utterances: Sequence[Utterance]) -> list[Stage]:
    """The last utterance, which is `log`'s, is tried against the others, or against itself if it is alone."""
    *enrolment, utterance = utterances
    template = model.scorer.enroll([model.embed(one) for one in enrolment or [utterance]])
    listed = [*_front_end(log, utterance), *_voice(model, utterance, template), *_liveness(model, utterance)]
    return [
        Stage(name, tuple(inputs.split()), meaning, np.atleast_1d(values)) for name, inputs, meaning, values in listed
    ]


type _Stages = Iterator[tuple[str, str, str, np.ndarray | float]]


def _front_end(log: VibrationLog, utterance: Utterance) -> _Stages:
    spectra = voice.spectra(voice.windows(utterance.signal))
    yield "samples", "", f"the log in m/s2, at {log.rate_hz:g} Hz", log.samples
    yield "voice_rms", "samples", "in m/s2; all that follows is divided by it", utterance.voice_ms2
    yield "voice_band", "samples voice_rms", "above 100 Hz, at 1000 Hz", utterance.bands.voice
    yield "movement_band", "samples voice_rms", "below 50 Hz, at 100 Hz", utterance.bands.movement
    yield "signal", "voice_band", "its first principal component", utterance.signal
    yield "spectra", "signal", "50 a second: real and imaginary parts", np.stack([spectra.real, spectra.imag], -1)
    yield "sounding", "signal", "1 for each frame that holds voice", utterance.sounding.astype(np.int8)
    yield "fingerprint", "signal sounding", "slopes of pitch and level", Contour.of(utterance).fingerprint()


def _voice(model: VerificationModel, utterance: Utterance, template: np.ndarray) -> _Stages:
    embedded = model.embed(utterance)
    yield "voice_features", "spectra sounding", "the input of voice.onnx", model.voice_features(utterance)
    yield "embedding", "voice_features", "the output of voice.onnx", embedded.vectors
    yield "template", "", "of the enrolment logs", template
    if model.cohort is not None:
        yield "cohort", "", "the embeddings against which scores are normalised", model.cohort
    inputs = "embedding template" + " cohort" * (model.cohort is not None)
    yield "score", inputs, f"matches above {model.calibration.threshold():.6g}", model.scorer.score(template, embedded)


def _liveness(model: VerificationModel, utterance: Utterance) -> _Stages:
    yield "loudness", "voice_band sounding", "from 0.3 s before the speech to 0.3 s after", utterance.gesture().loudness
    yield "face_features", "loudness movement_band", "the input of face.onnx", model.face_features(utterance)
    yield "face_log_odds", "face_features", f"live above {model.face_threshold:.6g}", model.face_log_odds(utterance)
    if len(model.couplings):
        odds = gait.face_log_odds(utterance.signal, utterance.bands.movement, model.couplings)
        yield "jaw_reference", "signal", "the jaw's acceleration that it implies", gait.jaw_reference(utterance.signal)
        yield "couplings", "", "of the jaw to the axes", model.couplings
        meaning = f"in motion, live above {gait.MIN_LOG_ODDS:g}"
        yield "gait_log_odds", "signal jaw_reference movement_band couplings", meaning, odds


def write_stages(folder: Path, model: VerificationModel, found: Sequence[Stage]) -> None:
    """Write each stage as CSV, with a row for each index of all but its last axis, and an index of them."""
    index = [
        {
            "name": stage.name,
            "file": f"{number:02}-{stage.name}.csv",
            "shape": stage.values.shape,
            "inputs": stage.inputs,
            "meaning": stage.meaning,
            "tolerance": 1 if stage.name == "fingerprint" else float(f"{_TOLERANCE * np.abs(stage.values).max():.2g}"),
        }
        for number, stage in enumerate(found)
    ]
    with atomic_folder(folder) as draft:
        for entry, stage in zip(index, found, strict=True):
            table = stage.values.reshape(-1, stage.values.shape[-1] if stage.values.ndim > 1 else 1)
            np.savetxt(draft / str(entry["file"]), table, "%.9g", ",")
        write_text(
            draft / INDEX, json.dumps({"mouthed": __version__, "model": model.digest, "stages": index}, indent=1)
        )
