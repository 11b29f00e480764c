"""Few-shot accuracy of `teach` on each person's own examples, and its open-set rejection of untaught phrases."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from mouthed import Hints, Recognizer
from mouthed.data.cache import cached_features
from mouthed.data.dataset import read_manifest
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.metrics.bootstrap import ratio
from mouthed.recognition.teaching import teach
from mouthed.sensors.base import Features


def read(model: str, taught: list[Row], tested: list[Row]) -> list[tuple[str, str, str]]:
    """Return for each tested row the forced answer, the default one, and the forced one for its motion backward."""
    with tempfile.TemporaryDirectory() as folder:
        teach(model, taught, Path(folder, "model"))
        recognizer = Recognizer.load(Path(folder, "model"))
    each = (cached_features(Source(row.path, Hints()), row, recognizer.info.front_end) for row in tested)
    return [
        (
            recognizer.decode(features, always_answer=True).text,
            recognizer.decode(features).text,
            recognizer.decode(Features(features.frames[::-1].copy(), True), always_answer=True).text,
        )
        for features in each
    ]


def main(model: str, manifest: Path, test: Path | None = None, examples: int = 5) -> None:
    """Each person's first examples of each phrase are taught. The others are tested, or else --test."""
    rows, seen, found = read_manifest(manifest), Counter[tuple[str, str]](), dict[str, list[bool]]()
    first = [row for row in rows if seen.update([key := (row.speaker, row.text)]) or seen[key] <= examples]
    others = read_manifest(test) if test else [row for row in rows if row not in first]
    for speaker in sorted({row.speaker for row in rows}):
        taught, tested = ([row for row in some if row.speaker == speaker] for some in (first, others))
        for row, (forced, _, backward) in zip(tested, read(model, taught, tested), strict=True):
            found.setdefault("right, with --always-answer", []).append(forced == row.text)
            found.setdefault("the same, played backward", []).append(backward == row.text)
        phrases = sorted({row.text for row in taught})
        for half in (phrases[::2], phrases[1::2]):
            answers = read(model, [row for row in taught if row.text in half], tested)
            for row, (_, text, _) in zip(tested, answers, strict=True):
                name = "half taught: those right" if row.text in half else "half taught: the others refused"
                found.setdefault(name, []).append(text == (row.text if row.text in half else ""))
    for name, hits in found.items():
        print(f"{name}: {ratio(np.array(hits, int), np.ones(len(hits), int))} of {len(hits)}")


if __name__ == "__main__":
    typer.run(main)
