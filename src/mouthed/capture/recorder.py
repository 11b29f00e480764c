"""Cutting a live source into takes, each one utterance."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mouthed.core.endpoints import MAX_UTTERANCE_S
from mouthed.core.errors import MouthedError
from mouthed.core.sensor import LipSensor, Signal, Utterance
from mouthed.depth.clips import DepthClip
from mouthed.sonar.clips import SonarClip

_SLACK_S = 1.5  # more than the lead-in that an utterance may still claim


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
