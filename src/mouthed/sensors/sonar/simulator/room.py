"""The room simulator: direct path, walls, side lobes, moving people and noise, at one microphone beside the array.

Levels are relative to the echo of a mouth at 1.5 m.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import iirpeak, lfilter

from mouthed.core.audio import Audio
from mouthed.core.kernels import kernel
from mouthed.sensors.sonar.beamforming import LinearArray
from mouthed.sensors.sonar.modulation import Modulation, envelope
from mouthed.sensors.sonar.probe import SOUND_M_S, Probe, carriers, phasor
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.simulator.bodies import Reflectors
from mouthed.sensors.sonar.simulator.impairments import coloration, reverberation

REFERENCE_M = 1.5
_MOUTH = 0.002  # of full scale
_ABSORPTION_DB_M = 0.55
_AUDIO_HZ = 4000
_MOTION_HZ = 200.0
_MARGIN_S = 0.08  # more than the longest echo takes
BABBLE_RATE_HZ = 8000
_BABBLE_PEAK = 0.5


@dataclass(frozen=True)
class SeatedPerson:
    angle_deg: float
    distance_m: float
    parts: Sequence[Reflectors]


@dataclass(frozen=True)
class Room:
    rate_hz: int = 96_000
    start_s: float = 0.0  # how long the probe had been playing when the recording began
    drift_ppm: float = 0.0  # how much faster the emitter's clock runs
    direct_db: float = 30.0  # for each beam, give or take 3
    walls: int = 6  # between 0.8 and 4 m, each -5 to 15 dB in each beam
    noise_db: float = -20.0  # within 2 kHz
    mismatch: float = 0.2  # between the array's elements, which fills its nulls to about -23 dB
    modulation: Modulation = "upper"
    coloration_db: float = 0.0  # how much the speaker and the microphone together vary over the probe's band
    second_path: float = 0.0  # the amplitude of a second speaker or a desk, against the first
    reverberation_s: float = 0.0  # the time in which the room's diffuse echo falls by 60 dB


def record(
    probe: Probe,
    people: Sequence[SeatedPerson],
    seconds: float,
    room: Room,
    rng: np.random.Generator,
    played: Audio | None,
) -> np.ndarray:
    """Return the microphone's samples. Person i is on beam i, and `played` begins with the probe."""
    step = max(int(room.rate_hz / (probe.high_hz - probe.low_hz + 2.5 * _AUDIO_HZ)), 2)
    rate_hz, margin = room.rate_hz / step, round(_MARGIN_S * room.rate_hz / step)
    times_s = (np.arange(fft.next_fast_len(int(seconds * rate_hz) + 2 * margin, True)) - margin) / rate_hz
    probe_s = room.start_s + times_s * (1 + 1e-6 * room.drift_ppm)
    beams = carriers(probe, probe_s)
    if played:
        audio = Baseband.of(played, 0, _AUDIO_HZ * 0.8, probe_s[0], probe_s[-1]).at(probe_s).real
        beams *= envelope(fft.rfft(audio), len(times_s), room.modulation)

    heard = _static_clutter(beams, probe.centre_hz, rate_hz, room, rng)
    for person, gains in zip(people, _side_lobes(people, probe.centre_hz, room, rng), strict=True):
        arriving = gains.astype(np.complex64) @ beams[: len(gains)]
        for part in person.parts:
            _add_echo(heard, arriving, part, person.distance_m, probe.centre_hz, times_s)
    if room.coloration_db or room.second_path or room.reverberation_s:
        offsets_hz = fft.fftfreq(len(heard), 1 / rate_hz)
        response = coloration(probe, offsets_hz, room.coloration_db, room.second_path, rng)
        heard = fft.ifft(fft.fft(heard) * response * reverberation(len(heard), rate_hz, room.reverberation_s, rng))
    noise = rng.standard_normal(2 * len(heard), np.float32).view(np.complex64)
    heard += noise * np.float32(10 ** (room.noise_db / 20) * (rate_hz / 4000) ** 0.5)
    samples = _passband(heard, probe.centre_hz * probe_s, step)
    return (_MOUTH * samples[step * margin :][: round(seconds * room.rate_hz)]).clip(-1, 1)


