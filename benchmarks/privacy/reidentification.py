"""Anonymise manifests into OUT, and measure the AUC of telling who is who, before and after.

Each manifest NAME.csv gets a twin OUT/NAME.csv, so a corpus folder's splits make a corpus folder again. On that,
benchmarks.recognition.accuracy measures what anonymising costs in errors.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import mouthed
from mouthed.audit import reidentification
from mouthed.core.progress import NO_PROGRESS
from mouthed.data.cache import cached_features
from mouthed.data.loading import usable_rows
from mouthed.data.manifest import Row, write_manifest
from mouthed.sensors.base import EVERYTHING


def seen_by_the_front_end(rows: list[Row]) -> list[np.ndarray]:
    def frames(source, row):
        return cached_features(source, row, EVERYTHING).frames

    found = {id(row): each for row, each in usable_rows(rows, frames, mouthed.Hints(), NO_PROGRESS)}
    return [found[id(row)] for row in rows]


def streamed(rows: mouthed.Dataset) -> list[np.ndarray]:
    """Play each speaker's depth recordings through one `Anonymizer`, and cut what comes out where they were joined."""
    from mouthed.sensors.depth.frontend import whole_maps

    by_speaker, parts = defaultdict(list), {}
    for index, row in enumerate(rows):
        by_speaker[row.speaker].append(index)
    for indices in by_speaker.values():
        anonymizer, clips = mouthed.Anonymizer(), [rows.recording(index) for index in indices]
        out = [clip for clip in (*map(anonymizer.push, clips), anonymizer.flush()) if clip]
        maps = whole_maps(replace(out[0], depth=[frame for clip in out for frame in clip.depth], times_s=None))
        parts |= zip(indices, np.array_split(np.nan_to_num(maps), len(indices)), strict=True)
    return [parts[index] for index in range(len(rows))]


def attack(sequences: list[np.ndarray], rows: list[Row], attribute: str | None) -> str:
    speakers, described = np.array([row.speaker for row in rows]), reidentification.describe(sequences)
    same = reidentification.reidentification(described, speakers)
    found = f"{len(set(speakers))} speakers, same-speaker AUC {same.auc}"
    if attribute:
        values = np.array([row.columns[attribute] for row in rows])
        found += f", {attribute} AUC {reidentification.attribute(described, values, speakers).auc}"
    return found


def twin(manifest: Path, out: Path) -> mouthed.Dataset:
    if not (path := out / manifest.name).exists():
        rows = mouthed.anonymize(manifest, out=out / manifest.stem)
        write_manifest(path, [{**row.columns, "path": f"{manifest.stem}/{row.path.name}"} for row in rows])
    return mouthed.read_manifest(path)


def main(
    manifests: list[Path], out: Annotated[Path, typer.Option()], attribute: str | None = None, stream: bool = False
) -> None:
    """The anonymised rows keep their order, so the attacker is scored against the original names."""
    raw = mouthed.Dataset(tuple(row for manifest in manifests for row in mouthed.read_manifest(manifest)))
    anonymous = [row for manifest in manifests for row in twin(manifest, out)]
    for name, rows in (("raw", list(raw)), ("anonymised", anonymous)):
        print(f"{name}: {attack(seen_by_the_front_end(rows), list(raw), attribute)}", flush=True)
    if stream:
        print(f"streamed: {attack(streamed(raw), list(raw), attribute)}")


if __name__ == "__main__":
    typer.run(main)
