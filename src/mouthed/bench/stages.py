"""What is timed of each kind of model: the two stages from samples in memory to an answer, and live use."""

from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.audio.features import Voice
from mouthed.sensors.base import Hints, Recording
from mouthed.sensors.registry import sensor_named

_CHUNK_S, _VOICE_HZ = 0.2, 16_000


class Reading:
    def __init__(self, folder: Path, threads: int) -> None:
        from mouthed.recognition.recognizer import Recognizer

        self._recognizer = Recognizer.load(folder, threads)
        self.sensor = self._recognizer.sensor

    def open(self, path: Path) -> Recording:
        """Any sound takes the same time, so a model that needs audio gets noise."""
        recording = Source(path, Hints(sensor=self.sensor.name)).recording(Row(path))
        noise = np.random.default_rng(0).standard_normal(round(recording.seconds * _VOICE_HZ), np.float32)
        return self.sensor.with_audio(recording, Voice(noise, _VOICE_HZ))

    def front_end(self, recording: Any) -> Any:
        return [found.features for found in self.sensor.utterances(recording, self._recognizer.info.front_end)]

    def answer(self, utterances: Any) -> None:
        for features in utterances:
            self._recognizer.decode(features, always_answer=True)

    def live(self, recording: Recording) -> bool:
        """Say whether this model streams."""
        try:
            stream = self._recognizer.stream()
        except MouthedError:
            return False
        for chunk in self.sensor.chunks(recording, _CHUNK_S):
            stream.push(chunk)
        stream.flush()
        return True


class Verifying:
    """Without a store, whose time is that of the disk."""

    def __init__(self, folder: Path, threads: int) -> None:
        from mouthed.verification.model import VerificationModel

        self._model = VerificationModel(folder, threads)
        self.sensor = sensor_named(self._model.info.sensor)
        self._template: Any = None

    def open(self, path: Path) -> Recording:
        return Source(path, Hints(sensor=self.sensor)).recording(Row(path))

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
