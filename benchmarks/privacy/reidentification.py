"""Anonymise each split of a corpus folder into OUT, and measure re-identification AUC before and after.

OUT becomes a corpus folder itself, so benchmarks.recognition.accuracy measures what anonymising costs in errors.
"""

import shutil
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import mouthed
from mouthed.audit import reidentification
from mouthed.core.progress import NO_PROGRESS
from mouthed.data.cache import cached_features
from mouthed.data.dataset import read_manifest
from mouthed.data.loading import usable_rows
from mouthed.data.manifest import write_manifest
from mouthed.sensors.base import EVERYTHING, Hints


def attack(corpus: Path, splits: list[str], attribute: str) -> str:
    rows = [row for split in splits for row in read_manifest(corpus / f"{split}.csv")]
    found = list(
        usable_rows(rows, lambda source, row: cached_features(source, row, EVERYTHING).frames, Hints(), NO_PROGRESS)
    )
    speakers, values = np.array([(row.speaker, row.columns[attribute]) for row, _ in found]).T
    described = reidentification.describe([maps for _, maps in found])
    same, guessed = (
        reidentification.reidentification(described, speakers),
        reidentification.attribute(described, values, speakers),
    )
    return f"{len(set(speakers))} faces, same face AUC {same.auc}, {attribute} AUC {guessed.auc}"


def main(corpus: Path, out: Path, attribute: str = "jaw", splits: str = "train,valid,test") -> None:
    for split in splits.split(","):
        if not (out / f"{split}.csv").exists():
            mouthed("privacy", "anonymize", corpus / f"{split}.csv", "--out", out / split, "--keep", attribute)
            rows = read_manifest(out / split / "manifest.csv")
            write_manifest(out / f"{split}.csv", [{**row.columns, "path": f"{split}/{row.path.name}"} for row in rows])
    shutil.copy(corpus / "grammar.jsgf", out)
    for name, folder in (("raw", corpus), ("anonymised", out)):
        print(f"{name}: {attack(folder, splits.split(','), attribute)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
