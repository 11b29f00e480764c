"""Train the depth face detector's CNNs: python tools/train_face_detector.py ordinary OUT, then gaping, then verifier.

The examples are simulated scenes: varied faces at any angle, among distractors that are not faces.
"""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import torch
import typer
from rich.progress import track
from torch import Tensor, nn
from torch.nn import functional

from mouthed.core.files import atomic_file
from mouthed.core.parallel import in_processes
from mouthed.sensors.depth.face_detection import OFFSET_UNIT_M, STAGES, candidates, head_patch, patch
from mouthed.sensors.depth.geometry import blur, from_axes, make_pose, rotation
from mouthed.sensors.depth.simulator import Camera, draw_body, render
from mouthed.sensors.depth.views import DepthView, PointView, View
from mouthed.sensors.face.head import draw_head
from mouthed.sensors.face.mesh import Mesh, ellipsoid
from mouthed.training.export import trace

Examples = dict[str, tuple[np.ndarray, np.ndarray]]
"""For each stage, patches [N, 2, cells, cells] and answers [N, 10]: face or not, offset, down axis, inward axis."""
app = typer.Typer()
_WIDTHS = {"coarse": 16, "fine": 24}
_MIRRORED = torch.tensor([1, -1, 1, 1, -1, 1, 1, -1, 1, 1])  # how an answer changes when its patch is mirrored


def draw_examples(seed: int, gaping: bool = False) -> Examples:
    """Return the examples of one random scene. A `gaping` mouth is open wider than speech ever opens it."""
    rng = np.random.default_rng(seed)
    view, face = _scene(rng, gaping)
    seeds = view.seeds()
    seeds = seeds[:4] + [seeds[i] for i in rng.permutation(len(seeds))[:2]]
    others = [seed for seed in seeds if face is None or _distance_m(seed, face) > 0.085]
    coarse: list[tuple[np.ndarray, np.ndarray | None]] = [(seed, None) for seed in others[:4]]
    fine: list[tuple[np.ndarray, np.ndarray | None]] = [
        (seed @ _jitter_pose(rng, 0.02, 25), None) for seed in others[:2]
    ]
    fine = [(pose @ _roll(rng.uniform(0, 360)), None) for pose, _ in fine]
    if face is not None:
        spots = [(face @ np.r_[rng.normal((0, -0.025, -0.008), (0.015, 0.02, 0.006)), 1])[:3] for _ in range(2)]
        seeds += [from_axes(np.array([0.0, 1, 0]), spot, spot) for spot in spots]
        coarse += [(seed, face) for seed in seeds if _distance_m(seed, face) < 0.055]
        sizes = (0.2, 0.4, 0.7, 1, 1.4, 1.8) if gaping else (0.15, 0.3, 0.6, 1)
        fine += [(face @ _jitter_pose(rng, 0.011 * size, 12 * size), face) for size in sizes]
        astray = _roll(rng.uniform(80, 280)) if rng.random() < 0.6 else make_pose(np.eye(3), _far_offset(rng))
        fine.append((face @ _jitter_pose(rng, 0.012, 10) @ astray, None))
    return {stage: _examples(view, looks, stage) for stage, looks in (("coarse", coarse), ("fine", fine))}


