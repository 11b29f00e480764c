"""From a recording to text."""

from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.model import locate, read_info
from mouthed.core.onnx import open_graph
from mouthed.core.sensor import Features, Hints, Recording
from mouthed.corpus.sensors import sensor_for, sensor_named
from mouthed.text.alphabet import Alphabet
from mouthed.text.decoder import Decoder
from mouthed.text.language import Language
from mouthed.text.transcript import Transcript

# A long recording goes through the network in overlapping windows, so that attention's cost stays linear.
_WINDOW_FRAMES, _CONTEXT_FRAMES = 600, 50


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
            language, frame_s = language or Language(**settings["language"]), settings["frame_s"]
        self._graph = open_graph(folder / "recognizer.onnx", threads)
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
                return self.transcribe(sensor_for(path).read(path, hints or Hints()), always_answer=always_answer)
        return self.decode(self.sensor.features(recording, self.info.front_end), always_answer=always_answer)

    def decode(self, features: Features, *, always_answer: bool = False) -> Transcript:
        """Read what the front end made of a recording."""
        if not (features.moving or always_answer):
            return Transcript()
        return self._decoder.decode(self._log_probs(features.frames), always_answer)

    def _log_probs(self, frames: np.ndarray) -> np.ndarray:
        pieces = []
        for start in range(0, len(frames), _WINDOW_FRAMES):
            before = min(start, _CONTEXT_FRAMES)
            window = frames[start - before : start + _WINDOW_FRAMES + _CONTEXT_FRAMES]
            [[log_probs]] = self._graph.run(["log_probs"], {"features": window[None]})
            rate = len(log_probs) // len(window)
            pieces.append(log_probs[rate * before : rate * (before + _WINDOW_FRAMES)])
        return np.concatenate(pieces)
