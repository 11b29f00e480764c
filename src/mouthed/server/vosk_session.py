"""What a Vosk client's config means, and the replies that it gets. A session lives in one of the server's workers."""

import io
import json
import math
import wave
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mouthed.core.errors import MouthedError, parsing
from mouthed.recognition.recognizer import Recognizer
from mouthed.sensors.base import Hints, LipSensor, WireFormat
from mouthed.sensors.registry import lip_sensors
from mouthed.text.language import Kind, Language
from mouthed.text.ngrams import estimate_arpa
from mouthed.text.normalize import normalize, words_of
from mouthed.text.transcript import Transcript

type Config = Mapping[str, Any]

_UNKNOWN = "[unk]"
_LANGUAGE_KEYS: tuple[Kind, ...] = ("grammar", "commands")
_REMEDY = "See docs/vosk.md."
_TURN_S, _TURN_BYTES = 0.25, 2**20


def wire_format(config: Config, hints: Hints) -> tuple[LipSensor, WireFormat]:
    """Return the sensor that a config is for, and how to read the client's bytes."""
    with parsing("config", _REMEDY):
        sensors = sorted(lip_sensors(), key=lambda sensor: sensor.streams_by_default)
        return next((sensor, found) for sensor in sensors if (found := sensor.wire_format(config, hints)))


def without_wav_header(data: bytes) -> tuple[bytes, Config]:
    """Most of Vosk's sample clients send a whole file. Return its first samples, and what its header says."""
    if (data[:4], data[8:12]) != (b"RIFF", b"WAVE"):
        return data, {}
    remedy = "Send mono, 16-bit samples, or POST the file to /transcribe."
    with parsing("WAV header", remedy), wave.open(file := io.BytesIO(data)) as header:
        if (channels := header.getnchannels(), bits := 8 * header.getsampwidth()) != (1, 16):
            raise MouthedError(f"the WAV has {channels} channel(s) of {bits} bits. {remedy}")
        return file.read(), {"sample_rate": header.getframerate()}


class ServedModel(NamedTuple):
    """What a worker needs to load the model that the server has."""

    folder: Path
    threshold: float | None = None
    edition: int = 0  # teaching replaces a model in its folder


@lru_cache(8)
def _loaded(model: ServedModel) -> Recognizer:
    return Recognizer.load(model.folder, threshold=model.threshold)