def draw_verification(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a scene's face, or else what the detector nearly takes for one among furniture (hard negative mining)."""
    rng = np.random.default_rng([1, seed])
    view, face = _scene(rng, seed % 6 == 0) if seed % 2 == 0 else (_room(rng), None)
    if isinstance(view, DepthView):
        view = DepthView(_ragged(view.image, rng), view.depth_scale, view.intrinsics)
    poses = (
        list(islice(candidates(view, -4), 4))
        if face is None
        else [face @ _jitter_pose(rng, 0.004, 5) for _ in range(2)]
    )
    patches = np.array([head_patch(view, pose) for pose in poses if not view.sparse], np.float16).reshape(-1, 4, 32, 32)
    answers = np.zeros((len(patches), 10), np.float32)
    answers[:, 0] = face is not None
    return patches, answers


def _room(rng: np.random.Generator) -> View:
    """Return a frame of posts, boxes, bottles, cushions and cloth."""
    scene = ellipsoid((0, 0, 1), (0.001,) * 3)
    for _ in range(rng.integers(3, 16)):
        unit = ellipsoid((0, 0, 0), (1, 1, 1), rng, rng.choice([0, 0.05, 0.15, 0.3]))
        radii = np.exp(rng.uniform(np.log(0.015), np.log(0.1)) + rng.normal(0, 0.3, 3)) * (1, rng.choice([1, 2, 6]), 1)
        shape = np.sign(unit.vertices) * np.abs(unit.vertices) ** rng.choice([0.15, 0.5, 1, 1], 3) * radii
        centre = rng.uniform((-0.2, -0.2, 0), (0.2, 0.2, 0.35))
        scene += Mesh(shape @ rotation(rng.normal(0, rng.choice([0.3, 2]), 3)) + centre, unit.triangles)
    distance_m = rng.uniform(0.5, 1.8)
    pose = make_pose(np.eye(3), np.array([0, 0, distance_m]))
    return _render_view(scene, pose, 170, rng.uniform(0.0018, 0.0036), rng)


def _ragged(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Structured light displaces each pixel a little, which frays every edge."""
    shifts = rng.choice([0, 1, 2.5]) * np.array([blur(rng.standard_normal(image.shape, np.float32), 1) for _ in "yx"])
    return image[*np.rint(np.indices(image.shape) + shifts).astype(int).clip(0, len(image) - 1)]


def _examples(
    view: View, looks: list[tuple[np.ndarray, np.ndarray | None]], stage: str
) -> tuple[np.ndarray, np.ndarray]:
    cells = STAGES[stage].cells
    patches, answers = np.zeros((len(looks), 2, cells, cells), np.float16), np.zeros((len(looks), 10), np.float32)
    for i, (pose, face) in enumerate(looks):
        patches[i] = patch(view, pose, stage)
        if face is not None:
            change = np.linalg.inv(pose) @ face
            answers[i] = np.r_[1, change[:3, 3] / OFFSET_UNIT_M, change[:3, 1], change[:3, 2]]
    return patches, answers


def _scene(rng: np.random.Generator, gaping: bool) -> tuple[View, np.ndarray | None]:
    """Return a frame, and the pose of the face in it if it has one."""
    head = draw_head(rng, rng.uniform(0.8, 1.6))
    shape = rng.uniform((0, -0.6, -1, -0.3, 0, 0), (1.4, 1.4, 1, 1, 0.5, 1)) * rng.choice([0, 0.4, 1])
    if gaping:
        shape[:3] = rng.uniform((1.7, 0, -1), (3.6, 2.5, 1))
    vertices = head.vertices(shape)
    distance_m = np.exp(rng.uniform(np.log(0.13), np.log(1.7)))
    pixel_m = np.clip(distance_m / rng.uniform(180, 600), 0.0007, 0.0036)
    side = int(np.clip(rng.uniform(0.13, 0.4) / pixel_m, 64, 200))
    roll_deg = rng.normal(0, 12) + (rng.uniform(0, 360) if rng.random() < 0.5 else 0)
    tilt = np.radians([np.clip(rng.normal(-10, 22), -58, 40), np.clip(rng.normal(0, 17), -45, 45), 0])
    turn = _roll(roll_deg)[:3, :3] @ rotation(tilt)
    shift = turn[:, 1] * rng.uniform(0, 0.025) + rng.normal(0, 0.08 * side * pixel_m, 3)
    pose = make_pose(turn, np.array([*shift[:2], distance_m]))
    face = pose @ make_pose(np.eye(3), vertices[head.lips].mean(0))
    kind = rng.random()
    if kind < 0.1:
        return PointView(_landmarks(vertices, head.lips, rng) @ turn.T + pose[:3, 3]), face
    has_face = kind < 0.8
    scene = _clutter(rng, has_face)
    if has_face:
        scene += Mesh(vertices, head.rest.triangles) + _glasses(rng)
    if rng.random() < 0.7:
        scene += draw_body(rng)
    return _render_view(scene, pose, side, pixel_m, rng), face if has_face else None


def _render_view(scene: Mesh, pose: np.ndarray, side: int, pixel_m: float, rng: np.random.Generator) -> View:
    distance_m = pose[2, 3]
    camera = Camera(
        size=(side, side),
        focal_px=distance_m / pixel_m,
        noise_m=rng.uniform(0.0001, 0.0015),
        noise_at_1m=0.0,
        unit_m=rng.choice([0.0001, 0.001, 0.003 if distance_m > 0.6 else 0.0005]),
        blur_passes=int(rng.choice([0, 1]) * min(2 * (rng.uniform(0, 0.005) / pixel_m) ** 2, 20)),
        steepest=rng.choice([3, 6, 6, 1000]),
        dropout=rng.choice([0, 0.005, 0.05]),
    )
    depth_m = render(scene, pose, camera, distance_m + rng.uniform(0.15, 1.5))
    lumps = blur(rng.standard_normal((side, side), np.float32), 24) * 12
    image = camera.measure(depth_m + lumps * np.float32(rng.choice([0, 0.0005, 0.0012])), rng)
    image[rng.uniform(1.5, 5) < lumps.T] = 0
    return DepthView(image, camera.unit_m, camera.intrinsics)


def _landmarks(vertices: np.ndarray, lips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return points as a face tracker might: the lips' edges, and others that crowd around the nose and eyes."""
    x, y, z = np.abs(vertices[:, 0]), vertices[:, 1], vertices[:, 2]
    eyes = np.exp(-((x - 0.032) ** 2 + (y + 0.075) ** 2) / 0.018**2)
    nose = np.exp(-((x / 0.012) ** 2) - ((y + 0.04) / 0.025) ** 2)
    odds = (0.1 + x * 15 + rng.uniform(0, 5) * (eyes + nose / 2)) * (z < 0.07) * (y > -rng.uniform(0.09, 0.15))
    chosen = rng.choice(len(vertices), int(np.exp(rng.uniform(np.log(48), np.log(580)))), False, odds / odds.sum())
    return vertices[np.r_[lips, chosen]] * (1, 1, rng.uniform(0.7, 1.3)) + rng.normal(0, 0.0007, (20 + len(chosen), 3))


def _clutter(rng: np.random.Generator, has_face: bool) -> Mesh:
    """Return lumps the size of fingers, fists and heads. They keep clear of the middle of a face."""
    mesh = ellipsoid((0, 0, 1), (0.001,) * 3)
    for _ in range(rng.integers(4) if has_face else rng.integers(1, 9)):
        radii = (
            np.exp(rng.uniform(np.log(0.008), np.log(0.12), 3)) if rng.random() < 0.6 else rng.uniform(0.06, 0.11, 3)
        )
        lump = ellipsoid((0, 0, 0), radii, rng, rng.uniform(0, 0.4))
        angle, away = (
            rng.uniform(0, 2 * np.pi),
            radii.max() + rng.uniform(0.045, 0.15) if has_face else rng.uniform(0, 0.1),
        )
        centre = (away * np.cos(angle), away * np.sin(angle) - 0.015, rng.uniform(0, 0.15))
        mesh += Mesh(lump.vertices @ rotation(rng.normal(0, 2, 3)) + centre, lump.triangles)
    return mesh


def _glasses(rng: np.random.Generator) -> Mesh:
    """Return spectacles, a headset, or a negligibly small mesh."""
    kind = rng.random()
    if kind < 0.12:
        left, right = (ellipsoid((x, -0.066, -0.002), (0.026, 0.018, 0.003)) for x in (-0.033, 0.033))
        return left + right
    return ellipsoid((0, -0.088, 0), (0.095, 0.042, 0.055) if kind < 0.17 else (1e-4,) * 3)


def _distance_m(seed: np.ndarray, face: np.ndarray) -> float:
    """How far a seed is from the spot between nose and lips."""
    return float(np.linalg.norm(seed[:3, 3] - (face @ (0, -0.018, -0.005, 1))[:3]))


def _jitter_pose(rng: np.random.Generator, metres: float, degrees: float) -> np.ndarray:
    return make_pose(rotation(np.radians(rng.normal(0, degrees, 3))), rng.normal(0, metres, 3))


def _roll(degrees: float) -> np.ndarray:
    return make_pose(rotation(np.radians([0.0, 0.0, degrees])), np.zeros(3))


def _far_offset(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle), 0.2]) * rng.uniform(0.07, 0.12)


