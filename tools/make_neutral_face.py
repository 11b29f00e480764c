"""Make the depth anonymiser's file: its encoder of motion, and the neutral face that the motion is put on.

python tools/make_neutral_face.py DEPTH.csv POINTS.csv

The two manifests list the same takes in the same order: as tracked points, and rendered as depth on many faces. The
bundled file is from training sentences of GRID's speaker 1 (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0).
"""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn import functional

import mouthed
from mouthed.core.files import atomic_file
from mouthed.sensors.depth.anonymizer import FILE, NeutralFace, symmetric_motion
from mouthed.sensors.depth.frontend import whole_maps
from mouthed.sensors.depth.geometry import blur, make_pose
from mouthed.sensors.depth.simulator import Camera, render
from mouthed.sensors.depth.tracker import MOUTH
from mouthed.sensors.face.head import draw_head

_SIGNALS, _POINT_MODES, _WIDTH = 6, 40, 96  # more signals keep more of the face, and fewer lose words
_STEPS, _TAKES_PER_STEP = 4000, 8
_RIGID_POINTS = 25  # the highest, around the nose
_CAMERA, _POSITION_M = Camera((128, 96), focal_px=700), (0, 0.02, 0.9)  # so far off that its rays are nearly parallel
_OPEN_BELOW = 0.6  # of the surface seen


def main(depth: Path, points: Path) -> None:
    rng, rendered, tracked = np.random.default_rng(1), mouthed.read_manifest(depth), mouthed.read_manifest(points)
    clips = [(rendered.recording(index), tracked.recording(index)) for index in range(len(rendered))]
    takes = [(whole_maps(one), whole_maps(_reshaped(other, rng)), np.array(list(other.points))) for one, other in clips]
    frames = round(np.median([len(truth) for *_, truth in takes]))
    whole = [take for take in takes if all(len(each) == frames and np.isfinite(each).all() for each in take)]
    save(fitted(*map(np.array, zip(*whole, strict=True))))


def save(face: NeutralFace) -> None:
    with atomic_file(FILE) as file:
        np.savez_compressed(file, **{name: array.astype(np.float32) for name, array in asdict(face).items()})


def fitted(surfaces: np.ndarray, sparse: np.ndarray, points: np.ndarray) -> NeutralFace:
    """Take the front end's maps [takes, T, 2, H, W] of the depth and of the points, and the points [takes, T, N, 3]."""
    inputs = [np.array([symmetric_motion(maps) for maps in kind]) for kind in (surfaces, sparse)]
    targets = _signals_of_the_average_face(points, inputs[0])
    encoder = _trained(torch.tensor(np.concatenate(inputs)), torch.tensor(np.tile(targets, (2, 1, 1))).float())
    with torch.no_grad():
        signals = encoder(torch.tensor(inputs[0])).flatten(0, 1).numpy()
    changes = np.concatenate(surfaces - surfaces.mean(1, keepdims=True))
    heights, seen = np.tensordot(np.linalg.pinv(signals), (changes + changes[..., ::-1]) / 2, 1).swapaxes(0, 1)

    x, y = MOUTH.axes_m()
    lips, usual = (np.abs(x) < 0.03) & (np.abs(y[:, None] - 0.003) < 0.014), surfaces[:, :, 1].mean((0, 1))
    spreads = _interpolation_weights(_CAMERA.size[0], y + _POSITION_M[1]), _interpolation_weights(_CAMERA.size[1], x)
    layers = (np.r_[layer.weight.detach().T, layer.bias.detach()[None]] for layer in encoder.children())
    opening = np.where(lips, _OPEN_BELOW - (usual + usual[:, ::-1]) / 2, -10)
    return NeutralFace(*layers, _CAMERA.intrinsics, _rest_m(), *spreads, np.stack([heights / 1000, -seen], 1), opening)


