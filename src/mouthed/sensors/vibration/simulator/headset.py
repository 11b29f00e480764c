"""One fitting of a simulated headset, and what it logs from a wearer or from a loudspeaker pressed against it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from mouthed.sensors.vibration.log import GRAVITY_MS2, VibrationLog
from mouthed.sensors.vibration.simulator.body import MOTIONS
from mouthed.sensors.vibration.simulator.people import Person, Script
from mouthed.sensors.vibration.simulator.signals import (
    RATE_HZ,
    at_level,
    band_noise,
    direction,
    peak,
    resonance,
    spectrum,
    waveform,
)


@dataclass(frozen=True)
class HeadsetFit:
    """All that changes when the headset is put on again. Levels are rms over a log, in m/s²."""

    tilt: np.ndarray  # [3, 3]
    strap_hz: np.ndarray  # [3] a resonance on each axis
    voice_axes: np.ndarray  # [3]
    voice_ms2: float
    face_ms2: float
    noise_ms2: float  # on each axis

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        return cls(
            tilt=Rotation.from_rotvec(rng.normal(0, 0.12, 3)).as_matrix(),
            strap_hz=rng.uniform(100, 450, 3),
            voice_axes=rng.normal([0.3, 0.5, 1], 0.15),
            voice_ms2=rng.uniform(0.04, 0.12),
            face_ms2=rng.uniform(0.03, 0.09),
            noise_ms2=rng.uniform(0.002, 0.006),
        )

    def worn(self, person: Person, script: Script, rng: np.random.Generator, motion: str = "still") -> VibrationLog:
        face = at_level(person.movement(script), self.face_ms2)
        return self._log(self._carried(person.voice(script, rng)) + face + MOTIONS[motion](len(face), rng), rng)

    def replayed(self, voice: np.ndarray, rng: np.random.Generator, motion: str = "still") -> VibrationLog:
        """Play a voice [N] at RATE_HZ through a loudspeaker that is held against the headset.

        To the attacker's advantage, the recording and the loudspeaker are perfect. The contact also rectifies: it
        pushes harder while the voice is loud, so the headset moves below 100 Hz in time with the speech, at up to the
        level of a face. The hand that holds the loudspeaker trembles.
        """
        hz, force = spectrum(np.abs(voice) ** rng.uniform(1, 2))
        mount_hz = rng.uniform(8, 60)
        spring = -((hz / mount_hz) ** 2) * resonance(hz, mount_hz, rng.uniform(0.7, 3))
        slack = rng.uniform(0, 1) ** 3 * 1j * hz / (1j * hz + 1)  # the share of the push that moves the whole headset
        push = waveform(force * (spring + slack) / (1 + (hz / 80) ** 8), len(voice))
        coupled = at_level(push * direction(rng), self.face_ms2 * rng.uniform(0.1, 1))
        tremor = band_noise(len(voice), 3, rng.uniform(8, 12), 2, rng) * rng.uniform(0.005, 0.04)
        return self._log(self._carried(voice) + coupled + tremor + MOTIONS[motion](len(voice), rng), rng)

    def _carried(self, voice: np.ndarray) -> np.ndarray:
        hz, bins = spectrum(voice)
        axes = waveform(bins * (1 + 0.7 * peak(hz, self.strap_hz, 2)) * self.voice_axes, len(voice))
        return at_level(axes, self.voice_ms2)

    def _log(self, felt: np.ndarray, rng: np.random.Generator) -> VibrationLog:
        samples = (felt + np.array([0, GRAVITY_MS2, 0])) @ self.tilt + rng.normal(0, self.noise_ms2, felt.shape)
        return VibrationLog(samples, RATE_HZ, simulated=True)
