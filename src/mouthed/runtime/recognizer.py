"""From a recording to text."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.model import locate, read_info
from mouthed.core.sensor import Features, Hints, Recording
from mouthed.corpus.batch import Source
from mouthed.corpus.manifest import Row
from mouthed.corpus.sensors import lip_sensor
from mouthed.runtime.head import CommandHead
from mouthed.runtime.network import Network
from mouthed.text.alphabet import Alphabet
from mouthed.text.decoder import Decoder
from mouthed.text.language import Language
from mouthed.text.transcript import Transcript
from mouthed.text.windows import WindowDecoder


class Recognizer:
    """A trained model. One may be shared between threads."""

    def __init__(self, folder: Path, threads: int, language: Language | None, greedy: bool, spell: bool) -> None:
        self.info = read_info(folder)
        with about(folder), parsing("model"):
            self.sensor = lip_sensor(self.info.sensor)
            if self.info.front_end_version != self.sensor.version:
                raise MouthedError(f"needs version {self.info.front_end_version} of the front end. Upgrade mouthed.")
            settings = self.info.inference
            alphabet = Alphabet(settings["characters"], tuple(settings["words"]))
            self._head = CommandHead(**settings["head"]) if "head" in settings else None
            if self._head and (language or greedy or spell):
                raise MouthedError("answers only through its command head. Leave out the options for decoding.")
            language, frame_s = language or Language(**settings["language"]), settings["frame_s"]
        self.network = Network(folder / "recognizer.onnx", threads)
        vocabulary, windows = language.automaton.words if spell else (), settings.get("windows")
        self._decoder: Decoder | WindowDecoder
        if windows and (greedy or spell):
            self._decoder = WindowDecoder(alphabet, frame_s, "", windows["hop_s"], windows["word_s"])
        elif windows and language.kind == "ngram" and language.text == settings["language"]["text"]:
            self._decoder = WindowDecoder(alphabet, frame_s, language.text, **windows)
        else:
            self._decoder = Decoder(alphabet, frame_s, None if greedy or spell else language, vocabulary)

    @classmethod
    def load(
        cls,
        model: Path | str,
        threads: int = 1,
        *,
        language: Language | None = None,
        greedy: bool = False,
        spell: bool = False,
    ) -> Self:
        """Open a model folder, or "starter:depth" or "starter:sonar".

        `language` takes the place of the model's own grammar. `greedy` decodes without any, and `spell` then corrects
        each word to the nearest one that the language has.
        """
        return cls(locate(model), threads, language, greedy, spell)

    def transcribe(
        self, recording: Recording | Path | str, *, always_answer: bool = False, hints: Hints | None = None
    ) -> Transcript:
        """Read one person, from memory or from a path. Raises NoSignalError without a face, or without the probe."""
        transcripts = self.transcribe_beams(recording, always_answer=always_answer, hints=hints)
        if len(transcripts) > 1:
            raise MouthedError(f"the recording holds {len(transcripts)} beams. Call transcribe_beams.")
        return transcripts[0]

    def transcribe_beams(
        self, recording: Recording | Path | str, *, always_answer: bool = False, hints: Hints | None = None
    ) -> list[Transcript]:
        """Read everyone in a recording: a transcript for each beam of a sonar's, or just one."""
        if isinstance(recording, Path | str):
            with about(path := Path(recording)):
                opened = Source(path, self.expecting(hints)).recording(Row(path))
                return self.transcribe_beams(opened, always_answer=always_answer)
        if recording.sensor != self.sensor.name:
            raise MouthedError(f"this is a {recording.sensor} recording. Give the model one from {self.sensor.name}.")
        said: dict[int | None, list[Transcript]] = {b: [] for b in self.sensor.beams(recording, self.info.front_end)}
        for found in self.sensor.utterances(recording, self.info.front_end):
            said[found.beam].append(self.decode(found.features, always_answer=always_answer).shifted(found.start_s))
        return [Transcript.joined(parts, beam) for beam, parts in said.items()]

    def expecting(self, hints: Hints | None) -> Hints:
        """Return hints under which only this model's sensor is read."""
        if hints and hints.sensor not in (None, self.sensor.name):
            raise MouthedError(f"the model reads {self.sensor.name}, and not {hints.sensor}. Leave out --sensor.")
        return replace(hints or Hints(), sensor=self.sensor.name)

    def decode(self, features: Features, *, always_answer: bool = False) -> Transcript:
        """Read what the front end made of a recording."""
        # Whether the lips moved is judged without noise, so a model with noise may not act on it.
        if not (features.moving or always_answer or self.network.noisy):
            return Transcript()
        if self._head:
            seconds = round(len(features.frames) / self.sensor.rate_hz(self.info.front_end), 3)
            return self._head.answer(self.network.run(features.frames, "embeddings"), seconds)
        return self._decoder.decode(self.network.run(features.frames, "log_probs"), always_answer)
