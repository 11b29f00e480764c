"""Live sources: reading them, and recording takes from them."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from mouthed.api import outputs
from mouthed.api.arguments import AnyPath, as_hints, as_recognizer, optional_path
from mouthed.core.errors import MouthedError, about
from mouthed.core.files import read_text
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.live import REST_AFTER_TAKE_S, Cut, LiveSource, TakeCutter
from mouthed.data.prompts import typed_phrases
from mouthed.data.takes import TakeFolder
from mouthed.sensors.base import Hints, LipSensor, LiveOptions, Recording, Signal
from mouthed.sensors.registry import ModelName
from mouthed.text.language import MAX_PROMPT_BYTES
from mouthed.text.normalize import phrase_key

if TYPE_CHECKING:
    from mouthed.recognition.recognizer import Recognizer
    from mouthed.recognition.stream import Stream
    from mouthed.text.transcript import Transcript

_PATIENCE_CHUNKS = 40


@dataclass
class Listening:
    """Iterate over it for the transcripts. The device is open only while that lasts."""

    _recognizer: Recognizer
    _stream: Stream
    _source: LiveSource
    _outputs: Callable[[ExitStack], list[outputs.Output]]
    _progress: ProgressCallback
    beams: int = 1  # how many people the source follows, once it has begun

    def __iter__(self) -> Generator[Transcript]:
        with ExitStack() as stack:
            chosen = self._outputs(stack)
            for said in self._transcripts(stack.enter_context(closing(self._source.chunks()))):
                for output in chosen if said.final and said.text else ():
                    output(said.text)
                yield said

    def _transcripts(self, chunks: Iterable[Recording]) -> Iterator[Transcript]:
        watch, usable = _watcher(self._progress), False
        for chunk in chunks:
            self.beams = len(self._recognizer.sensor.beams(chunk, self._recognizer.info.front_end))
            yield from self._stream.push(chunk)
            watch(self._stream.signal)
            usable |= self._stream.signal.problem is None
        yield from self._stream.flush()
        if not usable:
            raise MouthedError(f"{self._source.name}: {self._stream.signal.problem}")


def listen(
    model: ModelName,
    source: AnyPath,
    *,
    partials: bool = False,
    wake: str | None = None,
    speak: bool = False,
    type_text: bool = False,
    actions: AnyPath | None = None,
    hints: Hints | None = None,
    level_db: float = -20,
    paced: bool = True,
    progress: ProgressCallback = NO_PROGRESS,
) -> Listening:
    """Read a device such as "camera", or a recording, an utterance at a time.

    Each phrase can be spoken aloud, typed into the focused window, or looked up in `actions`, a TOML file that maps
    phrases to commands. For a threshold or a grammar, give a `Recognizer` that was loaded with it.
    """
    recognizer = as_recognizer(model)
    options = LiveOptions(recognizer.expecting(hints), recognizer.info.front_end, level_db, paced)
    chosen = LiveSource(fspath(source), options)
    if (given := chosen.sensor.name) != recognizer.sensor.name:
        raise MouthedError(f"{chosen.name} gives {given}, and the model reads {recognizer.sensor.name}. Change one.")

    def opened(stack: ExitStack) -> list[outputs.Output]:
        return [
            *([stack.enter_context(outputs.speaking(progress.notice))] if speak else []),
            *([outputs.typing()] if type_text else []),
            *([outputs.running(Path(actions), recognizer.decoder.phrases, progress.notice)] if actions else []),
        ]

    return Listening(recognizer, recognizer.stream(partials=partials, wake=wake), chosen, opened, progress)


@dataclass(frozen=True)
class Recorded:
    manifest: Path
    saved: int
    wanted: int  # the takes that the folder lacked


def record(
    source: AnyPath,
    prompts: AnyPath | Iterable[str],
    *,
    speaker: str,
    out: AnyPath,
    takes: int = 5,
    hints: Hints | None = None,
    level_db: float = -20,
    paced: bool = True,
    progress: ProgressCallback = NO_PROGRESS,
) -> Recorded:
    """Prompt each phrase through `progress.notice`, until `out` has `takes` of it. Ctrl-C stops, and loses nothing.

    `prompts` is a list of phrases, or a file with one on each line.
    """
    folder, speaker, hints = TakeFolder(Path(out)), speaker.strip(), as_hints(hints)
    have = Counter(phrase_key(row.columns["text"]) for row in folder.rows() if row.speaker == speaker)
    phrases = _prompts(prompts)
    wanted = [phrase for turn in range(takes) for phrase in phrases if have[phrase_key(phrase)] <= turn]
    earlier = folder.folder / "probe.json"
    hints = replace(hints, probe=optional_path(hints.probe) or (earlier if earlier.exists() else None))
    chosen, saved = LiveSource(fspath(source), LiveOptions(hints, level_db=level_db, paced=paced)), 0
    with closing(chosen.chunks()) as chunks, suppress(KeyboardInterrupt):
        heard = _takes(chunks, chosen.sensor, _watcher(progress))
        for number, phrase in enumerate(wanted, 1):
            progress.notice(f"[{number}/{len(wanted)}] Mouth, then keep still: {phrase}")
            if (take := next(heard, None)) is None:
                break
            folder.add(chosen.sensor, take, phrase, speaker)
            saved += 1
    if wanted and not saved:
        raise MouthedError(f"{chosen.name}: no utterance was found in it, so nothing was saved. Try `mouthed listen`.")
    return Recorded(folder.manifest, saved, len(wanted))


def _prompts(prompts: AnyPath | Iterable[str]) -> list[str]:
    if isinstance(prompts, str | PathLike):
        with about(prompts):
            return _prompts(read_text(Path(prompts), MAX_PROMPT_BYTES).splitlines())
    if not (phrases := typed_phrases(filter(phrase_key, prompts))):
        raise MouthedError("there is no phrase to prompt. Write one on each line.")
    return phrases


def _takes(chunks: Iterable[Recording], sensor: LipSensor, watch: Callable[[Signal], None]) -> Iterator[Recording]:
    """A phrase with a pause in it is one take, or its second half would be saved as the next phrase."""
    cutter, waiting = TakeCutter(sensor, {}), dict[int | None, Cut]()
    for chunk in chain(chunks, [None]):
        for found, cut in cutter.push(chunk) if chunk else cutter.flush():
            if (earlier := waiting.get(found.beam)) and found.start_s > earlier.end_s:
                yield waiting.pop(found.beam).recording
            if cut:
                waiting[found.beam] = waiting[found.beam].then(cut, sensor) if found.beam in waiting else cut
        watch(cutter.listener.signal)
        for beam, cut in list(waiting.items()):
            if not chunk or (beam not in cutter.busy and cutter.seconds > cut.end_s + REST_AFTER_TAKE_S):
                yield waiting.pop(beam).recording


def _watcher(progress: ProgressCallback) -> Callable[[Signal], None]:
    """Return a function that says when a problem has lasted a while, and when it has ended."""
    lasted, told = 0, False

    def watch(signal: Signal) -> None:
        nonlocal lasted, told
        lasted = lasted + 1 if signal.problem else 0
        if told != (told := lasted >= _PATIENCE_CHUNKS):
            progress.notice(signal.problem or "the signal is good.")

    return watch
