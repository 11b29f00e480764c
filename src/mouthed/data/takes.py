"""A folder of takes with its manifest. A take is on the disk before the manifest names it, so a kill loses none.

Cutting a live source into takes, each one utterance.
"""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from mouthed.core.audio import write_wav
from mouthed.core.errors import MouthedError, about
from mouthed.data.manifest import MAX_TEXT_CHARACTERS, Row, read_manifest, write_manifest
from mouthed.sensors.base import LipSensor, Signal, Utterance
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.probe import Probe, read_probe, write_probe
from mouthed.text.normalize import normalize

_SKIRT_HZ = 400.0
_SPEECH_BELOW_HZ = 17_000.0
_SLACK_S = 1.5  # more than the lead-in that an utterance may still claim


class TakeFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, folder / "manifest.csv"

    def rows(self) -> list[Row]:
        return read_manifest(self.manifest) if self.manifest.exists() else []

    def check_probe(self, probe: Probe) -> None:
        if probe.low_hz - _SKIRT_HZ < _SPEECH_BELOW_HZ:
            raise MouthedError("a take of this probe would keep audible sound. Use one above 18 kHz.")
        if (path := self.folder / "probe.json").exists() and read_probe(path) != probe:
            raise MouthedError(f"{self.folder}: holds takes of another probe. Give --probe {path}, or a new folder.")

    def add(self, clip: DepthClip | SonarClip, text: str, speaker: str, replacing: str | None = None) -> str:
        """Return the new take's name, once it is safe. The one that it replaces goes only then."""
        if not normalize(text) or max(len(text), len(speaker)) > MAX_TEXT_CHARACTERS or "\0" in text + speaker:
            raise MouthedError(f"a take needs words, in at most {MAX_TEXT_CHARACTERS} characters. Type the phrase.")
        name = f"take-{secrets.token_hex(6)}.{'wav' if isinstance(clip, SonarClip) else 'npz'}"
        with self._changing(replacing) as rows:
            if isinstance(clip, DepthClip):
                write_npz(self.folder / name, clip, durable=True)
            elif clip.probe:
                self.check_probe(clip.probe)
                write_probe(self.folder / "probe.json", clip.probe)
                samples = _inaudible(clip, clip.probe)
                write_wav(self.folder / name, [samples], round(clip.audio.rate_hz), samples.shape[1], 24, durable=True)
            beam = {"beam": str(clip.beam)} if isinstance(clip, SonarClip) and clip.beam is not None else {}
            rows.append({"path": name, "text": text, "speaker": speaker, **beam})
        return name

    def delete(self, name: str) -> None:
        with self._changing(name):
            pass

    @contextmanager
    def _changing(self, unwanted: str | None) -> Iterator[list[dict[str, str]]]:
        """Yield the manifest's rows to change. Only a take that was named here is ever deleted."""
        with about(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", mode=0o600):
                earlier = [dict(row.columns) for row in self.rows()]
                rows = [row for row in earlier if row["path"] != unwanted]
                if unwanted is not None and not (is_take(unwanted) and len(rows) < len(earlier)):
                    raise MouthedError("has no such take. Reload the list.")
                yield rows
                if rows:
                    columns = dict.fromkeys((name for row in rows for name in row), "")
                    write_manifest(self.manifest, [columns | row for row in rows])
                else:
                    self.manifest.unlink()
                if unwanted:
                    (self.folder / unwanted).unlink(missing_ok=True)


def is_take(name: str) -> bool:
    stem, _, suffix = name.removeprefix("take-").partition(".")
    return name.startswith("take-") and stem.isalnum() and suffix in ("wav", "npz")


def _inaudible(clip: SonarClip, probe: Probe) -> np.ndarray:
    """Return only the probe's band, so that nothing said aloud nearby is kept."""
    rate_hz = clip.audio.rate_hz
    samples = clip.audio.read(*clip.frames)
    hz = np.fft.rfftfreq(len(samples), 1 / rate_hz)[:, None]
    gains = np.clip(np.minimum(hz - probe.low_hz, probe.high_hz - hz) / (_SKIRT_HZ / 2) + 2, 0, 1)
    # SciPy would keep a large plan for each length of take.
    return np.fft.irfft(np.fft.rfft(samples, axis=0) * gains, len(samples), axis=0).clip(-1, 1)


def takes_of(
    chunks: Iterable[Any], sensor: LipSensor, watch: Callable[[Signal], None]
) -> Iterator[DepthClip | SonarClip]:
    """`watch` is told after every chunk how the signal is."""
    listener, now_s, busy = sensor.listener({}), 0.0, set[int | None]()
    held: deque[tuple[float, Any]] = deque()

    def finished(utterances: Iterable[Utterance]) -> Iterator[DepthClip | SonarClip]:
        for found in utterances:
            (busy.discard if found.final else busy.add)(found.beam)
            if found.final and found.features.moving:
                whole, first_s = _joined([chunk for _, chunk in held]), held[0][0]
                take = whole.cut(max(found.start_s - first_s, 0), (found.end_s or now_s) - first_s)
                yield replace(take, beam=found.beam) if isinstance(take, SonarClip) else take

    for chunk in chunks:
        if not isinstance(chunk, DepthClip | SonarClip):
            raise MouthedError("takes are depth images or sound. Give a source of either.")
        held.append((now_s, chunk))
        now_s += chunk.seconds
        yield from finished(listener.push(chunk))
        watch(listener.signal)
        while held[0][0] + held[0][1].seconds < now_s - (MAX_UTTERANCE_S if busy else _SLACK_S) - _SLACK_S:
            held.popleft()
    yield from finished(listener.flush())


def _joined(chunks: list[Any]) -> DepthClip | SonarClip:
    first = chunks[0]
    if isinstance(first, SonarClip):
        if first.played:
            raise MouthedError("a take cannot keep the audio that was played. Record without --played.")
        parts = [chunk.audio.read(*chunk.frames) for chunk in chunks]
        return SonarClip.of(np.concatenate(parts), first.audio.rate_hz, first.probe)
    starts_s = np.cumsum([0, *(chunk.seconds for chunk in chunks)])
    times_s = np.concatenate([start_s + chunk.clock_s for start_s, chunk in zip(starts_s, chunks, strict=False)])
    frames = [frame for chunk in chunks for frame in chunk.depth]
    return replace(first, depth=frames, fps=len(frames) / starts_s[-1], times_s=times_s)
