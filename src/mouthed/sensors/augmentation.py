"""Data augmentation: its settings, and the parts that do not depend on a sensor. Each sensor applies its own."""

from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeFloat

from mouthed.core.config import Share, Strict
from mouthed.sensors.base import RATE_HZ
from mouthed.sensors.face.non_speech import MOUTH, move

Pace = Annotated[float, Field(ge=0.25, le=4)]

_OCCLUDED_FRAMES = (5, 18)
_SHORTEST_FRAMES = 22  # of movement, as a stream cuts it
_JITTER_AXES = 10  # principal axes of a recording
_GAIN_KNOTS = (8, 3)  # down and across a map


class AugmentationConfig(Strict):
    """Standard deviations, unless a comment says otherwise."""

    stretch: Share = 0  # the largest change of pace, as a share
    octaves: Annotated[float, Field(ge=0, le=2)] = 0  # the same, as a power of two
    tempo: tuple[Pace, Pace] = (1, 1)  # the slowest and the fastest pace of a whole batch
    warp_frames: NonNegativeFloat = 0
    sway_frames: NonNegativeFloat = 0  # the same, changing only once a second
    shift: NonNegativeFloat = 0  # as a share of the mouth's box
    zoom: NonNegativeFloat = 0
    gain: NonNegativeFloat = 0
    uneven_gain: NonNegativeFloat = 0
    noise: NonNegativeFloat = 0
    crosstalk: NonNegativeFloat = 0  # how much of another recording's motion is added
    turn: NonNegativeFloat = 0  # of an echo's phase, in radians
    wobble: NonNegativeFloat = 0  # the same, changing several times a second
    mixing: NonNegativeFloat = 0  # of the random matrix that is added to the identity, to mix the measures of the lips
    drift: NonNegativeFloat = 0  # of slow changes to each of them
    time_mask: Annotated[float, Field(ge=0, le=1)] = 0  # the share of recordings that lose up to a fifth of a second
    familiar: Annotated[float, Field(ge=0, le=1)] = 0  # the share that keep the details of their speaker's face
    non_speech: Share = 0.08  # the share that become movement which is not speech, with empty text
    mirror: bool = False
    occlusion: Share = 0  # the share of recordings in which a part of the mouth is hidden for a while
    roll_degrees: NonNegativeFloat = 0  # of a cloud, about the camera's axis
    jitter_mm: NonNegativeFloat = 0  # of each point of a cloud, in each frame
    audio_noise: Share = 0  # the share of recordings whose audio gets noise

    def for_one_speaker(self) -> Self:
        """One face does not change its shape or its sides, and how lopsided it is helps to read it."""
        if self.familiar:  # its recordings are already divided between this face and strangers'
            return self
        halved = {name: getattr(self, name) / 2 for name in ("shift", "zoom", "uneven_gain")}
        return self.model_copy(update=halved | {"mirror": False, "tempo": (1, 1)})


def normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


@lru_cache(256)
def linear_weights(count: int, knots: int) -> np.ndarray:
    """Return [count, knots], which stretches `knots` values over `count` by linear interpolation."""
    places = ((np.arange(count) + 0.5) * knots / count - 0.5).clip(0, knots - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(knots)), 0).astype(np.float32)


def cubic_weights(places: np.ndarray, count: int) -> np.ndarray:
    """Return Catmull-Rom weights [..., places, count]. Linear ones would blur what is trained on."""
    gap = np.minimum(np.abs(places[..., None].astype(np.float32) - np.arange(count, dtype=np.float32)), 2)
    weights = np.where(gap < 1, (1.5 * gap - 2.5) * gap * gap + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2)
    return weights / weights.sum(-1, keepdims=True)


def slow_noise(rng: np.random.Generator, batch: int, frames: int, channels: int, every: int) -> np.ndarray:
    """Return normal noise [batch, frames, channels] that takes a new value about once in `every` frames."""
    knots = frames // every + 2
    return linear_weights(frames, knots) @ normal(rng, batch, knots, channels)


