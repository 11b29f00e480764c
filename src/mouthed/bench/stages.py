"""What is timed of each kind of model: the two stages from samples in memory to an answer, and live use.

A simulated recording of the usual size, for any model.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError
from mouthed.core.model import ModelInfo
from mouthed.data.loading import Source
from mouthed.data.manifest import Row, read_manifest
from mouthed.sensors.audio.features import Voice, heard, hears
from mouthed.sensors.base import Hints, Recording
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.simulator import Camera, Person
from mouthed.sensors.simulation import SimulationConfig
from mouthed.sensors.sonar.emitter.emitter import USABLE_SHARE
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, probe_from_json
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, Scene, simulate_sonar
from mouthed.sensors.vibration.simulator.corpus import simulate_vibration

_CHUNK_S, _VOICE_HZ = 0.2, 16_000
_SENTENCE = "and me music play some fast after nearby"
_RATES_HZ = (48_000, 96_000, 192_000, 384_000)


class Reading:
    def __init__(self, folder: Path, threads: int) -> None:
        from mouthed.recognition.recognizer import Recognizer

        self._recognizer = Recognizer.load(folder, threads)

    def open(self, path: Path) -> Recording:
        return Source(path, self._recognizer.expecting(None)).recording(Row(path))

    def front_end(self, recording: Any) -> Any:
        sensor, settings = self._recognizer.sensor, self._recognizer.info.front_end
        if hears(settings):  # any sound takes the same time
            noise = np.random.default_rng(0).standard_normal(round(recording.seconds * _VOICE_HZ), np.float32)
            return [heard(Voice(noise, _VOICE_HZ), settings, partial(sensor.features, recording))]
        fresh = replace(recording, heard={}) if recording.sensor == "sonar" else recording
        return [utterance.features for utterance in sensor.utterances(fresh, settings)]

    def answer(self, utterances: Any) -> None:
        for features in utterances:
            self._recognizer.decode(features, always_answer=True)

    def live(self, recording: Recording) -> bool:
        """Say whether this model streams."""
        from mouthed.data.live import pieces

        try:
            stream = self._recognizer.stream()
        except MouthedError:
            return False
        for chunk, _ in pieces(recording, _CHUNK_S):
            stream.push(chunk)
        stream.flush()
        return True


class Verifying:
    """Without a store, whose time is that of the disk."""

    def __init__(self, folder: Path, threads: int) -> None:
        from mouthed.verification.model import VerificationModel

        self._model = VerificationModel(folder, threads)
        self._template: Any = None

    def open(self, path: Path) -> Recording:
        return Source(path, Hints(sensor="vibration")).recording(Row(path))

    def front_end(self, recording: Any) -> Any:
        from mouthed.sensors.vibration.utterance import Utterance

        return Utterance.of(recording)

    def answer(self, utterance: Any) -> None:
        embedded, scorer = self._model.embed(utterance), self._model.scorer
        self._template = scorer.enroll([embedded]) if self._template is None else self._template
        scorer.score(self._template, embedded)
        self._model.is_live(utterance)

    def live(self, recording: Recording) -> bool:
        return False


def in_memory(recording: Any) -> Recording:
    if recording.sensor == "depth":
        return replace(recording, depth=np.array(list(recording.depth)))
    if recording.sensor == "sonar":
        return replace(recording, audio=Audio.of(recording.audio.read(), recording.audio.rate_hz))
    return recording


def write_sample(info: ModelInfo, folder: Path) -> tuple[Path, str]:
    """Return the recording, and what it is."""
    if info.sensor == "depth":
        rng, camera = np.random.default_rng(0), Camera(size=(480, 640), focal_px=430.0)
        write_npz(path := folder / "sample.npz", Person.draw(rng).say(_SENTENCE, "wrist", rng, 30, camera).clip)
        return path, "depth of 640 x 480 at 30 frames/s"
    if info.sensor == "vibration":
        return read_manifest(simulate_vibration(folder, SimulationConfig(1, 4)))[0].path, "accelerometer log at 1000 Hz"
    probe = probe_from_json(info.front_end["probe"]) if "probe" in info.front_end else LAPTOP_PROBE
    beams, rate_hz = len(probe.shifts_s), next(hz for hz in _RATES_HZ if probe.high_hz <= USABLE_SHARE * hz)
    angles_deg = (
        ANGLES_DEG[beams - 1] if beams <= len(ANGLES_DEG) else np.degrees(np.arcsin(np.linspace(-0.85, 0.85, beams)))
    )
    manifest = simulate_sonar(folder, SimulationConfig(beams, 1), Scene(probe, tuple(angles_deg), rate_hz=rate_hz))
    return read_manifest(manifest)[0].path, f"sonar at {rate_hz} Hz, with {beams} {'beam' if beams == 1 else 'beams'}"
