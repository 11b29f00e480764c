"""From a recording to text."""

from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.model import locate, read_info
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.recognition.decoders.command_head import CommandHead
from mouthed.recognition.decoders.few_shot import FewShotClassifier, Views, views_of
from mouthed.recognition.network import Network
from mouthed.recognition.stream import Stream
from mouthed.sensors.audio.features import Voice, heard, hears
from mouthed.sensors.base import Features, Hints, Recording
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.registry import lip_sensor
from mouthed.text.alphabet import Alphabet
from mouthed.text.automaton import phrases_of
from mouthed.text.ctc import Decoder, in_units
from mouthed.text.language import Language
from mouthed.text.normalize import words_of
from mouthed.text.transcript import Transcript
from mouthed.text.window_decoder import WindowDecoder


class Recognizer:
    """A trained model. One may be shared between threads."""

    def __init__(self, folder: Path, threads: int, language: Language | None, greedy: bool, spell: bool) -> None:
        self.folder, self.info = folder, read_info(folder)
        with about(folder), parsing("model"):
            self.sensor = lip_sensor(self.info.sensor)
            if self.info.front_end_version != self.sensor.version:
                raise MouthedError(f"needs version {self.info.front_end_version} of the front end. Upgrade mouthed.")
            settings = self.info.inference
            self._head = CommandHead(**settings["head"]) if "head" in settings else None
            self.phrasebook = FewShotClassifier.load(folder, settings["taught"]) if "taught" in settings else None
        self.network = Network(folder / "recognizer.onnx", threads)
        self._decoder = self._make_decoder(language, greedy, spell)

    def _make_decoder(self, language: Language | None, greedy: bool, spell: bool) -> Decoder | WindowDecoder:
        settings = self.info.inference
        with about(self.folder), parsing("model"):
            if (self._head or self.phrasebook) and (language or greedy or spell):
                how = "through its command head" if self._head else "with the phrases that it was taught"
                raise MouthedError(f"answers only {how}. Leave out the options for decoding.")
            alphabet, own = Alphabet.of(settings), Language(**settings["language"])
            language, frame_s, windows = language or own, settings["frame_s"], settings.get("windows")
        self._language = None if greedy or spell else language
        if windows and (greedy or spell):
            return WindowDecoder(alphabet, frame_s, "", windows["hop_s"], windows["word_s"])
        if windows and language == own and own.kind == "ngram":
            return WindowDecoder(alphabet, frame_s, own.text, **windows)
        return Decoder(alphabet, frame_s, self._language, in_units(language, alphabet).words if spell else ())

    @property
    def commands(self) -> list[str]:
        """All that can be answered, if that is a short list, with a space between any two words."""
        if self.phrasebook or self._head:
            phrases = self.phrasebook.names if self.phrasebook else self.info.inference["head"]["commands"]
        else:
            listed = self._language and self._language.kind in ("grammar", "commands")
            phrases = phrases_of(self._language.automaton) if self._language and listed else []
        return list(dict.fromkeys(" ".join(words_of(phrase)) for phrase in phrases))

    def under(self, language: Language) -> Self:
        """Return a recogniser that shares this one's network, and decodes under another language."""
        other = copy(self)
        other._decoder = other._make_decoder(language, greedy=False, spell=False)
        return other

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
        self,
        recording: Recording | Path | str,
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
        recording: Recording | Path | str,
        *,
        always_answer: bool = False,
        hints: Hints | None = None,
        audio: Voice | Path | str | None = None,
    ) -> list[Transcript]:
        """Read everyone in a recording: a transcript for each beam of a sonar's, or just one."""
        if isinstance(recording, Path | str):
            with about(path := Path(recording)):
                opened = Source(path, self.expecting(hints)).recording(Row(path))
                return self.transcribe_beams(opened, always_answer=always_answer, audio=audio)
        if recording.sensor != self.sensor.name:
            raise MouthedError(f"this is a {recording.sensor} recording. Give the model one from {self.sensor.name}.")
        if self.network.noisy and recording.sensor == "sonar" and recording.seconds > MAX_UTTERANCE_S:
            raise MouthedError("is too long for a model with noise, which reads one utterance. Cut it shorter.")
        if hears(self.info.front_end):
            if audio is None:
                raise MouthedError("comes without the audio that this model needs. Give it as --audio, or in a column.")
            voice = audio if isinstance(audio, Voice) else Voice.read(Path(audio))
            features = heard(voice, self.info.front_end, partial(self.sensor.features, recording))
            return [self.decode(features, always_answer=always_answer)]
        said: dict[int | None, list[Transcript]] = {b: [] for b in self.sensor.beams(recording, self.info.front_end)}
        for found in self.sensor.utterances(recording, self.info.front_end):
            said[found.beam].append(self.decode(found.features, always_answer=always_answer).shifted(found.start_s))
        return [Transcript.joined(parts, beam) for beam, parts in said.items()]

    def stream(self, *, partials: bool = True) -> Stream:
        """Start reading live. Each stream belongs to one thread at a time."""
        self._refuse_audio("stream")
        if self.network.noisy or (self._head and self._head.answer_epsilon):
            cause = "this model's answers are randomised, and a stream would give away when and how long people speak"
            raise MouthedError(f"{cause}. Transcribe whole recordings.")
        return Stream(
            self.sensor, self.info.front_end, self.decode, partials, spelled=not (self.phrasebook or self._head)
        )

    def views(self, features: Features) -> Views:
        """Return an utterance as `teach` compares it."""
        self._refuse_audio("be taught")
        embeddings = self.network.run(features.frames, "embeddings")
        return views_of([self.sensor.sketch(features.frames), embeddings], features.span)

    def _refuse_audio(self, action: str) -> None:
        if hears(self.info.front_end):
            raise MouthedError(f"a model that needs audio cannot {action}. Take one that reads lips alone.")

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
        if self.phrasebook:
            span = np.clip(features.span, 0, len(features.frames))
            start_s, end_s = (span / self.sensor.rate_hz(self.info.front_end)).round(3).tolist()
            return self.phrasebook.answer(self.views(features), start_s, end_s, always_answer)
        if self._head:
            seconds = round(len(features.frames) / self.sensor.rate_hz(self.info.front_end), 3)
            return self._head.answer(self.network.run(features.frames, "embeddings"), seconds)
        return self._decoder.decode(self.network.run(features.frames, "log_probs"), always_answer)
