"""Checking that each recording holds one person under one name, as anything that protects a speaker assumes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mouthed.core.errors import MouthedError
from mouthed.core.files import digest
from mouthed.data.loading import Source, each_row
from mouthed.data.manifest import Row
from mouthed.sensors.base import Hints, Settings
from mouthed.sensors.registry import lip_sensor


def refuse_shared(rows: Sequence[Row], hints: Hints, settings: Settings) -> None:
    """Raise if a recording follows several people, or if any moment of a file is listed under two names."""
    by_content = defaultdict(list)
    for row, found in each_row(rows, partial(_contents, settings=settings), hints):
        if isinstance(found, MouthedError):
            continue  # whoever reads it next will say so
        contents, beams = found
        if beams > 1:
            cause = f"has {beams} beams, and what is read on each depends on everybody who is in the recording"
            raise MouthedError(f"{row.name}: {cause}. Record one person at a time, with a probe of one beam.")
        for content in contents:
            by_content[content].append(row)
    for parts in by_content.values():
        _refuse_overlap(sorted((row for row in parts if row.speaker), key=lambda row: row.start_s))


def _contents(source: Source, row: Row, settings: Settings) -> tuple[list[str], int]:
    """Return fingerprints of the whole files that a row reads, and how many people its recording follows."""
    whole, sensor = replace(row, start_s=0.0, end_s=None, columns={}), lip_sensor(source.sensor)
    voice = [digest(row.audio)] if row.audio and settings.get("audio") else []
    beams = len(sensor.beams(source.recording(whole), settings)) if sensor.has_beams else 1
    return [source.fingerprint(whole), *voice], beams


def _refuse_overlap(parts: Sequence[Row]) -> None:
    latest, until_s = None, 0.0
    for row in parts:
        if latest and row.start_s < until_s and row.speaker_key != latest.speaker_key:
            raise MouthedError(f"{row.name} is listed under '{latest.speaker}' and '{row.speaker}'. Keep one.")
        if (end_s := row.end_s or math.inf) > until_s:
            latest, until_s = row, end_s
