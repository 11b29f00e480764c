"""Spoofed facial movement, to train and calibrate the liveness detector.

Everything is at the movement's frame rate, in units of the voice's rms.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq
from scipy.ndimage import gaussian_filter1d

from mouthed.sensors.vibration.bands import FRAME, FRAME_RATE_HZ, movement_band
from mouthed.sensors.vibration.simulator.body import MOTIONS
from mouthed.sensors.vibration.simulator.signals import at_level, direction, peak, resonance
from mouthed.sensors.vibration.utterance import Gesture

_STRETCH_FRAMES = 800
_STRETCHES = {"still": 60, "walking": 50, "turning": 15, "squatting": 8, "swinging": 8}
_NOISE_SHARE = 0.24  # white noise on one axis of the movement, as a share of the loudness that it has in the voice band
_USUAL_VOICE_MS2 = 0.07


class SpoofGenerator:
    """Makes spoofed movement, and adds the same body motion and noise to both classes, so that neither is a cue."""

    def __init__(self, gestures: Sequence[Gesture], rng: np.random.Generator) -> None:
        self._gestures, self._rng = gestures, rng
        kinds = [name for name, count in _STRETCHES.items() for _ in range(count)]
        self._bodies = [movement_band(MOTIONS[name](FRAME * _STRETCH_FRAMES, rng)) / _USUAL_VOICE_MS2 for name in kinds]
        self.forgeries: dict[str, Callable[[Gesture], np.ndarray]] = {
            "loudspeaker": self._loudspeaker,
            "leak": self._leak,
            "shaking": self._shaking,
            "other face": self._other_face,
            "nothing": lambda gesture: np.zeros_like(gesture.movement),
        }

    def forged(self, gesture: Gesture, kind: str | None = None) -> np.ndarray:
        kind = kind or str(self._rng.choice(list(self.forgeries), p=[0.4, 0.12, 0.2, 0.2, 0.08]))
        movement = at_level(self.forgeries[kind](gesture), self._log_uniform(0.05, 3))
        if self._rng.random() < 0.7:  # or a wearer's slow sway would pass for a face
            movement += gaussian_filter1d(gesture.movement, self._log_uniform(15, 40), axis=0)
        noise = _NOISE_SHARE * abs(np.quantile(gesture.loudness, 0.1)) * self._log_uniform(0.7, 1.5)
        return movement + self._rng.normal(0, noise, movement.shape)

    def disturbed(self, movement: np.ndarray) -> np.ndarray:
        rng, frames = self._rng, len(movement)
        for _ in range(rng.choice(3, p=[0.15, 0.75, 0.1])):
            body = self._bodies[rng.integers(len(self._bodies))]
            there_and_back = (rng.integers(_STRETCH_FRAMES // 4) + np.arange(frames)) % (2 * len(body) - 2)
            body = body[np.minimum(there_and_back, 2 * len(body) - 2 - there_and_back)]
            movement = movement + body @ (np.eye(3) + rng.normal(0, 0.2, (3, 3))) * self._log_uniform(0.3, 1.5)
        if rng.random() < 0.5:
            movement = movement + self._rumble(frames) * self._log_uniform(0.02, 0.6)
        return movement + rng.normal(0, self._log_uniform(0.002, 0.05), movement.shape)

    def _loudspeaker(self, gesture: Gesture) -> np.ndarray:
        """A loudspeaker's contact force, which follows the loudness, through a mass-spring resonance."""
        mount_hz, q, slack = self._log_uniform(6, 70), self._rng.uniform(0.5, 4), self._rng.random() ** 3
        push = _filtered(self._force(gesture), lambda hz: slack - (hz / mount_hz) ** 2 * resonance(hz, mount_hz, q))
        return push * direction(self._rng)

    def _leak(self, gesture: Gesture) -> np.ndarray:
        """The loudness itself, smoothed."""
        return gaussian_filter1d(self._force(gesture), self._log_uniform(0.5, 4), axis=0) * direction(self._rng)

    def _shaking(self, gesture: Gesture) -> np.ndarray:
        """Shaking that starts and stops with the speech."""
        gate = gaussian_filter1d(gesture.loudness, self._log_uniform(2, 40))
        return self._rumble(len(gate)) * gate[:, None]

    def _other_face(self, gesture: Gesture) -> np.ndarray:
        """A face that mouths something else meanwhile."""
        other = self._gestures[self._rng.choice(len(self._gestures))].movement
        return other[(self._rng.integers(20, max(len(other) - 20, 21)) + np.arange(len(gesture.loudness))) % len(other)]

    def _force(self, gesture: Gesture) -> np.ndarray:
        """The loudness at a contact: without the sensor's noise, and through another frequency response."""
        clean = np.maximum(gesture.loudness**2 - 1.3 * np.quantile(gesture.loudness, 0.1) ** 2, 0)
        colour = gaussian_filter1d(self._rng.normal(size=len(clean)), self._log_uniform(0.7, 6))
        return (clean ** self._rng.uniform(0.4, 1.1) * np.exp(at_level(colour, self._log_uniform(0.02, 0.2))))[:, None]

    def _rumble(self, frames: int) -> np.ndarray:
        centre_hz, q, order = self._log_uniform(2, 25), self._log_uniform(0.4, 4), self._rng.integers(1, 4)
        noise = self._rng.normal(size=(frames, 3)) @ (self._rng.normal(size=(3, 3)) * self._rng.random((3, 1)) ** 2)
        return at_level(_filtered(noise, lambda hz: peak(hz, centre_hz, q) ** order), 1)

    def _log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self._rng.random()


def _filtered(signal: np.ndarray, response: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    length = 128 * (len(signal) // 128 + 2)
    bins = rfft(signal - signal[0], length, axis=0) * response(rfftfreq(length, 1 / FRAME_RATE_HZ))[:, None]
    return irfft(bins, axis=0)[: len(signal)]