def _static_clutter(
    beams: np.ndarray, centre_hz: float, rate_hz: float, room: Room, rng: np.random.Generator
) -> np.ndarray:
    paths_m = np.r_[0.04, 2 * rng.uniform(0.8, 4, room.walls)]
    levels_db = np.c_[room.direct_db + rng.uniform(-3, 3, len(beams)), rng.uniform(-5, 15, (len(beams), room.walls))]
    gains = (10 ** (levels_db / 20) * phasor(rng.random(levels_db.shape))).astype(np.complex64)
    delays = phasor(-paths_m[:, None] / SOUND_M_S * (centre_hz + fft.fftfreq(beams.shape[1], 1 / rate_hz)))
    return fft.ifft((gains @ delays * fft.fft(beams)).sum(0))


def _side_lobes(people: Sequence[SeatedPerson], centre_hz: float, room: Room, rng: np.random.Generator) -> np.ndarray:
    """Return how each beam reaches each person [people, beams]. An element is weaker off its axis."""
    array, angles_deg = LinearArray(), [person.angle_deg for person in people]
    errors = 1 + room.mismatch * rng.normal(0, 0.5**0.5, (array.elements, 2)).view(complex)
    gains = array.pattern(errors * array.weights(angles_deg, np.array([centre_hz]))[0], np.array(angles_deg), centre_hz)
    return gains * np.cos(np.radians(angles_deg))[:, None]


def _add_echo(
    heard: np.ndarray, arriving: np.ndarray, part: Reflectors, distance_m: float, centre_hz: float, times_s: np.ndarray
) -> None:
    """Add what returns of `arriving`, through a delay line whose taps follow the reflectors."""
    rate_hz, moments_s = 1 / (times_s[1] - times_s[0]), np.arange(times_s[0], times_s[-1] + 0.01, 1 / _MOTION_HZ)
    ranges_m, weights = (np.ascontiguousarray(each, np.float32) for each in (part.ranges_m, part.weights))
    at, lags_per_m = (moments_s * part.fps).clip(0, len(ranges_m) - 1), 2 * rate_hz / SOUND_M_S
    first = int((distance_m + ranges_m.min()) * lags_per_m)
    count = int((distance_m + ranges_m.max()) * lags_per_m) + 2 - first
    taps = _taps(ranges_m, weights, at, 2 * centre_hz / SOUND_M_S, lags_per_m, distance_m * lags_per_m - first, count)
    loss = (REFERENCE_M / distance_m) ** 2 * 10 ** (2 * (REFERENCE_M - distance_m) * _ABSORPTION_DB_M / 20)
    level = part.level * loss / np.sqrt(np.mean(np.abs(taps.sum(0)) ** 2))
    taps *= level * np.exp(-4j * np.pi * centre_hz * distance_m / SOUND_M_S)
    _delay_line(heard, np.pad(arriving, (first + count, 0), "wrap"), taps, rate_hz / _MOTION_HZ)


