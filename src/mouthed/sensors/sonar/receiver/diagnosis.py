"""Why the probe is not found in a recording: a wrong rate in its header, a band that was cut, or noise suppression."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import fft

from mouthed.core.audio import Audio
from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.probe import Probe, Tones
from mouthed.sensors.sonar.receiver.matched_filter import grid_of
from mouthed.sensors.sonar.receiver.synchronization import Synchronizer
from mouthed.sensors.sonar.receiver.tones import align_tone

_RATES_HZ = 48_000, 44_100, 96_000, 88_200, 192_000, 176_400
_LISTENED_S = 4.0
_BIN_HZ, _CLIFF_BINS, _CLIFF_DB = 250, 4, 18.0  # a filter's edge falls by so much, within so many bins
_BLOCK_S, _FADED_DB = 0.1, 15.0
_SILENT_DB = -100.0  # of full scale: quieter than any microphone

SUPPRESSION = "Turn off noise suppression and echo cancellation, in the recorder and in the system's sound settings."


def why_no_probe(audio: Audio, probe: Probe, start_s: float, end_s: float) -> str | None:
    """Return the cause and its remedy, if the recording shows one."""
    samples = audio.read(round(start_s * audio.rate_hz), round(min(end_s, start_s + _LISTENED_S) * audio.rate_hz))
    size = round(audio.rate_hz / _BIN_HZ)
    if len(samples) < 4 * _BLOCK_S * audio.rate_hz:
        return None
    pieces = samples[: len(samples) // size * size, samples.std(0).argmax()].reshape(-1, size)
    power = np.square(np.abs(fft.rfft(pieces * np.kaiser(size, 12)))) / size + 1e-20  # [pieces, bins]
    return wrong_rate(audio, probe, start_s) or _suppressed(power, probe) or _cut_band(power, probe)


def wrong_rate(audio: Audio, probe: Probe, start_s: float) -> str | None:
    for rate_hz in (hz for hz in _RATES_HZ if hz != audio.rate_hz and probe.high_hz < hz / 2):
        if _holds(replace(audio, rate_hz=rate_hz), probe, start_s * audio.rate_hz / rate_hz):
            cause = f"its sample rate is given as {audio.rate_hz:g} Hz, but the probe in it fits {rate_hz} Hz"
            return f"{cause}. Correct the rate in its header without resampling, or play the probe at its own rate."
    return None


def _holds(audio: Audio, probe: Probe, start_s: float) -> bool:
    end_s = min(start_s + _LISTENED_S, audio.seconds)
    with suppress(NoSignalError):
        if isinstance(probe, Tones):
            return bool(align_tone(audio, probe.low_hz, start_s, end_s).valid.any())
        (synchronizer := Synchronizer(grid_of(probe), start_s)).advance(audio, end_s, final=True)
        return bool(synchronizer.between(start_s, end_s).valid.mean() > 0.7 and len(synchronizer.breaks_s) < 3)
    return False


def _suppressed(power: np.ndarray, probe: Probe) -> str | None:
    """A suppressor lets a steady sound through until it has learned it, and a gate leaves digital silence."""
    blocks = power[: len(power) // (size := round(_BLOCK_S * _BIN_HZ)) * size].reshape(-1, size, power.shape[1]).mean(1)
    in_band_db = 10 * np.log10(blocks[:, int(probe.low_hz / _BIN_HZ) : int(probe.high_hz / _BIN_HZ) + 2].mean(1))
    if in_band_db[:10].max() > in_band_db[len(blocks) // 2 :].max() + _FADED_DB and not power[-1].max() < 1e-19:
        return f"the probe fades away just after it starts, as under noise suppression. {SUPPRESSION}"
    if 10 * np.log10(np.median(blocks.mean(1))) < _SILENT_DB - 10:
        cause = "the probe is not in it, and it is silent: the microphone is muted, or noise suppression left nothing"
        return f"{cause}. Check the input device and its settings."
    return None


def _cut_band(power: np.ndarray, probe: Probe) -> str | None:
    levels_db = 10 * np.log10(power.mean(0))
    above_db = np.maximum.accumulate(levels_db[::-1])[::-1]
    below_db = np.median(np.lib.stride_tricks.sliding_window_view(levels_db, _CLIFF_BINS), 1)
    cliffs = np.flatnonzero(below_db[: -_CLIFF_BINS - 1] - above_db[2 * _CLIFF_BINS :] > _CLIFF_DB) + 2 * _CLIFF_BINS
    if len(cliffs) and 3000 < (edge_hz := (cliffs[-1] - _CLIFF_BINS) * _BIN_HZ) < probe.low_hz:
        cause = f"the probe's band was cut off: nothing above about {edge_hz / 1000:.0f} kHz is left"
        return f"{cause}, as after a lossy codec or resampling. Record WAV at 48 kHz or more, without filters."
    return None
