"""Audio quality at the listeners: simulated demodulation, scored by STOI and signal-to-distortion ratio (SDR)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import fft

from mouthed.core.audio import Audio
from mouthed.sensors.sonar.beamforming import LinearArray
from mouthed.sensors.sonar.emitter.emitter import Emission, Emitter
from mouthed.sensors.sonar.probe import Probe, Sweep, Tones
from mouthed.sensors.sonar.receiver.baseband import Baseband

RATE_HZ = 16_000
_LOWEST_HZ = 50.0
_COMPARED_S = 5.0
_BANDWIDTHS_HZ, _PERIODS_S = (1000, 2000, 4000), (0.05, 0.1, 0.25)


@dataclass(frozen=True)
class Quality:
    stoi: float  # intelligibility, from 0 to 1
    sdr_db: float  # the speech against everything else that is heard


def listen(channels: np.ndarray, emission: Emission, gains: np.ndarray | float = 1.0) -> np.ndarray:
    """Return what is heard [listeners, samples at `RATE_HZ`] of [samples, channels]. `gains` are the elements' own."""
    count = len(channels)
    hz, spectra = fft.rfftfreq(count, 1 / emission.rate_hz), fft.rfft(channels, axis=0) * gains
    arriving = (emission.array.response(emission.angles_deg, hz) @ spectra[..., None])[..., 0].T
    pressure = fft.ifft(arriving * emission.air.transducer(hz, emission.probe.centre_hz), count)
    squared = fft.rfft(np.abs(pressure) ** 2) * emission.air.demodulation(hz) * (hz > _LOWEST_HZ)
    return fft.irfft(squared, round(count * RATE_HZ / emission.rate_hz))


def reference(audio: Audio, count: int) -> np.ndarray:
    """Return the first samples of audio at `RATE_HZ`, as one channel."""
    times_s = np.arange(count) / RATE_HZ
    return Baseband.of(audio, 0, 0.37 * RATE_HZ, 0, times_s[-1]).at(times_s).real.mean(0)


def quality(heard: np.ndarray, wanted: np.ndarray) -> Quality:
    """Return STOI and SDR. The SDR is from coherence, so a fixed filter or delay does not count as distortion."""
    from pystoi import stoi
    from scipy.signal import coherence, welch

    shared, power = coherence(wanted, heard, nperseg=1024)[1], welch(heard, nperseg=1024)[1]
    sdr_db = 10 * np.log10(shared @ power / ((1 - shared) @ power + 1e-30))
    return Quality(round(float(stoi(wanted, heard / heard.std() * wanted.std(), RATE_HZ)), 3), round(float(sdr_db), 1))


def compare_probes(speech: Audio, chosen: Probe) -> Iterator[tuple[Probe, Quality]]:
    """Play speech to one listener on each shape, bandwidth and period, with nothing corrected."""
    for probe in _candidates(chosen):
        rate_hz = 96_000 if probe.high_hz < 35_000 else 240_000
        plain = Emission(
            probe=probe,
            angles_deg=(0,),
            array=LinearArray(1),
            rate_hz=rate_hz,
            equalize=False,
            steps=0,
            allow_audible=True,
        )
        blocks = Emitter(plain, [speech]).blocks(min(speech.seconds, _COMPARED_S))
        heard = listen(np.concatenate([channels for channels, _ in blocks]), plain)[0]
        yield probe, quality(heard, reference(speech, len(heard)))


def _candidates(chosen: Probe) -> Sequence[Probe]:
    centre_hz = chosen.centre_hz
    kinds = list(product(("triangle", "sawtooth"), _BANDWIDTHS_HZ, _PERIODS_S))
    if isinstance(chosen, Sweep):
        kinds.append((chosen.shape, chosen.high_hz - chosen.low_hz, chosen.period_s))  # type: ignore[arg-type]
    sweeps = (Sweep(shape, centre_hz - hz / 2, centre_hz + hz / 2, period_s) for shape, hz, period_s in kinds)
    return [Tones((centre_hz,)), *dict.fromkeys(sweeps)]
