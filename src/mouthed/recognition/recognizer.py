"""From a recording to text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.recognition.decoders import load_decoder
from mouthed.recognition.decoders.ctc import DecodingOptions
from mouthed.recognition.metadata import graph_path, read_info
from mouthed.recognition.network import Network
from mouthed.recognition.stream import Stream, UtteranceReader
from mouthed.sensors.base import Features, Hints, Recording, Utterance
from mouthed.sensors.registry import ModelName, lip_sensor, locate, sensor_named, sensor_of, starter_of
from mouthed.text.language import Language
from mouthed.text.normalize import normalize, words_of
from mouthed.text.transcript import Transcript

if TYPE_CHECKING:
    from mouthed.sensors.audio.features import Voice

type Readable = Recording | str | PathLike[str]


class Recognizer:
    """A trained model. One may be shared between threads."""

    def __init__(self, folder: Path, threads: int, options: DecodingOptions, threshold: float | None = None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise MouthedError(f"the threshold is {threshold}. Give a confidence from 0 to 1.")
        self.threshold, self._options = threshold, options
        self.folder, self.info = folder, read_info(folder)
        with about(folder):
            self.sensor = lip_sensor(self.info.sensor, self.info.front_end)
            if self.info.front_end_version != self.sensor.version:
                raise MouthedError(f"needs version {self.info.front_end_version} of the front end. Upgrade mouthed.")
        self.network = Network(graph_path(folder), threads)
        self.decoder = load_decoder(folder, self.info, self.sensor, self.network, options)

    @classmethod
    def load(
        cls,
        model: ModelName,
        threads: int = 1,
        *,
        language: Language | None = None,
        greedy: bool = False,
        spell: bool = False,
        threshold: float | None = None,
    ) -> Self:
        """Open a model folder, or a starter such as "starter:video".

        `language` takes the place of the model's own grammar. `greedy` decodes without any, and `spell` then corrects
        each word to the nearest one that the language has. With `threshold`, speech is answered if its confidence
        reaches that, in place of the model's own rule.
        """
        return cls(locate(model), threads, DecodingOptions(language, greedy, spell), threshold)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def name(self) -> str:
        return f"starter:{self.sensor.name}" if self.folder == starter_of(self.sensor) else self.folder.name

    def under(self, language: Language) -> Self:
        """Return a recogniser that shares this one's network, and decodes under another language."""
        other = copy(self)
        other._options = DecodingOptions(language)
        other.decoder = load_decoder(self.folder, self.info, self.sensor, self.network, other._options)
        return other

    @property
    def commands(self) -> list[str]:
        """All that can be answered, if that is a short list, with a space between any two words."""
        return list(dict.fromkeys(" ".join(words_of(normalize(phrase))) for phrase in self.decoder.phrases))

    def transcribe(
        self,
        recording: Readable,
        *,
        always_answer: bool = False,
        hints: Hints | None = None,
        audio: Voice | Path | str | None = None,
    ) -> Transcript:
        """Read one person, from memory or from a path. Raises NoSignalError without a face, or without the probe.

        `audio` is for a model that was trained with it, and starts and ends with the recording.
        """
        transcripts = self.transcribe_beams(recording, always_answer=always_answer, hints=hints, audio=audio)
        if len(transcripts) > 1:
            raise MouthedError(f"the recording holds {len(transcripts)} beams. Call transcribe_beams.")
        return transcripts[0]

    def transcribe_beams(
        self,
        recording: Readable,
        *,
        always_answer: bool = False,
        hints: Hints | None = None,
        audio: Voice | Path | str | None = None,
    ) -> list[Transcript]:
        """Read everyone in a recording: a transcript for each beam of a sonar's, or just one."""
        with self._opened(recording, hints, audio) as opened:
            settings, beams = self.info.front_end, self.sensor.beams(opened, self.info.front_end)
            own = {beam: opened.on_beam(beam) if len(beams) > 1 else opened for beam in beams}  # type: ignore[attr-defined]
            whole = {beam: partial(self.sensor.features, each, settings) for beam, each in own.items()}
            return self.read(partial(self.sensor.utterances, opened, settings), whole, opened.seconds, always_answer)

    def read(
        self,
        utterances: Callable[[], Iterable[Utterance]],
        whole: Mapping[int | None, Callable[[], Features]],
        seconds: float,
        always_answer: bool,
    ) -> list[Transcript]:
        """Return a transcript for each beam, as a stream would read a recording of this length.

        Each beam's features as a `whole` serve for a command head, which cannot refuse a piece; and where an answer is
        demanded of a short recording that gives none, or one from only a part of its movement.
        """
        short = seconds <= self.sensor.longest_utterance_s
        # Pauses are found without noise, and each piece would spend its own epsilon.
        if self.decoder.randomized and not short:
            raise MouthedError("is too long for a model with noise, which reads one utterance. Cut it shorter.")
        if short and (self.decoder.randomized or self.info.inference.head):
            return [replace(self.decode(get(), always_answer=always_answer), beam=beam) for beam, get in whole.items()]
        reader = UtteranceReader(partial(self.decode, always_answer=always_answer and not short))
        parts: dict[int | None, list[Transcript]] = {beam: [] for beam in whole}
        for found in utterances():
            parts[found.beam].append(reader.read(found))
        for beam, said in parts.items():
            answers = [part for part in said if part.words]
            if short and always_answer and (not answers or len(answers) == 1 < len(said)):
                uncut = self.decode(whole[beam](), always_answer=True)
                parts[beam] = [max([*answers, uncut], key=lambda each: each.confidence)]
        return [Transcript.joined(said, beam) for beam, said in parts.items()]

    def features(self, recording: Readable, hints: Hints | None = None) -> np.ndarray:
        """Return what the front end makes of a recording: [T, ...]."""
        with self._opened(recording, hints) as opened:
            return self._known(self.sensor.features(opened, self.info.front_end)).frames

    def embeddings(self, recording: Readable, hints: Hints | None = None) -> np.ndarray:
        """Return the network's last hidden layer: [T, width]."""
        return self.network.run(self.features(recording, hints), "embeddings")

    def log_probs(self, recording: Readable, hints: Hints | None = None) -> np.ndarray:
        """Return two distributions side by side: [upsample * T, letters + word parts]."""
        return self.network.run(self.features(recording, hints), "log_probs")

    def stream(self, *, partials: bool = True, refusals: bool = False, wake: str | None = None) -> Stream:
        """Start reading live. Each stream belongs to one thread at a time.

        With `refusals`, movement that gives no words has a final result too. With `wake`, only what soon follows that
        phrase is answered.
        """
        if self.decoder.randomized:
            cause = "this model's answers are randomised, and a stream would give away when and how long people speak"
            raise MouthedError(f"{cause}. Transcribe whole recordings.")
        decode = (self if wake is None else self._hearing(wake)).decode
        return Stream(self.sensor, self.info.front_end, decode, partials, refusals, wake)

    def _hearing(self, wake: str) -> Self:
        """Return a recogniser that can also answer with the wake phrase."""
        if not (phrase := " ".join(words_of(normalize(wake)))):
            raise MouthedError("the wake phrase has no words. Give one that is easy to tell from the others.")
        if phrase in self.commands or self._options.greedy or self._options.spell:
            return self
        if self.info.inference.taught or self.info.inference.head:
            raise MouthedError(f"the wake phrase '{wake}' is not one of the model's phrases. Teach it, and list it.")
        language = self._options.language or self.info.inference.language
        return self.under(replace(language, earlier=Language("grammar", phrase, language.earlier)))

    def expecting(self, hints: Hints | None) -> Hints:
        """Return hints under which only this model's sensor is read."""
        if hints and hints.sensor and (named := sensor_named(hints.sensor).name) != self.sensor.name:
            raise MouthedError(f"the model reads {self.sensor.name}, and not {named}. Leave out --sensor.")
        return replace(hints or Hints(), sensor=self.sensor)

    def decode(self, features: Features, *, always_answer: bool = False) -> Transcript:
        """Read what the front end made of a recording."""
        # Whether the lips moved is judged without noise, so a model with noise may not act on it.
        if not (self._known(features).moving or always_answer or self.network.noisy):
            return Transcript()
        said = self.decoder.decode(features, always_answer)
        if self.threshold is None or always_answer:
            return said
        if said.words:
            return said if said.confidence >= self.threshold else said.refused()
        sure = said.alternatives and said.alternatives[0].confidence >= self.threshold
        return self.decoder.decode(features, True) if sure else said

    def _known(self, features: Features) -> Features:
        if (kinds := self.info.inference.kinds) and features.kind and features.kind not in kinds:
            cause = f"holds {features.kind}, and the model has only learned from {' and '.join(kinds)}"
            raise MouthedError(f"{cause}. Train or teach it on this kind.")
        return features

    @contextmanager
    def _opened(
        self, recording: Readable, hints: Hints | None, audio: Voice | Path | str | None = None
    ) -> Iterator[Recording]:
        """Errors that are raised inside name the file, if there is one."""
        hints, voice = self.expecting(hints), Path(audio) if isinstance(audio, str) else audio
        if not isinstance(recording, str | PathLike):
            sensor_of(recording, hints)
            yield self.sensor.with_audio(recording, voice or hints.audio)
            return
        with about(path := Path(recording)):
            if voice is None:
                yield Source(path, hints).recording(Row(path))
            else:
                lips = Source(path, replace(hints, sensor=self.sensor.name)).recording(Row(path))
                yield self.sensor.with_audio(lips, voice)
