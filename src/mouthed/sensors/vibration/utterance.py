"""A log that holds voiced speech, made ready for the networks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.ndimage import binary_erosion

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.bands import FRAME, VOICE_RATE_HZ, Bands, movement_band
from mouthed.sensors.vibration.damage import Damage, mended
from mouthed.sensors.vibration.log import VibrationLog

MIN_RATE_HZ = 760  # a nominal 800 Hz, on a clock that runs slow
FULL_RATE_HZ, NARROW_RATE_HZ = 950, 800
RATE_TOLERANCE = 0.96  # two sensors whose rates are closer than this ratio count as alike
MIN_SECONDS, MAX_SECONDS = 0.7, 60
MIN_VOICED_S = 0.16
HOP_S = 0.02
_FRAMES_PER_HOP = voice.HOP // FRAME
_MARGIN_FRAMES = 30  # the mouth opens before the voice starts, and closes after it
_DAMAGED_SHARE = 0.03  # of a window, past which its frame is left out
_MAX_DAMAGED_FRAMES = 0.25  # of the voice's
# Movement whose rms is above either is the body's, since a face gives less than half as much.
_MOVING_VOICES, _MOVING_G = 2.5, 0.015


@dataclass(frozen=True)
class Gesture:
    """The loudness and the movement that liveness detection compares, at the movement's frame rate."""

    loudness: np.ndarray  # [T]
    movement: np.ndarray  # [T, 3]

    def __len__(self) -> int:
        return len(self.loudness)

    def __getitem__(self, frames: slice) -> Gesture:
        return Gesture(self.loudness[frames], self.movement[frames])


@dataclass(frozen=True)
class Utterance:
    """Everything is in units of the voice's rms, so a log's own units and gain do not matter."""

    bands: Bands
    voice_axis: np.ndarray  # [3] the direction in which the voice is strongest
    signal: np.ndarray  # [N] the voice along it
    sounding: np.ndarray  # [hops] where the voice is
    intact: np.ndarray  # [hops] where no sample was lost or clipped
    harmonics: np.ndarray  # [sounding hops, features]
    voice_ms2: float  # that rms
    simulated: bool = False
    rate_hz: float = VOICE_RATE_HZ  # of the sensor, or less if the voice was narrowed
    ramped_for_hz: float = 0  # the rate that `narrowed` has cut it to
    damage: str = ""  # what the device did to the log, and the remedy

    @classmethod
    def of(cls, log: VibrationLog) -> Self:
        """Raise, saying why, unless the log can be verified."""
        _refuse_size(log := mended(log))
        bands, damage = Bands.of(log), Damage.of(log)
        intact = _intact_hops(log, damage, len(bands.voice))
        facts: dict[str, Any] = {
            "simulated": log.simulated,
            "rate_hz": log.rate_hz,
            "damage": damage.causes[0] if damage else "",
        }
        utterance = cls._measured(bands, intact, **facts)
        if damage and _damaged_share(utterance) > _MAX_DAMAGED_FRAMES:
            raise MouthedError(f"too much of the voice is damaged: {utterance.damage}")
        if utterance.voiced_s < MIN_VOICED_S:
            doubt = "" if utterance.gravity.any() else " It shows no gravity either: is it a gyroscope's log?"
            raise NoSignalError(
                f"has {utterance.voiced_s:.2f} s of voiced speech, and {MIN_VOICED_S} s are needed. "
                f"Speak aloud with the headset on: a whispered or silent command cannot be verified.{doubt}"
            )
        return utterance

    @classmethod
    def _measured(cls, bands: Bands, intact: np.ndarray, *, all_of_it: bool = False, **facts: Any) -> Self:
        signal = bands.voice @ (axis := voice.main_axis(bands.voice))
        frames = voice.windows(signal)
        sounding = (voice.sounding(frames) | all_of_it) & intact
        voiced = signal[np.repeat(sounding, voice.HOP)[: len(signal)]]
        if not (level := math.sqrt(voiced @ voiced / max(len(voiced), 1))):
            nothing = np.zeros((0, voice.CHANNELS["detailed"]), np.float32)
            return cls(bands, axis, signal, sounding, intact, nothing, 0, **facts)
        scaled, described = bands.scaled(1 / level), voice.harmonics(voice.spectra(frames[sounding] * (1 / level)))
        return cls(scaled, axis, signal / level, sounding, intact, described, level, **facts)

    def _changed(self, bands: Bands, rate_hz: float) -> Self:
        facts: dict[str, Any] = {"simulated": self.simulated, "rate_hz": rate_hz, "damage": self.damage}
        changed = self._measured(bands, self.intact, **facts)
        return replace(changed, voice_ms2=changed.voice_ms2 * self.voice_ms2) if len(changed.harmonics) else self

    @property
    def voiced_s(self) -> float:
        return HOP_S * int(voice.periodic(self.harmonics).sum())

    @property
    def narrow(self) -> bool:
        """Narrowband: the sampling rate was too low for the whole voice band."""
        return self.rate_hz < FULL_RATE_HZ

    @cached_property
    def gravity(self) -> np.ndarray:
        """The steady part [3] if it is far larger than the voice and the movement. Otherwise zeros."""
        steady, movement = self.bands.steady, self.bands.movement.T
        return steady if steady @ steady > 10**2 + 4 * np.vdot(movement, movement) / movement.shape[1] else np.zeros(3)

    @cached_property
    def is_moving(self) -> bool:
        """Whether the body moved during the speech, as in walking or turning the head."""
        limit = min(_MOVING_VOICES, _MOVING_G * np.linalg.norm(self.gravity) or np.inf)
        return bool(self.bands.movement[self._speech].var(0).sum() > limit**2)

    def narrowed(self, rate_hz: float = NARROW_RATE_HZ) -> Self:
        """Return this utterance as a slower sensor would have logged it, if any of the voice is left."""
        if self.ramped_for_hz == rate_hz:
            return self
        return replace(self._changed(self.bands.narrowed(rate_hz), rate_hz), ramped_for_hz=rate_hz)

    def at_most(self, rate_hz: float) -> Self:
        """Return this utterance with no more of the voice band than a sensor at `rate_hz` keeps."""
        return self.narrowed(rate_hz) if rate_hz < min(RATE_TOLERANCE * self.rate_hz, FULL_RATE_HZ) else self

    def with_signs(self, signs: np.ndarray) -> Self:
        """Return this utterance with each axis multiplied by one of `signs` [3]."""
        return self._changed(self.bands.scaled(signs.astype(np.float32)), self.rate_hz)

    @property
    def _speech(self) -> slice:
        first, last = _FRAMES_PER_HOP * np.flatnonzero(self.sounding)[[0, -1]]
        return slice(max(first - _MARGIN_FRAMES, 0), last + _MARGIN_FRAMES)

    def gesture(self) -> Gesture:
        """Return the stretch that holds the speech, for liveness detection. The silence around it is no evidence."""
        loudness = movement_band(np.sqrt(voice.energy(self.bands.voice))[:, None])[:, 0]
        return Gesture(loudness, self.bands.movement)[self._speech]

    def silence(self) -> Self | None:
        """Return the pauses alone as an utterance, for the control of session leakage. None if there are too few."""
        energies = voice.energy(voice.windows(self.signal))
        quiet = binary_erosion(~self.sounding & (energies < 3 * np.quantile(energies, 0.05)), border_value=1)
        frames = self.bands.pack()
        kept = frames[np.repeat(quiet, _FRAMES_PER_HOP)[: len(frames)]]
        if len(kept) < 10:
            return None
        pauses = self._measured(Bands.unpack(kept), np.ones(1, bool), all_of_it=True)
        return pauses if len(pauses.harmonics) else None


