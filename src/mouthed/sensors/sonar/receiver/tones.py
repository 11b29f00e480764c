"""The continuous-wave (CW) Doppler receiver. A tone gives velocity but no range."""

import numpy as np
from scipy import fft

from mouthed.core.audio import Audio
from mouthed.core.errors import NoSignalError
from mouthed.sensors.sonar.probe import phasor
from mouthed.sensors.sonar.receiver.acquisition import NO_PROBE
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.clutter_removal import clutter_free_differences, remove_clutter
from mouthed.sensors.sonar.receiver.echoes import Echo
from mouthed.sensors.sonar.receiver.synchronization import Aligned

RATE_HZ, REACH_HZ = 400.0, 145.0
_SHORTEST_S = 0.3
_BELOW_AUDIO_HZ = 38.0
_GUARD = 8  # samples at each end and around a break, where the filters ring
_MAX_DRIFT = 3e-4
_BREAK = 0.3  # a step of this share of the tone's amplitude, in one sample, is no motion


def tone_echo(each: list[Aligned], tones_hz: tuple[float, ...], playing: bool) -> Echo:
    """Return one beam's echo. Played audio is removed by a low-pass filter, which also removes very fast motion."""
    valid = np.logical_and.reduce([aligned.valid for aligned in each])
    samples = remove_clutter(np.stack([aligned.samples for aligned in each]), valid)
    if playing:
        size = fft.next_fast_len(len(valid) + round(RATE_HZ))
        gains = 1 / (1 + (fft.fftfreq(size, 1 / RATE_HZ)[:, None] / _BELOW_AUDIO_HZ) ** 16)
        samples = fft.ifft(fft.fft(samples, size, axis=1) * gains, axis=1)[:, : len(valid)].astype(np.complex64)
    changes = clutter_free_differences(samples, valid)
    return Echo(samples, changes, valid, each[0].times_s, RATE_HZ, np.array(tones_hz)[:, None])


def align_tone(audio: Audio, frequency_hz: float, start_s: float, end_s: float) -> Aligned:
    """Demodulate a tone and remove the clock drift, so that the direct path is constant. Each sample is one period."""
    if end_s - start_s < _SHORTEST_S:
        raise NoSignalError(f"is shorter than {_SHORTEST_S} s. Record for longer.")
    times_s = np.arange(start_s, end_s, 1 / RATE_HZ)
    channels = Baseband.of(audio, frequency_hz, REACH_HZ, start_s, end_s).at(times_s)
    samples = channels[np.abs(channels).sum(1).argmax()]
    level = np.quantile(np.abs(samples), 0.75)
    valid = np.abs(samples) > 0.1 * level
    valid[:_GUARD] = valid[-_GUARD:] = False
    steps = samples[1:] * samples[:-1].conj()
    if not np.abs(steps.sum()) > 0.7 * np.vdot(samples, samples).real:
        raise NoSignalError(NO_PROBE)

    changes = np.abs(np.diff(samples, prepend=samples[0]))
    sudden = valid & (changes > max(_BREAK * level, 5 * np.quantile(changes[valid], 0.98)))
    valid &= np.convolve(sudden | ~valid, np.ones(2 * _GUARD + 1), "same") == 0
    runs = [run for run in np.split(np.arange(len(valid)), np.flatnonzero(np.diff(valid)) + 1) if valid[run[0]]]
    drift_hz = _drift_hz([samples[run] for run in runs])
    if not runs or abs(drift_hz) > _MAX_DRIFT * frequency_hz:
        raise NoSignalError(NO_PROBE)
    samples = samples * phasor(-drift_hz * times_s) * valid
    for run in runs:
        samples[run] *= np.exp(-1j * np.angle(samples[run].sum()))
    breaks_s = tuple(times_s[run[0] - _GUARD] for run in runs[1:])
    return Aligned(samples[:, None], valid[:, None], times_s, RATE_HZ, 1e6 * drift_hz / frequency_hz, breaks_s)


def _drift_hz(runs: list[np.ndarray]) -> float:
    """Return the slope of the phase that all the runs share."""
    centred = [np.arange(len(run)) - (len(run) - 1) / 2 for run in runs]
    moment = sum(places @ np.unwrap(np.angle(run)) for places, run in zip(centred, runs, strict=True))
    return float(moment / (sum(places @ places for places in centred) + 1e-9) * RATE_HZ / (2 * np.pi))
