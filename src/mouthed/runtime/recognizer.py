"""From a recording to text."""

from pathlib import Path
from typing import Self

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.model import locate, read_info
from mouthed.core.sensor import Features, Hints, Recording
from mouthed.corpus.sensors import sensor_for, sensor_named
from mouthed.runtime.head import CommandHead
from mouthed.runtime.network import Network
from mouthed.text.alphabet import Alphabet
from mouthed.text.decoder import Decoder
from mouthed.text.language import Language
from mouthed.text.transcript import Transcript


class Recognizer:
    """A trained model. One may be shared between threads."""

    def __init__(self, folder: Path, threads: int, language: Language | None, greedy: bool, spell: bool) -> None:
        self.info = read_info(folder)
        with about(folder), parsing("model"):
            self.sensor = sensor_named(self.info.sensor)
            if self.info.front_end_version != self.sensor.version:
                raise MouthedError(f"needs version {self.info.front_end_version} of the front end. Upgrade mouthed.")
            settings = self.info.inference
            alphabet = Alphabet(settings["characters"], tuple(settings["words"]))
            self._head = CommandHead(**settings["head"]) if "head" in settings else None
            if self._head and (language or greedy or spell):
                raise MouthedError("answers only through its command head. Leave out the options for decoding.")
            language, frame_s = language or Language(**settings["language"]), settings["frame_s"]
        self.network = Network(folder / "recognizer.onnx", threads)
        vocabulary = language.automaton.words if spell else ()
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
        """Open a model folder, or "starter:depth".

        `language` takes the place of the model's own grammar. `greedy` decodes without any, and `spell` then corrects
        each word to the nearest one that the language has.
        """
        return cls(locate(model), threads, language, greedy, spell)

    def transcribe(
        self, recording: Recording | Path | str, *, always_answer: bool = False, hints: Hints | None = None
    ) -> Transcript:
        """Read a recording, from memory or from a path. Raises NoSignalError when there is no face in it."""
        if isinstance(recording, Path | str):
            with about(path := Path(recording)):
                return self.transcribe(
                    sensor_for(path, hints or Hints()).read(path, hints or Hints()), always_answer=always_answer
                )
        return self.decode(self.sensor.features(recording, self.info.front_end), always_answer=always_answer)

    def decode(self, features: Features, *, always_answer: bool = False) -> Transcript:
        """Read what the front end made of a recording."""
        # Whether the lips moved is judged without noise, so a model with noise may not act on it.
        if not (features.moving or always_answer or self.network.noisy):
            return Transcript()
        if self._head:
            seconds = round(len(features.frames) / self.sensor.rate_hz, 3)
            return self._head.answer(self.network.run(features.frames, "embeddings"), seconds)
        return self._decoder.decode(self.network.run(features.frames, "log_probs"), always_answer)
