"""A manifest's row, cut into utterances as a stream would cut it, through the feature cache."""

from functools import cache, partial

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
    """Times count from the row's start. The front end runs at most once, and only for what the cache lacks."""

    @cache
    def found() -> list[Utterance]:
        sensor, recording = lip_sensor(source.sensor), source.recording(row)
        if len(beams := sensor.beams(recording, settings)) > 1:
            raise MouthedError(f"holds {len(beams)} beams. Say in a `beam` column which one each row is about.")
        return list(sensor.utterances(recording, settings))

    def spans() -> Features:
        return Features(np.array([(each.start_s, each.end_s) for each in found()], float), moving=True)

    def since(number: int, start_s: float) -> Features | None:
        part = "since", VERSION, number, start_s
        features = cached_part(source, row, settings, part, lambda: found()[number].since(start_s) or _NOTHING)
        return features if len(features.frames) else None

    def utterance(number: int, start_s: float, end_s: float) -> Utterance:
        features = cached_part(source, row, settings, ("utterance", VERSION, number), lambda: found()[number].features)
        return Utterance(features, None, start_s, None if np.isnan(end_s) else end_s, since=partial(since, number))

    stored = cached_part(source, row, settings, ("spans", VERSION), spans).frames.tolist()
    return [utterance(number, *span) for number, span in enumerate(stored)]
