"""Ordinary movement that is not speech: expressions, chewing, yawning, turns of the head, and a passing hand."""

from collections.abc import Callable

import numpy as np

from mouthed.sensors.face.motion import Motion
from mouthed.text.visemes import ARTICULATORS

type Curves = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""From the times [T] of one movement, in seconds, to six curves [T, 6]."""

_LONGEST_S = 7.0
_ANY_POSE = (0, -0.8, -1.2, -0.4, 0, 0), (1.6, 1.8, 1.6, 1.4, 1, 1)  # the least and the most of each articulator


def _envelope(times_s: np.ndarray, rise_s: float, fall_s: float) -> np.ndarray:
    """Return a curve [T, 1] that goes smoothly from 0 to 1, and is back at 0 by the last time."""
    ramp = np.minimum(times_s / rise_s, (times_s[-1] - times_s) / fall_s).clip(0, 1)
    return (ramp * ramp * (3 - 2 * ramp))[:, None]


def _cycles(times_s: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """Return the phase [T, 1], in radians, of a rhythm that drifts a little."""
    drift = 0.5 * np.sin(times_s * rng.uniform(0.5, 2) + rng.uniform(0, 7))
    return (2 * np.pi * rate_hz * times_s + drift)[:, None]


def _varied(pose: tuple[float, ...], rng: np.random.Generator) -> np.ndarray:
    return np.multiply(pose, rng.lognormal(0, 0.25, len(pose))) * rng.uniform(0.5, 1.2)


def _held(*pose: float) -> Curves:
    """A pose that is taken, held and released. Its parts do not all arrive at once."""

    def curves(times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        ramps_s = np.exp(rng.uniform(np.log(0.15), np.log(0.9), 2)) * rng.lognormal(0, 0.25, (len(pose), 2))
        return np.hstack([_envelope(times_s, *each) for each in ramps_s]) * _varied(pose, rng)

    return curves


def _rhythm(rates_hz: tuple[float, float], mean: tuple[float, ...], swing: tuple[float, ...]) -> Curves:
    def curves(times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        phases = _cycles(times_s, rng.uniform(*rates_hz), rng) + rng.normal(0, 0.5, len(swing))
        return (_varied(mean, rng) - _varied(swing, rng) * np.cos(phases)) * _envelope(times_s, 0.3, 0.4)

    return curves


def _grimace(times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _held(*rng.uniform(*_ANY_POSE) * (rng.random(len(ARTICULATORS)) < 0.6))(times_s, rng)


def _exercise(times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Back and forth between two poses, of which one may be rest."""
    one, other = rng.uniform(*_ANY_POSE, (2, len(ARTICULATORS))) * (rng.random((2, len(ARTICULATORS))) < 0.6)
    share = 0.5 - 0.5 * np.tanh(rng.uniform(1, 4) * np.cos(_cycles(times_s, rng.uniform(0.3, 1.1), rng)))
    return (share * one + (1 - share) * other * rng.integers(2)) * _envelope(times_s, 0.3, 0.3)