class Session:
    """One client's stream. A message may end anywhere, also within a sample or a depth frame."""

    def __init__(self, model: ServedModel, config: Config, hints: Hints) -> None:
        self._sensor, self._format = wire_format(config, hints)
        self._notes: dict[str, Any] = {}  # for the next reply
        self._allowed: set[str] | None = None  # the only words that may be answered
        with parsing("config", _REMEDY):
            self._timed, self._alternatives = bool(config.get("words", True)), int(config.get("max_alternatives", 0))
            recognizer = self._constrained(_loaded(model), config)
            frame = self._format.chunk(bytes(self._format.frame_bytes))
            recognizer.stream().push(frame)  # so that a config that cannot work is refused now
        frames = min(math.ceil(_TURN_S / frame.seconds), _TURN_BYTES // self._format.frame_bytes)
        self._turn_bytes, self._stream = max(frames, 1) * self._format.frame_bytes, recognizer.stream()
        self._waiting, self._finals, self._partials = bytearray(), list[Transcript](), dict[int | None, Transcript]()

    def turn_bytes(self) -> int:
        """How much to give at once, so that the other streams soon get their turn."""
        return self._turn_bytes

    def take(self, data: bytes, partials: bool = False) -> None:
        """Read a part of a message that gets no reply of its own, and so needs no partial results."""
        self._waiting += data
        if whole := len(self._waiting) - len(self._waiting) % self._format.frame_bytes:
            frames, self._waiting = bytes(self._waiting[:whole]), self._waiting[whole:]
            self._stream.partials = partials
            self._keep(self._stream.push(self._format.chunk(frames)))

    def feed(self, data: bytes, partials: bool = True) -> str:
        """Read a message, or its last part, and return the reply. Partial results are most of the work."""
        self.take(data, partials)
        return self._reply(final=bool(self._finals))

    def finish(self) -> str:
        """End the utterance. More may follow."""
        self._keep(self._stream.flush())
        self._partials.clear()
        return self._reply(final=True)

    def _constrained(self, recognizer: Recognizer, config: Config) -> Recognizer:
        if "model" in config:
            raise MouthedError("a client cannot name a model. Start the server with it: mouthed serve MODEL.")
        given = [key for key in ("phrase_list", *_LANGUAGE_KEYS) if config.get(key)]
        if len(given) > 1:
            raise MouthedError(f"the config has {' and '.join(given)}. Keep one.")
        for kind in _LANGUAGE_KEYS:
            if lines := config.get(kind):
                return recognizer.under(Language(kind, lines if isinstance(lines, str) else "\n".join(lines)))
        return self._under_phrases(recognizer, config["phrase_list"]) if given else recognizer

    def _under_phrases(self, recognizer: Recognizer, phrases: Sequence[str]) -> Recognizer:
        """As in Vosk, the words may come in any order, the listed order is likelier, and unknown words are left out."""
        if not isinstance(phrases, list):
            raise MouthedError('phrase_list is not a list. Give one such as ["yes", "no"].')
        sentences = [words_of(normalize(phrase.replace(_UNKNOWN, " "))) for phrase in phrases]
        words = {word for sentence in sentences for word in sentence}
        if recognizer.decoder.spelled:
            letters = set(recognizer.info.inference.alphabet.characters)
            known = {word for word in words if letters.issuperset(word)}
        else:
            known = words.intersection(" ".join(recognizer.commands).split())
        if not known:
            raise MouthedError("phrase_list has no word that the model can read. Spell them out, or teach them.")
        self._notes = {"ignored_words": sorted(words - known)} if words - known else {}
        if not recognizer.decoder.spelled:
            self._allowed = known
            return recognizer
        kept = (" ".join(word for word in sentence if word in known) for sentence in sentences)
        return recognizer.under(Language("ngram", estimate_arpa(kept, order=2)))

    def _keep(self, results: list[Transcript]) -> None:
        for result in results:
            allowed = self._allowed is None or self._allowed.issuperset(words_of(normalize(result.text)))
            said = result if allowed else Transcript(beam=result.beam)
            self._partials[said.beam] = Transcript() if result.final else said
            self._finals += [said] * result.final

    def _reply(self, final: bool) -> str:
        """Vosk knows one speaker, so the text joins the beams. `beams` keeps them apart."""
        spoken = [said for said in (self._finals if final else self._partials.values()) if said.words]
        reply: dict[str, Any] = self._result(spoken) if final else {"partial": " ".join(said.text for said in spoken)}
        if spoken and self._sensor.has_beams:
            reply["beams"] = [{"beam": said.beam, "text": said.text} for said in spoken]
        if problem := self._stream.signal.problem:
            reply["problem"] = problem
        reply, self._finals, self._notes = reply | self._notes, [], {}
        return as_vosk_writes(reply)

    def _result(self, spoken: list[Transcript]) -> dict[str, Any]:
        whole = Transcript.joined(spoken, None)
        timed = [{"word": w.word, "start": w.start, "end": w.end, "conf": w.confidence} for w in whole.words]
        text = " ".join(said.text for said in spoken)
        best: dict[str, Any] = ({"result": timed} if timed and self._timed else {}) | {"text": text}
        if self._alternatives <= 0:
            return best
        best["confidence"] = whole.confidence if spoken else 1.0  # as Vosk says for silence
        return {"alternatives": [best, *map(asdict, whole.alternatives)][: self._alternatives]}


def as_vosk_writes(reply: Mapping[str, Any]) -> str:
    """Many clients search the text of a reply for `"partial" : ""`, spaces and all."""
    return json.dumps(reply, ensure_ascii=False, separators=(", ", " : "))