def _intact_hops(log: VibrationLog, damage: Damage | None, length: int) -> np.ndarray:
    if damage is None:
        return np.ones(-(-length // voice.HOP), bool)
    places = (np.unique(damage.samples) * (VOICE_RATE_HZ / log.rate_hz)).astype(int)
    shares = np.bincount(places, minlength=length)[:length] * (VOICE_RATE_HZ / log.rate_hz)
    return voice.windows(shares).sum(1) < _DAMAGED_SHARE * voice.WINDOW.sum()


def _damaged_share(utterance: Utterance) -> float:
    """Of the frames from the first sound to the last, since a gap leaves no sound behind."""
    heard = np.flatnonzero(voice.sounding(voice.windows(utterance.signal)))
    return 1 - utterance.intact[heard[0] : heard[-1] + 1].mean() if len(heard) else 1 - utterance.intact.mean()


def refuse_slow(rate_hz: float, remark: str = "") -> None:
    if not rate_hz >= MIN_RATE_HZ:
        raise MouthedError(
            f"is too slow for a voice: {rate_hz:.0f} Hz{remark}, and {MIN_RATE_HZ} Hz are needed. Log at 1000 Hz "
            "(Android gives 200 Hz unless the app has the HIGH_SAMPLING_RATE_SENSORS permission)."
        )


def _refuse_size(log: VibrationLog) -> None:
    refuse_slow(log.rate_hz, " without its repeated samples" * any("polled" in problem for problem in log.problems))
    if log.seconds < MIN_SECONDS:
        raise NoSignalError(f"is too short: {log.seconds:.2f} s, and {MIN_SECONDS} s are needed. Say a whole command.")
    if log.seconds > MAX_SECONDS:
        raise MouthedError(
            f"is too long: {log.seconds:.0f} s, where {MAX_SECONDS} s are allowed. Cut out one sentence."
        )
