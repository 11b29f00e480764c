"""How often the face tells a recording's unit and intrinsics. Give depth recordings whose own are right."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import mouthed
from mouthed.sensors.depth.calibration import calibrated


def outcomes(clip: mouthed.DepthClip) -> dict[str, list[bool]]:
    depth_m = np.array(list(clip.depth)) * clip.depth_scale
    units_m = (1e-3, 5e-4, 2.5e-4, 1e-4)
    as_mm = {unit_m: replace(clip, depth=np.rint(depth_m / unit_m), depth_scale=1e-3) for unit_m in units_m}
    found = {unit_m: calibrated(each, find_unit=True) for unit_m, each in as_mm.items()}
    enlarged = (replace(clip, intrinsics=clip.intrinsics * [[times], [times], [1]]) for times in (1.5, 2, 3))
    return {
        "a right unit is accepted": ["natural size" not in " ".join(mouthed.check(clip).problems)],
        "an unstated unit is found": [bool(each and each.depth_scale == unit_m) for unit_m, each in found.items()],
        "a unit 2 or 4 times too large is refused": [
            not mouthed.check(as_mm[unit_m]).usable for unit_m in units_m[1:3]
        ],
        "a larger picture's intrinsics are scaled": [is_restored(each, clip) for each in enlarged],
    }


def is_restored(enlarged: mouthed.DepthClip, clip: mouthed.DepthClip) -> bool:
    try:
        found = calibrated(enlarged, find_unit=False) or enlarged
    except mouthed.MouthedError:
        return False
    return bool(abs(found.intrinsics[0, 0] / clip.intrinsics[0, 0] - 1) < 0.1)


def main(recordings: list[Path], seconds: float = 0.3) -> None:
    right, tried = Counter[str](), Counter[str]()
    for path in recordings:
        for name, results in outcomes(mouthed.read(path).cut(0, seconds)).items():  # type: ignore[arg-type]
            right[name] += sum(results)
            tried[name] += len(results)
    for name, count in tried.items():
        print(f"{name}: {right[name]} of {count}")


if __name__ == "__main__":
    typer.run(main)