def _fidget(times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return sum((0.3 * _exercise(times_s, rng) for _ in range(2)), 0.4 * _grimace(times_s, rng))


def _twitch(times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lips that are pulled about by the rest of the face, or that a tracker cannot hold still."""

    def wander(per_s: float) -> np.ndarray:
        knots = rng.normal(size=(len(ARTICULATORS), int(times_s[-1] * per_s) + 2))
        return np.transpose([np.interp(times_s * per_s, np.arange(len(each)), each) for each in knots])

    sizes = _varied((0.05, 0.1, 0.35, 0.25, 0.12, 0), rng) * rng.uniform(0.5, 1.6)
    curves = sizes * (wander(rng.uniform(5, 12)) + rng.uniform(0, 1.5) * wander(1.2))
    curves[:, 1] = -np.abs(curves[:, 1]) - 2 * curves[:, 0].clip(0)
    return curves * _envelope(times_s, 0.2, 0.2)


def _either_way(curves: Curves) -> Curves:
    return lambda times_s, rng: curves(times_s, rng) * rng.choice([-1, 1])


# The shortest and the longest time of each movement in seconds, and its curves: those of `ARTICULATORS`.
MOUTH: dict[str, tuple[float, float, Curves]] = {
    "smile": (0.8, 4, _held(0.1, 0.8, 1.5, -0.3, 0, 0)),
    "pucker": (0.5, 3, _held(0.1, -0.1, -1.2, 1.4, 0, 0)),
    "press": (0.5, 3, _held(0, -0.8, 0.3, -0.2, 0, 0)),
    "bite": (0.8, 3, _held(0.2, 0.1, 0.2, -0.2, 1.3, 0)),
    "breathe": (1, 5, _held(0.4, 0.5, 0, 0, 0, 0)),
    "yawn": (2.5, 6, _held(2.1, 1.0, -0.3, 0.1, 0, 0.1)),
    "swallow": (0.6, 1.4, _held(0.15, -0.6, 0.2, 0.2, 0.1, 0)),
    "grimace": (0.6, 4, _grimace),
    "exercise": (2, _LONGEST_S, _exercise),
    "fidget": (1, 5, _fidget),
    "twitch": (1.5, 5, _twitch),
    "chew": (2, _LONGEST_S, _rhythm((1, 2), (0.4, -0.7, 0, 0.15, 0, 0), (0.35, -0.3, 0.25, 0.2, 0, 0))),
    "laugh": (1, 3.5, _rhythm((3.5, 5.5), (0.5, 0.9, 1.3, -0.2, 0, 0), (0.1, 0.05, 0.03, 0, 0, 0))),
    "cough": (0.6, 1.6, _rhythm((2, 3.5), (0.45, 0.4, -0.3, 0.3, 0, 0.2), (0.2, 0.1, 0, 0.1, 0, 0))),
    "lick": (0.8, 2, _rhythm((0.8, 1.6), (0.3, 0.2, 0.1, 0, 0.3, 0.8), (0.1, 0.3, 0.1, 0.1, -0.3, 0.5))),
}
# The same for the head, whose curves are those of `Motion.head`.
HEAD: dict[str, tuple[float, float, Curves]] = {
    "turn": (1, 4, _either_way(_held(5, 40, 4, 0.02, 0, 0))),
    "look down": (1, 4, _either_way(_held(22, 4, 3, 0, 0.015, 0))),
    "lean": (1, 4, _either_way(_held(6, 3, 10, 0.03, 0.01, 0.05))),
    "nod": (1, 3, _rhythm((1.2, 2.8), (5, 0, 0, 0, 0, 0), (9, 0.5, 0.5, 0, 0.006, 0.003))),
    "shake": (1, 3, _rhythm((1.2, 2.5), (0, 0, 0, 0, 0, 0), (1, 14, 1, 0.01, 0, 0))),
}
KINDS = (*MOUTH, *HEAD, "hand")


def move(fps: float, rng: np.random.Generator, kind: str | None = None, rest_s: float = 0.6) -> Motion:
    """Return one movement of the `KINDS`, with about `rest_s` of rest at each end."""
    kind = kind or str(rng.choice(KINDS))
    shortest_s, longest_s, curves = (MOUTH | HEAD).get(kind, (0.5, 2.5, None))
    times_s = np.arange(round(rng.uniform(shortest_s, longest_s) * fps) + 1) / fps
    rests = np.rint([rest_s * fps * rng.uniform(0.6, 1.4, 2), np.zeros(2)]).astype(int)
    still = np.zeros((len(times_s), 6))
    mouth, head = (np.pad(curves(times_s, rng) if curves and kind in of else still, rests) for of in (MOUTH, HEAD))
    hand = None if curves else np.pad(np.linspace(-1, 1, len(times_s)) * rng.choice([-1, 1]), rests[0], "edge")
    return Motion(mouth, np.empty((0, 2)), head, hand)
