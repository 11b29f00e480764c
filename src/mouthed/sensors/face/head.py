"""A head built from a few dozen measurements, each drawn anew for every person.

Lengths are millimetres: x to the camera's right, y down, z away, with the line between the lips at y = 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mouthed.sensors.face.mesh import Mesh, ellipsoid, grid_triangles
from mouthed.sensors.face.motion import Habits

# y, then the midline's z without nose and lips, the half width, how far back the sides lie, and their squareness.
_PROFILE = np.array([
    (-180, 75, 15, 15, 2.0), (-165, 45, 48, 45, 2.1), (-140, 22, 66, 68, 2.3), (-115, 10, 72, 78, 2.4),
    (-88, 4, 73, 82, 2.6), (-70, 11, 73, 78, 2.8), (-50, 13, 72, 76, 2.9), (-30, 9, 68, 78, 2.5),
    (-14, 5, 64, 78, 2.1), (0, 5, 60, 74, 2.0), (18, 8, 56, 70, 1.9), (31, 5, 49, 66, 1.9),
    (41, 9, 41, 58, 1.9), (48, 20, 33, 48, 1.9), (53, 48, 24, 30, 2.0),
])  # fmt: skip
_UPPER_ROWS = np.r_[-180:-100:8, -100:-40:3.5, -40:-0.3:1.8, -0.25]
_LOWER_ROWS = np.r_[0.25, 1.5:20:1.8, 20:46:2.5, 47:54:1.5]
# Rows between the lips as (y, distance behind them, share of the jaw's motion): teeth, the cavity, teeth.
_INSIDE = np.array([(-2, 7, 0), (2.5, 7, 0), (2.5, 32, 0), (-1, 28, 1), (-1, 10, 1), (2, 9, 1)])
_ACROSS = np.sin(np.pi / 2 * (0.45 * np.linspace(-1, 1, 61) + 0.55 * np.linspace(-1, 1, 61) ** 3))


@dataclass(frozen=True)
class Head:
    """A mesh in metres, centred on its resting lips."""

    rest: Mesh
    shapes: np.ndarray  # [articulators, V, 3] what one unit of each articulator adds
    lips: np.ndarray  # indices of vertices along the lips' outer and inner edges

    def vertices(self, articulators: np.ndarray) -> np.ndarray:
        return self.rest.vertices + np.tensordot(articulators.astype(np.float32), self.shapes, 1)


@dataclass(frozen=True)
class Speaker:
    """A simulated person, with a face and habits of their own."""

    head: Head
    habits: Habits

    @classmethod
    def draw(cls, rng: np.random.Generator, dialect: int = 0) -> Self:
        return cls(draw_head(rng), Habits.draw(rng, dialect))


def draw_head(rng: np.random.Generator, variety: float = 1.0) -> Head:
    """Return a new person's head. A `variety` above 1 exaggerates how people differ."""
    rows = np.r_[_UPPER_ROWS, np.zeros(len(_INSIDE)), _LOWER_ROWS]
    inside = slice(len(_UPPER_ROWS), len(_UPPER_ROWS) + len(_INSIDE))
    corner = 25 + 2.2 * variety * rng.normal()
    x, y, z = _skull(rows, rng, variety)
    z += _nose(x, y, rng, variety) + _eyes_and_cheeks(x, y, rng, variety) + _lips(x, y, corner, rng, variety)

    between = np.sqrt(np.clip(1 - (x / corner) ** 2, 0, 1))  # 1 at the middle of the lips, 0 from their corners on
    side = np.sign(y)
    side[inside] = 2 * _INSIDE[:, 2:] - 1
    shapes = _articulation(x, y, z, side, between, corner, inside)
    y[inside] += _INSIDE[:, :1] * between[inside] * rng.uniform(0.5, 1.3)
    z[inside] += _INSIDE[:, 1:2] * between[inside] ** 0.5 * rng.uniform(0.7, 1.3)

    lips = _lip_edges(x, rows, corner)
    face = _proportions(np.stack([x, y, z], -1), corner, rng, variety)
    centre = face.reshape(-1, 3)[lips].mean(0)
    face, shapes, lips = _close_behind(face), _pad_behind(shapes), _index_after_padding(lips)
    mesh = Mesh(face.reshape(-1, 3), grid_triangles(*face.shape[:2])) + _neck_and_hair(rng)
    moves = np.zeros((len(shapes), len(mesh.vertices), 3), np.float32)
    moves[:, : face[..., 0].size] = shapes.reshape(len(shapes), -1, 3) / 1000
    return Head(Mesh(((mesh.vertices - centre) / 1000).astype(np.float32), mesh.triangles), moves, lips)