def _reshaped(clip: mouthed.PointClip, rng: np.random.Generator) -> mouthed.PointClip:
    """Give the points another face: other proportions, and smooth bumps of a few millimetres."""
    points = np.array(list(clip.points))
    rest = np.nanmean(points, 0)
    bumps = np.sin(rest @ rng.normal(0, 40, (3, 8)) + rng.uniform(0, 7, 8)) @ rng.normal(0, 0.0007, (8, 3))
    return replace(clip, points=(points - rest.mean(0)) * rng.normal(1, 0.07, 3) + rest.mean(0) + bumps)


def _signals_of_the_average_face(points: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Return [takes, T, signals]: principal components of the motion maps, as far as the points alone predict them."""
    rigid = points.mean((0, 1))[:, 1].argsort()[:_RIGID_POINTS]
    moves = points - points[:, :, rigid].mean(2, keepdims=True)
    moves = np.concatenate(moves - moves.mean(1, keepdims=True)).reshape(-1, points[0, 0].size)
    modes = _whitened(moves, _POINT_MODES)
    predicted = modes @ (modes.T @ np.concatenate(motion) / len(modes))
    return _whitened(predicted, _SIGNALS).reshape(*points.shape[:2], -1)


def _whitened(rows: np.ndarray, count: int) -> np.ndarray:
    components = rows @ np.linalg.eigh(rows.T.astype(np.float64) @ rows)[1][:, : -count - 1 : -1]
    return components / components.std(0)


class Encoder(nn.Module):
    """As `NeutralFace.signals`."""

    def __init__(self, values: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(values, _WIDTH), nn.Linear(3 * _WIDTH, _WIDTH)
        self.last = nn.Linear(_WIDTH, _SIGNALS)

    def forward(self, motion: Tensor) -> Tensor:
        now = functional.silu(self.first(functional.dropout(motion, 0.1, self.training)))
        context = torch.cat([now[:, :1], now[:, :-1]], 1), now.mean(1, keepdim=True).expand_as(now)
        signals = self.last(functional.silu(self.second(torch.cat([now, *context], -1))))
        return signals - signals.mean(1, keepdim=True)


def _trained(motion: Tensor, targets: Tensor) -> Encoder:
    torch.manual_seed(0)
    encoder = Encoder(motion.shape[-1])
    optimizer = torch.optim.AdamW(encoder.parameters(), weight_decay=0.1, fused=True)
    for step in range(_STEPS):
        optimizer.param_groups[0]["lr"] = 0.004 * (1 - step / _STEPS)
        chosen = torch.randint(len(motion), (_TAKES_PER_STEP,))
        optimizer.zero_grad()
        functional.mse_loss(encoder(_varied(motion[chosen])), targets[chosen]).backward()
        optimizer.step()
    return encoder.eval()


def _varied(motion: Tensor) -> Tensor:
    """Move and stretch each take's rows, and scale its two channels, as other faces would."""
    maps, rows = motion.unflatten(2, (2, 18, -1)), torch.arange(18.0)
    zoom, shift = torch.randn(2, len(maps), 1)
    places = ((rows - rows.mean()) * (1 + 0.05 * zoom) + rows.mean() + 0.35 * shift).clamp(0, rows[-1])
    moved = (1 - (places[..., None] - rows).abs()).clamp(0)[:, None, None] @ maps
    return (moved * (1 + 0.1 * torch.randn(len(maps), 1, 2, 1, 1))).flatten(2)


def _rest_m() -> np.ndarray:
    head = draw_head(np.random.default_rng(1), variety=0)
    depth_m = render(head.rest, make_pose(np.eye(3), np.array(_POSITION_M)), _CAMERA, 9)
    on_face = depth_m < _POSITION_M[2] + 0.1
    return on_face * blur(depth_m * on_face, 1) / (blur(on_face.astype("f4"), 1) + 1e-9)


def _interpolation_weights(pixels: int, cells_m: np.ndarray) -> np.ndarray:
    """Return the weights [pixels, cells] of linear interpolation, fading to nothing outside the cells."""
    pixels_m = (np.arange(pixels) - (pixels - 1) / 2) * _POSITION_M[2] / _CAMERA.focal_px
    return np.maximum(1 - np.abs(pixels_m[:, None] - cells_m) / MOUTH.cell_m, 0)


if __name__ == "__main__":
    typer.run(main)