@kernel(fastmath=True)
def _taps(
    ranges_m: np.ndarray, weights: np.ndarray, at: np.ndarray, turns_per_m: float, lags_per_m: float, lag: float,
    count: int,
) -> np.ndarray:  # fmt: skip
    """Return taps [count, moments] of reflectors [T, N] at the frames `at`. They move on Catmull-Rom curves.

    Each echo is shared between the two nearest whole delays.
    """
    f, last, size = np.float32, len(ranges_m) - 1, ranges_m.shape[1]
    taps = np.zeros((count, len(at)), np.complex64)
    real, imaginary, delays = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    for moment, place in enumerate(at):
        now, t = int(place), place % 1
        before, after, beyond = max(now - 1, 0), min(now + 1, last), min(now + 2, last)
        a, b = f(t * (1 - t) * (t - 1) / 2), f(1 + t * t * (3 * t - 5) / 2)
        c, d = f(t * (1 + t * (4 - 3 * t)) / 2), f(t * t * (t - 1) / 2)
        for i in range(size):
            range_m = a * ranges_m[before, i] + b * ranges_m[now, i] + c * ranges_m[after, i] + d * ranges_m[beyond, i]
            weight = a * weights[before, i] + b * weights[now, i] + c * weights[after, i] + d * weights[beyond, i]
            # Taylor series of a quarter of the angle, doubled twice: unlike `sin`, they run in vector registers.
            turns = range_m * f(turns_per_m)
            x = (np.rint(turns) - turns) * f(np.pi / 2)
            sin = x * (f(1) - x * x * (f(1 / 6) - x * x * (f(1 / 120) - x * x * f(1 / 5040))))
            cos = f(1) - x * x * (f(1 / 2) - x * x * (f(1 / 24) - x * x * f(1 / 720)))
            sin, cos = f(2) * sin * cos, cos * cos - sin * sin
            real[i], imaginary[i] = weight * (cos * cos - sin * sin), weight * f(2) * sin * cos
            delays[i] = range_m * f(lags_per_m) + f(lag)
        for tap in range(count):
            x, y = f(0), f(0)
            for i in range(size):
                share = max(f(1) - abs(delays[i] - f(tap)), f(0))
                x, y = x + share * real[i], y + share * imaginary[i]
            taps[tap, moment] = complex(x, y)
    return taps


@kernel(fastmath=True)
def _delay_line(heard: np.ndarray, arriving: np.ndarray, taps: np.ndarray, hop: float) -> None:
    """Add `arriving`, in which the last tap's delay starts at 1, through taps that change evenly over `hop` samples."""
    for moment in range(int(np.ceil(len(heard) / hop))):
        first, last = int(np.ceil(moment * hop)), min(int(np.ceil((moment + 1) * hop)), len(heard))
        for tap in range(len(taps)):
            slope = np.complex64((taps[tap, moment + 1] - taps[tap, moment]) / hop)
            start = np.complex64(taps[tap, moment] + slope * (first - moment * hop))
            out, source = heard[first:last], arriving[first + len(taps) - tap :]
            for i in range(len(out)):
                out[i] += (start + slope * np.float32(i)) * source[i]


def _passband(amplitudes: np.ndarray, turns: np.ndarray, step: int) -> np.ndarray:
    """Return the real part of amplitudes times exp(2 pi j turns), at `step` times their rate."""
    count = len(amplitudes)
    centre = round((turns[1] - turns[0]) * count)
    shifted = fft.fftshift(
        fft.fft((amplitudes * phasor(turns - centre * np.arange(count) / count)).astype(np.complex64))
    )
    bins = centre - count // 2 + np.arange(count)
    spectrum = np.zeros(step * count // 2 + 1, np.complex64)
    kept = (bins > 0) & (bins < len(spectrum) - 1)
    spectrum[bins[kept]] = shifted[kept]
    return fft.irfft(spectrum, step * count) * np.float32(step / 2)


def babble(seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Return speech-like audio to play on a carrier: at `BABBLE_RATE_HZ`, with a peak modulation depth of 0.5."""
    times_s = np.arange(round(seconds * BABBLE_RATE_HZ)) / BABBLE_RATE_HZ

    def wander(per_s: float) -> np.ndarray:
        knots = rng.normal(size=int(seconds * per_s) + 2)
        return np.interp(times_s * per_s, np.arange(len(knots)), knots)

    turns = np.cumsum(rng.uniform(95, 240) * np.exp(0.12 * wander(5))) / BABBLE_RATE_HZ
    angles = (2 * np.pi * (turns % 1)).astype(np.float32)
    buzz = sum(np.sin(harmonic * angles) / harmonic for harmonic in range(1, 11)) + 0.1 * rng.normal(size=len(angles))
    formants = (lfilter(*iirpeak(rng.uniform(*band), 3, BABBLE_RATE_HZ), buzz) for band in ((300, 800), (900, 2200)))
    audio = (buzz + sum(np.exp(0.7 * wander(8)) * formant for formant in formants)) * np.clip(wander(8) + 0.6, 0, 1.5)
    return (_BABBLE_PEAK * audio / np.abs(audio).max()).astype(np.float32)