def _bump(x: np.ndarray, y: np.ndarray, at: tuple[float, float], size: tuple[float, float]) -> np.ndarray:
    """A Gaussian on each side of the midline."""
    return np.exp(-(((np.abs(x) - at[0]) / size[0]) ** 2) - ((y - at[1]) / size[1]) ** 2)


def _skull(rows: np.ndarray, rng: np.random.Generator, variety: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    profile = _PROFILE[:, 1:] + rng.normal(size=(len(_PROFILE), 4)) * variety * (1.3, 1.2, 2, 0.08)
    profile[:, 3] += 0.2 * variety * rng.normal()
    profile[-5:, 0] += np.array([0.5, 1, 1, 1, 1]) * 3.5 * variety * rng.normal()  # a strong or a receding chin
    profile[-7:, 1] *= 1 + 0.07 * variety * rng.normal()  # a wide or a narrow jaw
    near = rows[:, None] + np.linspace(-4, 4, 5)
    front, half_width, back, squareness = (np.interp(near, _PROFILE[:, 0], p).mean(1)[:, None] for p in profile.T)
    z = front + back * (1 - np.sqrt(1 - np.abs(_ACROSS) ** np.maximum(squareness, 1.4)))
    return half_width * _ACROSS, np.repeat(rows[:, None], len(_ACROSS), 1), z


def _nose(x: np.ndarray, y: np.ndarray, rng: np.random.Generator, variety: float) -> np.ndarray:
    base, tip, bridge, width, hump = (-20, 25, 6, 1, 0.62) + rng.normal(size=5) * variety * (2, 3.5, 2, 0.11, 0.07)
    at = (-86, -72, base - 30, base - 16, base - 11, base - 5, base, base + 4)
    height = np.interp(y, at, (0, bridge, hump * tip, 0.96 * tip, tip, 0.7 * tip, 0.12 * tip, 0))
    spread = width * np.interp(y, at, (9, 9, 12, 13.5, 13.5, 12, 9, 8))
    ridge = height * np.exp(-(np.abs(x / spread) ** rng.uniform(1.8, 2.8)))
    wings = rng.uniform(9, 15) * np.exp(-((np.abs(x / (18 * width)) ** 3 + np.abs((y - base + 8) / 8) ** 3) ** 2))
    nostrils = rng.uniform(0, 18) * _bump(x, y, (8 * width, base - 3), (3.5, 2.5))
    return nostrils - np.maximum(ridge, wings)


def _eyes_and_cheeks(x: np.ndarray, y: np.ndarray, rng: np.random.Generator, variety: float) -> np.ndarray:
    socket, ball, cheek, fold, brow = (10, 4, 2.5, 1.5, 1.5) + rng.normal(size=5) * variety * (2.5, 1.2, 2, 1, 1.5)
    return (
        socket * _bump(x, y, (27, -68), (19, 13))
        - ball * _bump(x, y, (33, -68), (10, 7))
        - cheek * _bump(x, y, (40, -32), (20, 20))
        + fold * _bump(x, y, (28, -8), (6, 14))
        - brow * _bump(x, y, (28, -85), (22, 7))
    )


def _lips(x: np.ndarray, y: np.ndarray, corner: float, rng: np.random.Generator, variety: float) -> np.ndarray:
    upper, lower, groove = (5.5, 5, 2) + (rng.normal(size=3) * (1, 1, 0.6) + rng.normal() * 1.2) * variety
    along = np.exp(-(np.abs(x / (0.8 * corner)) ** 3))
    thickness = rng.uniform(0.8, 1.25) * (0.5 + 0.5 * along)
    above = upper * np.exp(-(((y / thickness + 6) / np.where(y / thickness < -6, 9, 5)) ** 2))
    below = lower * np.exp(-(((y / thickness - 6) / 5.5) ** 2))
    return (groove * np.exp(-((y / 1.5) ** 2)) - above - below) * along + 2 * _bump(x, y, (corner, 0), (5, 5))


def _articulation(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, side: np.ndarray, between: np.ndarray, corner: float, inside: slice
) -> np.ndarray:
    """Return [articulators, rows, columns, 3]. `side` is -1 on the upper jaw and 1 on the lower."""
    zero = np.zeros_like(x)
    skin = np.ones_like(x)
    skin[inside] = 0
    around = np.exp(-((x / (1.5 * corner)) ** 4) - (y / 17) ** 2) * skin
    edge = between * np.exp(-((y / 12) ** 2)) * skin
    jaw = 0.5 + 0.5 * (between * side + (1 - between) * np.tanh(y / 16))
    tongue = zero.copy()
    tongue[inside][2:4] = between[inside][2:4]
    lower = edge * (side > 0)
    return np.stack([
        np.stack([zero, jaw * (95 - z) * 0.15, jaw * (y + 35) * 0.1], -1),  # a hinge in front of the ears
        np.stack([zero, edge * side * 3.2, -edge * 0.8], -1),
        np.stack([around * x * 0.24, -around * np.abs(x) * 0.03, around * (x / corner) ** 2 * 4], -1),
        np.stack([zero, zero, -around * 6], -1),
        np.stack([zero, -lower * 2.5 - edge * (side < 0) * 1.5, lower * 5.5], -1),
        np.stack([zero, zero, -tongue * 22], -1),
    ])  # fmt: skip


def _lip_edges(x: np.ndarray, rows: np.ndarray, corner: float) -> np.ndarray:
    """Twelve points around the outer edge of the lips and eight around the inner, as face trackers mark them."""
    outer, inner = np.linspace(0, 2 * np.pi, 12, endpoint=False), np.linspace(0, 2 * np.pi, 8, endpoint=False)
    across = corner * np.r_[np.cos(outer), 0.9 * np.cos(inner)]
    down = np.r_[8.5 * np.sin(outer), 0.3 * np.sin(inner)]
    row = np.abs(np.where(rows == 0, np.inf, rows) - down[:, None]).argmin(1)
    return row * x.shape[1] + np.abs(x[row] - across[:, None]).argmin(1)


def _proportions(face: np.ndarray, corner: float, rng: np.random.Generator, variety: float) -> np.ndarray:
    """Stretch the face, bend the line of the lips, and add the lumps that make it lopsided."""
    x, y, z = np.moveaxis(face, -1, 0)
    size = 1 + 0.045 * variety * rng.normal()
    wide, upper, lower, deep = size * (1 + rng.normal(size=4) * variety * (0.04, 0.05, 0.08, 0.06))
    smile = 1.5 * variety * rng.normal() * _bump(x, y, (corner, 0), (14, 16))
    waves = np.sin(face[..., :2] @ rng.normal(0, 0.05, (2, 6)) + rng.uniform(0, 2 * np.pi, 6)).sum(-1)
    return np.stack([x * wide, y * np.where(y < 0, upper, lower) + smile, z * deep + 0.45 * variety * waves], -1)


def _close_behind(face: np.ndarray) -> np.ndarray:
    """Add a border that runs back from the face's outline: the sides of the head and the underside of the jaw."""
    closed = np.pad(face, ((0, 1), (1, 1), (0, 0)), "edge")
    closed[:, [0, -1], 2] = closed[-1, :, 2] = 125
    return closed


def _pad_behind(shapes: np.ndarray) -> np.ndarray:
    return np.pad(shapes, ((0, 0), (0, 1), (1, 1), (0, 0)))


def _index_after_padding(index: np.ndarray) -> np.ndarray:
    return index + 2 * (index // len(_ACROSS)) + 1


def _neck_and_hair(rng: np.random.Generator) -> Mesh:
    girth, hair = rng.uniform(48, 62), rng.uniform(0, 18)
    mesh = ellipsoid((0, 50, rng.uniform(100, 120)), (girth, 170, girth))
    mesh += ellipsoid((0, -95, 122), (73 + hair, 90 + hair, 95 + hair), rng, hair / 200)
    for side in (-1, 1):
        mesh += ellipsoid((side * 76, -50, 105), (9, 30, 16))
    if rng.random() < 0.4:
        for side in (-1, 1):
            at = (side * rng.uniform(68, 85), rng.uniform(-40, 10), rng.uniform(85, 125))
            mesh += ellipsoid(at, (rng.uniform(15, 35), rng.uniform(90, 150), 65), rng, 0.12)
    return mesh
