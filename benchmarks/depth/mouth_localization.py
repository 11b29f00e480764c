"""How far the mouth that `check` finds is from the true one, in a corpus folder with truth/NAME.npy [T, 3]."""

import json
from pathlib import Path

import numpy as np
import typer

from benchmarks.common import mouthed


def main(corpus: Path) -> None:
    for manifest in sorted(corpus / f"{split}.csv" for split in ("train", "valid", "test")):
        errors_mm = []
        for found in json.loads(mouthed("check", manifest, "--json"))["each"]:
            truth_m = np.median(np.load(corpus / "truth" / f"{Path(found['path']).stem}.npy"), axis=0)
            errors_mm.append(1000 * np.linalg.norm(found["mouth_m"] - truth_m) if found["mouth_m"] else np.inf)
        within = np.count_nonzero(np.array(errors_mm) < 8)
        print(f"{manifest.name}: {within} of {len(errors_mm)} within 8 mm, median {np.median(errors_mm):.1f} mm")


if __name__ == "__main__":
    typer.run(main)
