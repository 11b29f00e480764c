"""Make the anonymiser's neutral face and its PCA modes of motion: python tools/make_neutral_face.py.

Both come from simulated people.
"""

from dataclasses import asdict

import numpy as np

from mouthed.core.files import atomic_file
from mouthed.sensors.depth.anonymizer import FILE, NeutralFace
from mouthed.sensors.depth.features import motion_maps
from mouthed.sensors.depth.frontend import FrontEnd
from mouthed.sensors.depth.geometry import blur, make_pose
from mouthed.sensors.depth.simulator import PLACEMENTS, Camera, Person, render
from mouthed.sensors.depth.tracker import MOUTH
from mouthed.sensors.face.head import draw_head
from mouthed.sensors.face.prompts import draw_prompt

_PEOPLE, _MODES = 160, 30
_CAMERA, _POSITION_M = Camera((128, 96), focal_px=700), (0, 0.02, 0.9)  # so far off that its rays are nearly parallel
_OPEN_BELOW = 0.6  # of the surface seen


def main() -> None:
    rng = np.random.default_rng(1)
    takes = (Person.draw(rng).say(draw_prompt(rng), rng.choice(list(PLACEMENTS)), rng) for _ in range(_PEOPLE))
    clips = [_symmetric(maps) for maps in (FrontEnd().push(take.clip) for take in takes) if not np.isnan(maps).any()]
    motion = np.concatenate([motion_maps(maps) for maps in clips])
    # The nose and the jaw's outline carry identity more than words.
    motion[:, :, :2] = motion[:, :, 15:] = motion[:, 1, 11:] = 0
    motion = motion.reshape(len(motion), -1)
    analysis = np.linalg.eigh(motion.T @ motion)[1][:, : -_MODES - 1 : -1]
    sizes = (motion @ analysis).std(0)
    changes = np.concatenate([maps - maps.mean(0) for maps in clips])
    heights, seen = np.tensordot(np.linalg.pinv(motion @ analysis / sizes), changes, 1).swapaxes(0, 1)
    patterns = np.stack([heights / 1000, -seen], 1)

    x, y = MOUTH.axes_m()
    lips = (np.abs(x) < 0.027) & (np.abs(y[:, None] - 0.003) < 0.014)
    opening = np.where(lips, _OPEN_BELOW - np.concatenate(clips)[:, 1].mean(0), -10)
    depth_m = render(draw_head(rng, variety=0).rest, make_pose(np.eye(3), np.array(_POSITION_M)), _CAMERA, 9)
    on_face = depth_m < _POSITION_M[2] + 0.1
    depth_m = on_face * blur(depth_m * on_face, 1) / (blur(on_face.astype("f4"), 1) + 1e-9)
    spreads = _interpolation_weights(_CAMERA.size[0], y + _POSITION_M[1]), _interpolation_weights(_CAMERA.size[1], x)
    face = NeutralFace(analysis, sizes, _CAMERA.intrinsics, depth_m, *spreads, patterns, opening)
    with atomic_file(FILE) as file:
        np.savez_compressed(file, **{name: array.astype(np.float32) for name, array in asdict(face).items()})


def _symmetric(maps: np.ndarray) -> np.ndarray:
    """Average with the mirror image: asymmetry identifies a speaker, and hardly helps to read words."""
    return (maps + maps[..., ::-1]) / 2


def _interpolation_weights(pixels: int, cells_m: np.ndarray) -> np.ndarray:
    """Return the weights [pixels, cells] of linear interpolation, fading to nothing outside the cells."""
    pixels_m = (np.arange(pixels) - (pixels - 1) / 2) * _POSITION_M[2] / _CAMERA.focal_px
    return np.maximum(1 - np.abs(pixels_m[:, None] - cells_m) / MOUTH.cell_m, 0)


if __name__ == "__main__":
    main()
