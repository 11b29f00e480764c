"""Augmenting echoes as the signals that they are: a change of pace moves their Doppler too.

Each sample holds a real and an imaginary part, and perhaps the sweep.
"""

import numpy as np

from mouthed.sensors.augmentation import AugmentationConfig, linear_weights, normal, occluded
from mouthed.sensors.face.non_speech import move
from mouthed.sensors.sonar.frontend import RATE_HZ

_WOBBLE_FRAMES, _GAIN_FRAMES = 3, 10
_REFLECTORS, _RADIANS = 5, (1.0, 5.0)  # of a made-up face, and how far a unit of movement turns their echoes
_SHARPNESS = -0.75  # of cubic convolution (Keys), which keeps more of a fast echo than Catmull-Rom's -0.5


def resample_echo(frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return frames [T, samples, parts] at other times, given in frames. Where time stands still, nothing moves."""
    samples, echo = frames.shape[1], _complex(frames).ravel()
    ends = np.r_[times, 2 * times[-1] - times[max(len(times) - 2, 0)]]
    places = samples * np.interp(np.arange(len(times) * samples + 1) / samples, np.arange(len(ends)), ends)
    whole, gap = places[:-1].astype(int), (places[:-1] % 1).astype(np.float32)
    before, after = _SHARPNESS * gap * (1 - gap) ** 2, _SHARPNESS * gap**2 * (1 - gap)
    ease = gap**2 * (3 - 2 * gap)
    weights = before, 1 - ease - after, ease - before, after
    moved = sum(weight * echo.take(whole + offset, mode="clip") for offset, weight in enumerate(weights, -1))
    sweep = frames.reshape(len(echo), -1)[whole.clip(0, len(echo) - 1), 2:]
    return _joined(moved * (np.diff(places) > 0), sweep, samples)


def non_speech_echo(frames: np.ndarray, speech: tuple[float, ...], length: int, rng: np.random.Generator) -> np.ndarray:
    """Return the echo of a few reflectors in movement that is not speech, over the recording's own rest."""
    first, last, samples = max(int(speech[0]) - 3, 1), min(int(speech[-1]) + 3, len(frames) - 1), frames.shape[1]
    rest = max(frames[:first], frames[last:], key=len)
    rest = np.resize(np.concatenate([rest, rest[::-1, ::-1]]), (length * samples, frames.shape[2]))
    motion = move(RATE_HZ * samples, rng, rest_s=0.4)
    curves = np.c_[motion.articulators, np.zeros(len(motion.articulators)) if motion.hand is None else 8 * motion.hand]
    curves = curves if motion.head is None else np.c_[curves, motion.head[:, :3] / 5]
    spare = len(curves) - len(rest)
    curves = curves[
        (rng.integers(min(spare, 0), max(spare, 0) + 1) + np.arange(len(rest) + 1)).clip(0, len(curves) - 1)
    ]
    angles = curves @ rng.normal(0, rng.uniform(*_RADIANS), (curves.shape[1], _REFLECTORS)) + rng.uniform(
        0, 7, _REFLECTORS
    )
    changes = np.diff(np.exp(1j * angles) @ rng.random(_REFLECTORS, np.float32))
    changes *= rng.uniform(0.4, 1.2) / (np.sqrt(np.square(np.abs(changes)).mean()) + 1e-6)
    echo = _complex(rest) + changes.astype(np.complex64)
    return _joined(echo / (np.sqrt(np.square(np.abs(echo)).mean()) + 1e-6), rest[:, 2:], samples)


def augment_echoes(batch: np.ndarray, config: AugmentationConfig, rng: np.random.Generator) -> np.ndarray:
    size, frames, samples, _ = batch.shape
    echoes = _complex(batch).reshape(size, -1)

    def wander(every: int) -> np.ndarray:
        knots = frames // every + 2
        return normal(rng, size, knots) @ linear_weights(frames * samples, knots).T

    if config.crosstalk:
        shares = _polar(config.crosstalk * np.abs(normal(rng, size, 1)), 2 * np.pi * rng.random((size, 1), np.float32))
        echoes = echoes + np.roll(echoes, 1, 0)[:, ::-1] * shares
    if config.noise:
        loudness = config.noise * 2**0.5 * rng.random((size, 1), np.float32)
        echoes = echoes + loudness * normal(rng, 2 * frames * samples).view(np.complex64)
    log_gains = config.gain * normal(rng, size, 1) + config.uneven_gain * wander(_GAIN_FRAMES)
    angles = config.turn * normal(rng, size, 1) + config.wobble * wander(_WOBBLE_FRAMES)
    varied = (echoes * _polar(np.exp(log_gains), angles)).view(np.float32).reshape(size, frames, samples, 2)
    return np.concatenate([occluded(varied, np.zeros((1, 1, 2)), config, rng), batch[..., 2:]], -1)


def _complex(frames: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(frames[..., :2], np.float32).view(np.complex64)[..., 0]


def _joined(echo: np.ndarray, sweep: np.ndarray, samples: int) -> np.ndarray:
    """Return frames of an echo [N] and its sweep [N, 0 or 1]."""
    return np.c_[echo.real, echo.imag, sweep].astype(np.float32).reshape(len(echo) // samples, samples, -1)


def _polar(sizes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    return np.stack([sizes * np.cos(angles), sizes * np.sin(angles)], -1).view(np.complex64)[..., 0]
