"""How often the mouth is found in real Kinect stills, in a folder with mouths.json, and a face in its other files."""

import json
from pathlib import Path

import numpy as np
import typer

import mouthed


def main(folder: Path) -> None:
    labels, errors_mm, rooms = json.loads((folder / "mouths.json").read_text()), [], []
    for path in sorted(folder.glob("*.npz")):
        clip = mouthed.read(path)
        mouth_m = mouthed.check(clip).facts["mouth_m"]
        if path.name not in labels:
            rooms.append(mouth_m is not None)
        elif mouth_m is None:
            errors_mm.append(np.inf)
        else:  # across the line of sight, as a label has no depth of its own
            ray = np.linalg.solve(clip.intrinsics, [*labels[path.name], 1])  # type: ignore[attr-defined]
            errors_mm.append(1000 * np.linalg.norm(mouth_m - ray * mouth_m[2]))
    within = np.count_nonzero(np.array(errors_mm) < 25)
    print(f"{within} of {len(errors_mm)} mouths within 25 mm, median {np.median(errors_mm):.1f} mm")
    print(f"{sum(rooms)} of {len(rooms)} rooms taken for a face")


if __name__ == "__main__":
    typer.run(main)
