"""Few-shot accuracy of `teach` on each person's own examples, and its open-set rejection of all else."""

from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import typer

import mouthed
from mouthed import Dataset, Hints, Recognizer
from mouthed.core.files import scratch_folder
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.metrics.bootstrap import rate
from mouthed.sensors.base import Features


def taught(model: str, rows: list[Row]) -> Recognizer:
    with scratch_folder() as folder:
        return mouthed.teach(model, Dataset(tuple(rows)), out=folder / "model").recognizer


def read(recognizer: Recognizer, rows: list[Row], always_answer: bool = False) -> list[tuple[str, str]]:
    result = mouthed.evaluate(recognizer, Dataset(tuple(rows)), always_answer=always_answer)
    return [(outcome.reference, outcome.hypothesis) for outcome in result.outcomes if not outcome.failure]


def backward(recognizer: Recognizer, row: Row) -> str:
    frames = cached_features(Source(row.path, Hints()), row, recognizer.info.front_end).frames
    return recognizer.decode(Features(frames[::-1].copy(), True), always_answer=True).text


def main(model: str, manifest: Path, test: Path | None = None, silent: Path | None = None) -> None:
    """Every second take of each person's phrase is taught, and the rest tested; or else all, and --test is tested."""
    rows, seen, found = mouthed.read_manifest(manifest), Counter[tuple[str, str]](), defaultdict[str, list[bool]](list)
    first = [row for row in rows if test or seen.update([key := (row.speaker, row.text)]) or seen[key] % 2]
    others = mouthed.read_manifest(test) if test else [row for row in rows if row not in first]
    for speaker in sorted({row.speaker for row in rows}):
        examples, tested = ([row for row in some if row.speaker == speaker] for some in (first, others))
        recognizer, phrases = taught(model, examples), sorted({row.text for row in examples})
        found["right, with --always-answer"] += [said == text for said, text in read(recognizer, tested, True)]
        found["the same, played backward"] += [backward(recognizer, row) == row.text for row in tested]
        for half in combinations(phrases, 2) if len(phrases) == 4 else (phrases[::2], phrases[1::2]):
            recognizer = taught(model, [row for row in examples if row.text in half])
            for said, text in read(recognizer, tested):
                name = "half taught: those right" if said in half else "half taught: the others refused"
                found[name].append(text == (said if said in half else ""))
            if silent:
                answers = read(recognizer, list(mouthed.read_manifest(silent)))
                found["half taught: other movement refused"] += [not text for _, text in answers]
    for name, hits in found.items():
        print(f"{name}: {rate(np.array(hits, int), np.ones(len(hits), int))} of {len(hits)}")


if __name__ == "__main__":
    typer.run(main)