def _network(width: int, cells: int, channels: int = 2) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, stride in (
        (channels, width, 2),
        (width, 2 * width, 2),
        (2 * width, 2 * width, 1),
        (2 * width, 64, 2),
    ):
        layers += [nn.Conv2d(inputs, outputs, 4 if inputs == channels else 3, stride, 1), nn.ReLU()]
    dense = [nn.Linear(64 * (cells // 8) ** 2, 128), nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Linear(128, 10))


def _loss(guesses: Tensor, answers: Tensor) -> Tensor:
    is_face = answers[:, 0]
    pose = functional.smooth_l1_loss(guesses[:, 1:], answers[:, 1:], reduction="none", beta=0.03).sum(1)
    return functional.binary_cross_entropy_with_logits(guesses[:, 0], is_face) + (pose * is_face).mean()


def _fit(network: nn.Module, patches: Tensor, answers: Tensor, steps: int, batch: int) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, steps, pct_start=0.1)
    mirrored = _MIRRORED.to(answers)
    for step in track(range(steps), "Training"):
        chosen = torch.randint(len(patches), (batch,), device=patches.device)
        seen, wanted = patches[chosen].float(), answers[chosen]
        if step % 2:
            seen, wanted = seen.flip(-1), wanted * mirrored
        optimizer.zero_grad()
        _loss(network(seen), wanted).backward()
        optimizer.step()
        schedule.step()


@app.command()
def ordinary(out: Path, scenes: int = 20_000, steps: int = 7000, batch: int = 96) -> None:
    """Write coarse.onnx and fine.onnx into OUT."""
    drawn = _simulated(range(scenes), gaping=False)
    torch.manual_seed(0)
    for stage, width in _WIDTHS.items():
        _train(
            _network(width, STAGES[stage].cells), [each[stage] for each in drawn], out / f"{stage}.onnx", steps, batch
        )


@app.command()
def gaping(out: Path, scenes: int = 2500, steps: int = 2000, batch: int = 64) -> None:
    """Write gaping.onnx, from OUT's fine.onnx. It answers only for gaping mouths, so it changes no other pose."""
    examples = [each["fine"] for each in _simulated(range(scenes), gaping=True)]
    others = (each["fine"] for each in _simulated(range(scenes, scenes + scenes // 2), gaping=False))
    examples += [(patches, 0 * answers) for patches, answers in others]
    torch.manual_seed(0)
    network, stored = _network(_WIDTHS["fine"], STAGES["fine"].cells), onnx.load(out / "fine.onnx").graph.initializer
    network.load_state_dict({each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored})
    _train(network, examples, out / "gaping.onnx", steps, batch)


@app.command()
def verifier(out: Path, scenes: int = 4000, steps: int = 2000, batch: int = 64) -> None:
    """Write verifier.onnx, against the mistakes of the installed detector. Only its first answer means anything."""
    draw_verification(1)  # compiles the kernels once, for every worker
    examples = list(track(in_processes(draw_verification, range(scenes)), "Simulating", scenes))
    torch.manual_seed(0)
    _train(_network(_WIDTHS["coarse"], STAGES["fine"].cells, 4), examples, out / "verifier.onnx", steps, batch)


def _simulated(seeds: range, gaping: bool) -> list[Examples]:
    draw_examples(0)  # compiles the kernels once, for every worker
    return list(track(in_processes(partial(draw_examples, gaping=gaping), seeds), "Simulating", len(seeds)))


def _train(
    network: nn.Module, examples: list[tuple[np.ndarray, np.ndarray]], path: Path, steps: int, batch: int
) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    patches, answers = (torch.from_numpy(np.concatenate(part)).to(device) for part in zip(*examples, strict=True))
    _fit(network.to(device), patches, answers, steps, batch)
    with atomic_file(path) as file:
        file.write(trace(network.cpu(), {"patches": patches[:2].float().cpu()}, ["answers"], axis=0))


if __name__ == "__main__":
    app()
