"""Anonymise each split of a corpus folder into OUT, and attack all of its faces before and after.

OUT becomes a corpus folder itself, so accuracy.py measures what anonymising costs in errors.
"""

import shutil
from pathlib import Path

import numpy as np
import typer
from common import mouthed

from mouthed.audit import identity
from mouthed.core.sensor import EVERYTHING, Hints
from mouthed.corpus.batch import Reporter, usable_rows
from mouthed.corpus.cache import cached_features
from mouthed.corpus.manifest import read_manifest, write_manifest


def attack(corpus: Path, splits: list[str], attribute: str) -> str:
    rows = [row for split in splits for row in read_manifest(corpus / f"{split}.csv")]
    found = list(usable_rows(rows, lambda *each: cached_features(*each, EVERYTHING).frames, Hints(), Reporter()))
    speakers, values = np.array([(row.speaker, row.columns[attribute]) for row, _ in found]).T
    described = identity.describe([maps for _, maps in found])
    same, guessed = identity.reidentification(described, speakers), identity.attribute(described, values, speakers)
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
