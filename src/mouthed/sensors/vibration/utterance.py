"""A log that holds voiced speech, made ready for the networks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import binary_erosion

from mouthed.core.errors import MouthedError, NoSignalError
from mouthed.sensors.vibration import voice
from mouthed.sensors.vibration.bands import FRAME, Bands, movement_band
from mouthed.sensors.vibration.log import VibrationLog

MIN_RATE_HZ = 760  # a nominal 800 Hz, on a clock that runs slow
FULL_RATE_HZ = 950
MIN_SECONDS, MAX_SECONDS = 0.7, 60
MIN_VOICED_S = 0.16
HOP_S = 0.02
_FRAMES_PER_HOP = voice.HOP // FRAME
_MARGIN_FRAMES = 30  # the mouth opens before the voice starts, and closes after it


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
    signal: np.ndarray  # [N] the voice along its main axis
    sounding: np.ndarray  # [hops] where the voice is
    harmonics: np.ndarray  # [sounding hops, voice.CHANNELS]
    voice_ms2: float  # that rms
    simulated: bool = False
    narrow: bool = False  # narrowband: the sampling rate was too low for the whole voice band

    @classmethod
    def of(cls, log: VibrationLog) -> Self:
        """Raise, saying why, unless the log can be verified."""
        _refuse_size(log)
        utterance = replace(cls._measured(Bands.of(log)), simulated=log.simulated, narrow=log.rate_hz < FULL_RATE_HZ)
        if utterance.voiced_s < MIN_VOICED_S:
            raise NoSignalError(
                f"has {utterance.voiced_s:.2f} s of voiced speech, and {MIN_VOICED_S} s are needed. "
                "Speak aloud with the headset on: a whispered or silent command cannot be verified."
            )
        return utterance

    @classmethod
    def _measured(cls, bands: Bands, *, all_of_it: bool = False) -> Self:
        signal = voice.main_axis(bands.voice)
        spectra = voice.spectra(voice.windows(signal))
        sounding = voice.sounding(spectra) | all_of_it
        level = float(signal[np.repeat(sounding, voice.HOP)[: len(signal)]].std()) if sounding.any() else 0
        if not level:
            return cls(bands, signal, sounding, np.zeros((0, voice.CHANNELS), np.float32), 0)
        described = voice.harmonics(spectra[sounding] * (1 / level))
        return cls(Bands(bands.voice / level, bands.movement / level), signal / level, sounding, described, level)

    @property
    def voiced_s(self) -> float:
        return HOP_S * int(voice.periodic(self.harmonics).sum())

    def narrowed(self) -> Self:
        """Return this utterance as a slower sensor would have logged it, if any of the voice is left."""
        slower = self._measured(self.bands.narrowed())
        return slower if len(slower.harmonics) else self

    def gesture(self) -> Gesture:
        """Return the stretch that holds the speech, for liveness detection. The silence around it is no evidence."""
        first, last = _FRAMES_PER_HOP * np.flatnonzero(self.sounding)[[0, -1]]
        loudness = movement_band(np.sqrt((self.bands.voice.T**2).sum(0))[:, None])[:, 0]
        return Gesture(loudness, self.bands.movement)[max(first - _MARGIN_FRAMES, 0) : last + _MARGIN_FRAMES]

    def silence(self) -> Self | None:
        """Return the pauses alone as an utterance, for the control of session leakage. None if there are too few."""
        energies = voice.energy(voice.windows(self.signal))
        quiet = binary_erosion(~self.sounding & (energies < 3 * np.quantile(energies, 0.05)), border_value=1)
        frames = self.bands.pack()
        kept = frames[np.repeat(quiet, _FRAMES_PER_HOP)[: len(frames)]]
        if len(kept) < 10:
            return None
        pauses = self._measured(Bands.unpack(kept), all_of_it=True)
        return pauses if len(pauses.harmonics) else None


def _refuse_size(log: VibrationLog) -> None:
    if log.rate_hz < MIN_RATE_HZ:
        raise NoSignalError(
            f"is too slow for a voice: {log.rate_hz:.0f} Hz, and {MIN_RATE_HZ} Hz are needed. Log at 1000 Hz "
            "(Android gives 200 Hz unless the app has the HIGH_SAMPLING_RATE_SENSORS permission)."
        )
    if log.seconds < MIN_SECONDS:
        raise NoSignalError(f"is too short: {log.seconds:.2f} s, and {MIN_SECONDS} s are needed. Say a whole command.")
    if log.seconds > MAX_SECONDS:
        raise MouthedError(
            f"is too long: {log.seconds:.0f} s, where {MAX_SECONDS} s are allowed. Cut out one sentence."
        )