def warped_times(
    count: int, length: int, pace: float, config: AugmentationConfig, rng: np.random.Generator
) -> np.ndarray:
    """Return the times [length] at which to sample `count` frames. The first and last are held to fill the rest."""
    spare = max(length - 1 - (count - 1) / pace, 0)
    times = (np.arange(length) - spare * rng.random()) * pace
    for spread, every in ((config.warp_frames, 10), (config.sway_frames, 25)):
        if spread:
            times += spread * slow_noise(rng, 1, length, 1, every).ravel()
    return times.clip(0, count - 1)


def non_speech_times(speech: tuple[float, ...], count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return times [length] that turn a speaker's own motion into something else: slow grimaces, or chewing."""
    frames, centre = np.arange(length), rng.uniform(speech[0], speech[-1])
    if rng.random() < 0.3:
        return (centre + rng.uniform(1, 3) * np.sin(frames * rng.uniform(0.15, 0.5) + rng.uniform(0, 7))).clip(
            0, count - 1
        )
    moves = np.cumsum(np.c_[rng.uniform(8, 40, length // 8 + 2), rng.uniform(3, 20, length // 8 + 2)]) - rng.uniform(
        8, 30
    )
    poses = np.repeat(centre + np.cumsum(rng.normal(0, 3, len(moves) // 2 + 1)), 2)[1:-1]
    return np.interp(frames, moves, poses).clip(0, count - 1)


def non_speech_frames(
    frames: np.ndarray, speech: tuple[float, ...], length: int, rng: np.random.Generator
) -> np.ndarray:
    """Return features [length, ...] of this face in movement that is not speech, of features [T, ...] that hold poses.

    It jitters, or its own motion is replayed slowly, or a simulated movement goes between its own poses. The result has
    the recording's noise, mean and spread, so that only the way in which it moves tells it from speech.
    """
    flat = frames.reshape(len(frames), -1)
    shown = length if rng.random() < 0.6 else int(rng.integers(min(_SHORTEST_FRAMES, length), length + 1))
    if (kind := rng.random()) < 0.3:
        moved = _jitter(flat, shown, rng)
    elif kind < 0.7:
        moved = resampled(flat, non_speech_times(speech, len(flat), shown, rng))
    else:
        moved = _gesture(flat, speech, shown, rng)
    if len(flat) > 4:
        noise = np.diff(flat, 4, axis=0) / 70**0.5  # what is left of white noise has its own variance
        moved += noise[rng.integers(len(noise), size=shown)] * rng.uniform(0.1, 1)
    moved -= moved.mean(0)
    moved = flat.mean(0) + moved * flat.std(0) / (moved.std(0) + 1e-6)
    held = (np.arange(length) - rng.integers(length - shown + 1)).clip(0, shown - 1)
    return moved[held].reshape(-1, *frames.shape[1:])


def _jitter(flat: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """A tracker's jitter, or twitching lips, once standardised: as quick as speech, but hardly along its main axis."""
    centred = flat - flat.mean(0)
    sizes, times = np.linalg.eigh(centred @ centred.T)
    axes = (times / np.sqrt(sizes.clip(1e-6))).T[::-1][: rng.integers(3, _JITTER_AXES + 1)] @ centred
    axes = axes * rng.lognormal(0, 0.6, (len(axes), 1)) * (1 + rng.random() * normal(rng, *axes.shape))
    axes[0] *= 0.6 * rng.random()
    quick, slow = (slow_noise(rng, 1, length, len(axes), int(every))[0] for every in rng.integers((2, 8), (6, 25)))
    return ((quick + 1.5 * rng.random() * slow) @ axes).astype(np.float32)


def _gesture(flat: np.ndarray, speech: tuple[float, ...], length: int, rng: np.random.Generator) -> np.ndarray:
    curves = move(RATE_HZ * rng.uniform(0.7, 1.3), rng, str(rng.choice(list(MOUTH)))).articulators
    first = rng.integers(min(len(curves) - length, 0), max(len(curves) - length, 0) + 1)
    poses = flat[rng.uniform(speech[0], speech[-1], (2, curves.shape[1])).astype(int).clip(0, len(flat) - 1)]
    directions = (poses[0] - poses[1]) * (1 + rng.random() * normal(rng, *poses.shape[1:]))
    return curves[(first + np.arange(length)).clip(0, len(curves) - 1)].astype(np.float32) @ directions


def resampled(frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    flat = frames.reshape(len(frames), -1).astype(np.float32, copy=False)
    return (cubic_weights(times, len(frames)) @ flat).reshape(-1, *frames.shape[1:])


def with_noise(motion: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    """Add a share of another recording of the batch [B, T, ...], and white noise."""
    if config.crosstalk:
        motion = motion + np.roll(motion, 1, 0) * (
            config.crosstalk * normal(rng, len(motion), *[1] * (motion.ndim - 1))
        )
    # One draw serves the whole batch: random numbers cost more than all the rest.
    return motion + config.noise * normal(rng, *motion.shape[1:]) if config.noise else motion


def occluded(
    motion: np.ndarray, places: np.ndarray, config: AugmentationConfig, rng: np.random.Generator
) -> np.ndarray:
    """Hide a disc of motion [B, T, N, channels] for a while: to a front end, what it cannot see is at rest.

    `places` [B or 1, N or 1, 2] span about -1 to 1.
    """
    if not config.occlusion:
        return motion
    batch, frames = motion.shape[:2]
    near = np.linalg.norm(places - 0.5 * normal(rng, batch, 1, 2), axis=-1) < 0.8
    during = random_spans(rng, batch, frames, *_OCCLUDED_FRAMES) & (rng.random((batch, 1)) < config.occlusion)
    return motion * ~(during[:, :, None] & near[:, None])[..., None]


def random_spans(rng: np.random.Generator, batch: int, frames: int, shortest: int, longest: int) -> np.ndarray:
    """Return a mask [batch, frames] with one run of `shortest` up to `longest` frames in each row."""
    since = np.arange(frames) - rng.integers(frames, size=(batch, 1))
    return (since >= 0) & (since < rng.integers(shortest, longest, (batch, 1)))


def augment_vectors(batch: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    """Vary features [B, T, D] of which nothing is known, but that each has a spread of about 1."""
    return with_noise(batch, config, rng) * np.exp(config.gain * normal(rng, len(batch), 1, batch.shape[2]))


def augment_maps(maps: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    """Vary [B, T, channels, H, W]."""
    batch, _, channels, height, width = maps.shape
    across, down = _warp(batch, width, config, rng, config.mirror), _warp(batch, height, config, rng)
    warp = np.einsum("bij,bkl->bjlik", down, across).reshape(batch, height * width, height * width)
    warped = (maps.reshape(batch, -1, height * width) @ warp).reshape(maps.shape)
    rows, columns = linear_weights(height, _GAIN_KNOTS[0]), linear_weights(width, _GAIN_KNOTS[1])
    uneven = rows @ normal(rng, batch, 1, channels, *_GAIN_KNOTS) @ columns.T
    log_gain = config.gain * normal(rng, batch, 1, channels, 1, 1) + config.uneven_gain * uneven
    warped = with_noise(warped, config, rng) * np.exp(log_gain)
    places = np.dstack(np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij"))
    cells = warped.reshape(*maps.shape[:3], -1).mT
    return occluded(cells, places.reshape(1, -1, 2), config, rng).mT.reshape(maps.shape)


def _warp(
    batch: int, cells: int, config: AugmentationConfig, rng: np.random.Generator, mirror: bool = False
) -> np.ndarray:
    """Return matrices [B, cells, cells] that shift and zoom one axis."""
    middle = (cells - 1) / 2
    places = (np.arange(cells) - middle) * (1 + config.zoom * normal(rng, batch, 1)) * random_sides(batch, mirror, rng)
    places += cells * config.shift * normal(rng, batch, 1)
    return cubic_weights((places + middle).clip(0, cells - 1), cells)


def random_sides(batch: int, mirror: bool, rng: np.random.Generator) -> np.ndarray:
    return np.sign(normal(rng, batch, 1)) if mirror else np.ones((batch, 1), np.float32)
