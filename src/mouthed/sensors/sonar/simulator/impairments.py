"""Channel impairments: what real speakers, rooms and sound cards do to a recording."""

import numpy as np
from scipy import fft
from scipy.signal import lfilter

from mouthed.sensors.sonar.probe import Probe, phasor

_SECOND_PATH_S = (0.0001, 0.003)
_REVERBERATION_DB, _FIRST_REFLECTION_S = -18.0, 0.004  # its energy against that of the sound that causes it
_CHANCE = 0.3  # of each fault, in one recording


def coloration(
    probe: Probe, offsets_hz: np.ndarray, span_db: float, second_path: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a random minimum-phase response at `offsets_hz` from the probe's centre, with a mean power gain of 1."""
    width_hz = max(probe.high_hz - probe.low_hz, 2000)
    in_band = np.abs(offsets_hz) <= width_hz / 2
    # A cepstrum that is short and causal gives a smooth curve, and the phase that goes with it.
    cepstrum = rng.normal(size=(4, 2)).view(complex)[:, 0] / np.arange(1, 5)
    log_gains = cepstrum @ phasor(-np.arange(1, 5)[:, None] * offsets_hz.clip(-width_hz, width_hz) / (3 * width_hz))
    log_gains *= span_db * np.log(10) / 20 / np.ptp(log_gains.real[in_band])
    log_gains.real = np.minimum(log_gains.real, log_gains.real[in_band].max())
    second = second_path * phasor(rng.random() - rng.uniform(*_SECOND_PATH_S) * offsets_hz)
    response = np.exp(log_gains) * (1 + second)
    return (response / np.sqrt(np.square(np.abs(response[in_band])).mean())).astype(np.complex64)


def reverberation(count: int, rate_hz: float, seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Return the spectrum [count] of an impulse, followed by a diffuse tail that falls by 60 dB in `seconds`."""
    first, tail = round(_FIRST_REFLECTION_S * rate_hz), rng.normal(size=(int(seconds * rate_hz), 2)).view(complex)[:, 0]
    tail *= np.logspace(0, -3, len(tail))
    tail *= 10 ** (_REVERBERATION_DB / 20) / (np.linalg.norm(tail) + 1e-30)
    return fft.fft(np.r_[1, np.zeros(first), tail].astype(np.complex64), count)


def damaged(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """Return a recording with some of the faults of real ones. It keeps its times to within a few lost buffers."""
    for fault in (_late_probe, _noise_burst, _zeroed_buffer, _lost_buffer, _slipped_samples):
        if rng.random() < _CHANCE:
            samples = fault(samples, rate_hz, rng)
    return samples.clip(-1, 1).astype(np.float32)


def _late_probe(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    since_s = np.arange(len(samples)) / rate_hz - rng.uniform(0, 0.2)
    faded = samples * np.sin(np.pi / 2 * (since_s / rng.uniform(0.001, 0.1)).clip(0, 1)) ** 2
    return faded + rng.normal(0, 2e-4, len(samples)) * (since_s < 0)


def _noise_burst(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """A cough, a knock or a clap: mostly audible, but with enough ultrasound to bury an echo."""
    count = round(rng.uniform(0.02, 0.4) * rate_hz)
    burst = lfilter([1], [1, -(0.9 ** (48_000 / rate_hz))], rng.normal(size=count)) * np.logspace(0, -1.5, count)
    burst *= np.exp(rng.uniform(-1.5, 1)) * samples.std() / burst.std()
    return samples + np.pad(burst, (int(rng.integers(len(samples))), len(samples)))[: len(samples)]


def _buffer(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> slice:
    first = rng.integers(len(samples))
    return slice(first, first + round(2 ** rng.integers(6, 12) * rate_hz / 48_000))


def _zeroed_buffer(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    samples = samples.copy()
    samples[_buffer(samples, rate_hz, rng)] = 0
    return samples


def _lost_buffer(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    return np.delete(samples, _buffer(samples, rate_hz, rng))


def _slipped_samples(samples: np.ndarray, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """Two clocks that differ, and are kept in step by dropping or repeating a sample."""
    every = round(rng.uniform(0.4, 2) * rate_hz)
    places = np.arange(rng.integers(every), len(samples), every)
    return np.delete(samples, places) if rng.random() < 0.5 else np.insert(samples, places, samples[places])
