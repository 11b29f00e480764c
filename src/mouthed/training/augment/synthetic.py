"""Synthetic examples to mix into each epoch: simulated people who say the transcripts, and generated mouths."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mouthed.core.errors import NoSignalError
from mouthed.core.parallel import in_threads
from mouthed.core.progress import SILENT, ProgressCallback
from mouthed.data.cache import cached, cached_features
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row
from mouthed.sensors.base import EVERYTHING, Features, Hints
from mouthed.sensors.depth.features import utterance_features
from mouthed.training.augment.flow import face_of, generate_faces, on_face
from mouthed.training.examples import Example
from mouthed.training.plan import TrainingPlan
from mouthed.training.recognition import Pool

_SEED = 2**40  # beyond those of `simulate`, so that nobody is both trained and tested on


def synthesize(plan: TrainingPlan, hints: Hints, progress: ProgressCallback, examples: Sequence[Example]) -> list[Pool]:
    settings = plan.recipe.synthetic
    rows = [examples[at % len(examples)].row for at in range(settings.recordings)]  # the examples come shuffled
    makers = (settings.simulated, _simulated(plan, rows, progress)), (settings.flow, _generated(plan, rows, hints))
    return [(share, pool) for share, maker in makers if share and (pool := list(maker))]


def _simulated(plan: TrainingPlan, rows: Sequence[Row], progress: ProgressCallback) -> Iterator[Example]:
    def film(number: int) -> Example | None:
        def features() -> Features:
            rng = np.random.default_rng([_SEED, number])
            return plan.sensor.features(plan.sensor.synthesize(row.text, rng), plan.front_end)

        row = Row(Path(), rows[number].text)
        with suppress(NoSignalError):
            return Example.of(
                row,
                "",
                *cached([plan.sensor.name, plan.sensor.version, plan.front_end, _SEED, number, row.text], features),
            )
        return None

    for done, example in enumerate(in_threads(film, range(len(rows))), 1):
        progress.update("Simulating", done / len(rows))
        yield from filter(None, [example])


def _generated(plan: TrainingPlan, rows: Sequence[Row], hints: Hints) -> Iterator[Example]:
    def maps_of(source: Source, row: Row) -> np.ndarray:
        return cached_features(source, row, EVERYTHING).frames

    faces = [face_of(maps) for _, maps in usable_rows(rows, maps_of, hints, SILENT)]
    new = generate_faces(faces, len(rows), np.random.default_rng(_SEED))
    for (row, maps), face in zip(usable_rows(rows, maps_of, hints, SILENT), new, strict=False):
        yield Example.of(replace(row, columns={}), "", utterance_features(on_face(maps, face), plan.front_end), None)
