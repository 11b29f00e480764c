"""A manifest's row, cut into utterances as a stream would cut it, through the feature cache."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.data.cache import cached_part
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.sensors.base import Features, Settings, Utterance
from mouthed.sensors.endpointing import VERSION
from mouthed.sensors.registry import lip_sensor

_NOTHING = Features(np.empty(0), moving=False)


def cached_utterances(source: Source, row: Row, settings: Settings) -> list[Utterance]:
    """Times count from the row's start."""
    return [utterance for utterance, _ in utterance_entries(source, row, settings)]


def utterance_entries(source: Source, row: Row, settings: Settings) -> list[tuple[Utterance, Path | None]]:
    """Return each utterance with its file. The front end runs at most once, and only for what the cache lacks."""
    part = partial(cached_part, source, row, settings)

    @cache
    def found() -> list[Utterance]:
        sensor, recording = lip_sensor(source.sensor), source.recording(row)
        if len(beams := sensor.beams(recording, settings)) > 1:
            raise MouthedError(f"holds {len(beams)} beams. Say in a `beam` column which one each row is about.")
        return list(sensor.utterances(recording, settings))

    def spans() -> Features:
        return Features(np.array([(each.start_s, each.end_s) for each in found()], float), moving=True)

    def since(number: int, start_s: float) -> Features | None:
        features, _ = part(lambda: found()[number].since(start_s) or _NOTHING, "since", VERSION, number, start_s)
        return features if len(features.frames) else None

    def entry(number: int, start_s: float, end_s: float) -> tuple[Utterance, Path | None]:
        features, file = part(lambda: found()[number].features, "utterance", VERSION, number)
        return Utterance(
            features, None, start_s, None if np.isnan(end_s) else end_s, since=partial(since, number)
        ), file

    return [entry(number, *span) for number, span in enumerate(part(spans, "spans", VERSION)[0].frames.tolist())]
