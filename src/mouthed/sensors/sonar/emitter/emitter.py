"""The emitter: modulating each listener's audio onto their beam, with equalisation and pre-distortion.

It works in cross-faded blocks, so that a WAV file of any length is written in constant memory.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
from scipy import fft

from mouthed.core.audio import MAX_WAV_BYTES, Audio, write_wav
from mouthed.core.errors import MouthedError, about
from mouthed.sensors.sonar.beamforming import LinearArray
from mouthed.sensors.sonar.emitter.demodulation import STEPS, DemodulationModel, ForwardModel, predistort
from mouthed.sensors.sonar.modulation import Modulation
from mouthed.sensors.sonar.probe import Probe, Tones, carriers, phasor
from mouthed.sensors.sonar.receiver.baseband import Baseband

AUDIBLE_BELOW_HZ = 18_000.0
USABLE_SHARE = 0.47  # of the sampling rate; above it a converter's filter cuts, or aliases
_AUDIO_HZ = (60.0, 7500.0)  # motion is sensed below the first
_MIN_AUDIO_HZ = 3000.0
_EDGE_HZ = 300.0
_BLOCK_S, _MARGIN_S = 1.024, 0.032  # a block's ends are thrown away, and the next stretch is faded across
_FADE_S = 0.05
_MAX_BOOST = 10.0  # of the transducer's equaliser
_BASS_HZ = 500.0  # under Berktay's law, equalising below this would use up the modulation depth
_BLOCK_FRAMES = 2**16
_BITS = 24  # quantisation noise falls in the audible band, where the ultrasound does not mask it
_SETTLED_S, _LONGEST_S = 0.1, 4.0


@dataclass(frozen=True, kw_only=True)
class Emission:
    """`angles_deg` has one for each beam. Without them, the beams are added up for one ordinary speaker."""

    probe: Probe
    angles_deg: Sequence[float] = ()
    array: LinearArray = field(default_factory=LinearArray)
    rate_hz: int = 96_000
    modulation: Modulation = "upper"
    depth: float = 0.5  # at the audio's peak
    air: DemodulationModel = field(default_factory=DemodulationModel)
    nulls: bool = True
    equalize: bool = True  # undo the transducer's response, and Berktay's
    steps: int = STEPS  # of pre-distortion
    allow_audible: bool = False
    allow_aliasing: bool = False

    @property
    def channels(self) -> int:
        return self.array.elements if self.angles_deg else 1

    def band_hz(self, with_audio: bool) -> tuple[float, float]:
        """Return the band that is emitted, having checked it."""
        probe, top_hz, audio_hz = self.probe, USABLE_SHARE * self.rate_hz, _AUDIO_HZ[1] * with_audio
        low_hz = probe.low_hz - audio_hz * (self.modulation != "upper")
        if low_hz < AUDIBLE_BELOW_HZ and not self.allow_audible:
            fix = "Raise the band" if probe.low_hz < AUDIBLE_BELOW_HZ else "Use --modulation upper"
            raise MouthedError(f"this reaches down to {low_hz:g} Hz, which is heard. {fix}, or pass --allow-audible.")
        if probe.high_hz + _MIN_AUDIO_HZ * with_audio > top_hz and not self.allow_aliasing:
            cause = f"{self.rate_hz} samples/s carry at most {top_hz:g} Hz cleanly"
            raise MouthedError(f"{cause}. Give a higher --rate or a lower band, or pass --allow-aliasing.")
        return low_hz, probe.high_hz + audio_hz if self.allow_aliasing else min(probe.high_hz + audio_hz, top_hz)


class Emitter:
    """Synthesises each block in the frequency domain, as complex baseband at a few times the audio's rate."""

    def __init__(self, emission: Emission, audio: Sequence[Audio] = ()) -> None:
        probe, (low_hz, high_hz) = emission.probe, emission.band_hz(bool(audio))
        if emission.angles_deg:
            if not len(emission.angles_deg) == len(audio) == len(probe.shifts_s):
                counts = f"{len(audio)} audio files, {len(emission.angles_deg)} angles and {len(probe.shifts_s)} beams"
                raise MouthedError(f"there are {counts}. Give one of each for every listener.")
            emission.array.check(emission.angles_deg, probe.centre_hz)
        self._emission, self._audio = emission, audio
        self._step = max(int(emission.rate_hz / (probe.high_hz - probe.low_hz + 2.6 * _AUDIO_HZ[1])), 1)
        while emission.rate_hz % self._step:
            self._step -= 1
        self.rate_hz = emission.rate_hz // self._step  # of the audio just before modulation
        self._count, self._margin = fft.next_fast_len(int(_BLOCK_S * self.rate_hz), True), int(_MARGIN_S * self.rate_hz)
        self._centre_bin = round(probe.centre_hz * self._count / self.rate_hz)
        self._bins = self._centre_bin + np.rint(fft.fftfreq(self._count) * self._count).astype(int)
        hz, audio_hz = self._bins * self.rate_hz / self._count, fft.rfftfreq(self._count, 1 / self.rate_hz)

        transducer = emission.air.transducer(hz, probe.centre_hz)
        equalizer = transducer.conj() / (np.abs(transducer) ** 2 + (2 * _MAX_BOOST) ** -2) if emission.equalize else 1
        drive = equalizer * _band_pass_gains(hz, low_hz - 2 * _EDGE_HZ, high_hz + 2 * _EDGE_HZ, _EDGE_HZ)
        self._response = (drive * transducer).astype(np.complex64)
        steering = emission.array.weights(emission.angles_deg, hz, emission.nulls) if emission.angles_deg else 1
        self._drive = (drive[:, None, None] * steering).astype(np.complex64).transpose(1, 2, 0).copy()
        top_hz = min(_AUDIO_HZ[1], high_hz - probe.high_hz) + _EDGE_HZ
        self._audible = _band_pass_gains(audio_hz, _AUDIO_HZ[0] - 15, top_hz, 30).astype(np.float32)
        law = emission.air.demodulation
        self._tilt = law(np.array(_BASS_HZ)) / (law(audio_hz) + law(np.array(_BASS_HZ))) if emission.equalize else 1.0
        self._gains = [emission.depth / max(peak, 1e-3) for peak in self._peaks()]

    def blocks(self, seconds: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the channels [samples, channels], and the audio [samples at `rate_hz`, beams] that is on them."""
        total, margin, step = round(seconds * self.rate_hz), self._margin, self._step
        tails = [0.0, 0.0]
        for start in self._starts(seconds):
            audio = self._before_modulation(start)
            pieces = []
            for index, (signal, rate) in enumerate(
                ((self._channels(start, audio), step), (fft.irfft(audio, self._count), 1))
            ):
                kept = signal[:, rate * margin : -rate * margin].T.astype(np.float32)
                fade = _ramp(np.arange(rate * margin) / (rate * margin))[:, None]
                kept[: len(fade)] = kept[: len(fade)] * fade + tails[index]
                tails[index], kept = kept[-len(fade) :] * (1 - fade), kept[: -len(fade)]
                first = rate * (start + margin)
                times_s = (first + np.arange(len(kept))) / (rate * self.rate_hz)
                if index == 0 and not _FADE_S < times_s[0] < times_s[-1] < seconds - _FADE_S:
                    kept *= _ramp(np.minimum(times_s, seconds - times_s) / _FADE_S)[:, None]
                pieces.append(kept[max(-first, 0) : rate * total - first])
            yield pieces[0], pieces[1]

    def chain(self, start: int) -> ForwardModel:
        """Return the forward model of the block that begins at sample `start`."""
        probe, local = self._emission.probe, np.arange(self._count) / self._count
        times_s = start / self.rate_hz + local * self._count / self.rate_hz
        turned = carriers(probe, times_s) * phasor(probe.centre_hz * times_s - self._centre_bin * local)
        return ForwardModel(turned, self._response, self._audible, self._emission.modulation)

    def target(self, start: int) -> np.ndarray:
        """Return the spectra that the squared envelopes of that block should have."""
        return self._spectra(start) * np.array(self._gains, np.float32)[:, None]

    def _starts(self, seconds: float) -> range:
        return range(
            -2 * self._margin, math.ceil(seconds * self.rate_hz) - self._margin, self._count - 3 * self._margin
        )

    def _spectra(self, start: int) -> np.ndarray:
        times_s = (start + np.arange(self._count)) / self.rate_hz
        bands = (Baseband.of(audio, 0, _AUDIO_HZ[1], times_s[0], times_s[-1]) for audio in self._audio)
        audio = np.stack([band.at(times_s).real.mean(0) for band in bands])
        return fft.rfft(audio * self._edges()) * (self._audible * self._tilt).astype(np.float32)

    def _edges(self) -> np.ndarray:
        places = np.arange(self._count)
        return _ramp(2 * np.minimum(places, places[::-1]) / self._margin)

    def _peaks(self) -> np.ndarray:
        peaks = np.zeros(len(self._audio))
        for start in self._starts(max(audio.seconds for audio in self._audio)) if self._audio else ():
            peaks = np.maximum(peaks, np.abs(fft.irfft(self._spectra(start))).max(1))
        return peaks

    def _before_modulation(self, start: int) -> np.ndarray:
        if not self._audio:
            return np.zeros((len(self._emission.probe.shifts_s), self._count // 2 + 1), np.complex64)
        return predistort(self.target(start), self.chain(start), self._emission.steps)

    def _channels(self, start: int, audio: np.ndarray) -> np.ndarray:
        size = self._step * self._count
        spectra = np.zeros((len(self._drive), size), np.complex64)
        spectra[:, self._bins % size] = (self._drive * self.chain(start).modulated(audio)).sum(1)
        return fft.ifft(spectra, overwrite_x=True).real * self._step


def _ramp(along: np.ndarray) -> np.ndarray:
    return (np.sin(np.pi / 2 * np.clip(along, 0, 1)) ** 2).astype(np.float32)


def _band_pass_gains(hz: np.ndarray, low_hz: float, high_hz: float, edge_hz: float) -> np.ndarray:
    """Return gains that are 0 outside the band, and rise to 1 within `edge_hz` of its ends."""
    return _ramp(np.minimum(hz - low_hz, high_hz - hz) / edge_hz)


def write_emission(
    path: Path, emitter: Emitter, emission: Emission, seconds: float, level_db: float, played: Path | None = None
) -> None:
    """`level_db` is the peak against full scale. `played` gets the audio that the receiver must cancel."""
    peak = gain_of(level_db)
    if not 0 < seconds * emission.rate_hz * emission.channels * _BITS / 8 <= MAX_WAV_BYTES:
        raise MouthedError(f"{path}: {seconds:g} s do not fit a WAV file, which holds 4 GiB. Make it shorter.")
    path.parent.mkdir(parents=True, exist_ok=True)
    peaks, beams = np.full(2, 1e-9), len(emission.probe.shifts_s)
    with about(path), tempfile.TemporaryFile(dir=path.parent) as out, tempfile.TemporaryFile(dir=path.parent) as audio:
        for blocks in emitter.blocks(seconds):
            peaks = np.maximum(peaks, [np.abs(block).max(initial=0) for block in blocks])
            out.write(blocks[0].tobytes())
            audio.write(blocks[1].tobytes())
        gain = peak / peaks[0]
        write_wav(path, _scaled(out, emission.channels, gain), emission.rate_hz, emission.channels, _BITS)
        if played:
            write_wav(played, _scaled(audio, beams, min(0.999 / peaks[1], 1)), emitter.rate_hz, beams)


def gain_of(level_db: float) -> float:
    if not -100 <= level_db <= 0:
        raise MouthedError(f"a level of {level_db:g} dB would clip or vanish. Give -100 to 0.")
    return min(10 ** (level_db / 20), 0.999)


def _scaled(file: IO[bytes], channels: int, gain: float) -> Iterator[np.ndarray]:
    file.seek(0)
    while content := file.read(4 * channels * _BLOCK_FRAMES):
        yield np.frombuffer(content, np.float32).reshape(-1, channels) * np.float32(gain)


def probe_loop(probe: Probe, rate_hz: int, level_db: float) -> np.ndarray:
    """Return a seamless loop of the probe: the number of periods that comes nearest to whole samples and cycles."""
    period_s = 0.01 if isinstance(probe, Tones) else probe.period_s
    lengths_s = period_s * np.arange(1, _LONGEST_S / period_s + 1)
    rates_hz = [rate_hz, *(probe.frequencies_hz if isinstance(probe, Tones) else [probe.centre_hz])]
    counts = lengths_s[:, None] * rates_hz
    length_s = lengths_s[np.abs(counts - counts.round()).sum(1).round(4).argmin()]
    blocks = Emitter(Emission(probe=probe, rate_hz=rate_hz, equalize=False)).blocks(length_s + 2 * _SETTLED_S)
    loop = np.concatenate([block[:, 0] for block, _ in blocks])[round(_SETTLED_S * rate_hz) :][
        : round(length_s * rate_hz)
    ]
    return loop * np.float32(gain_of(level_db) / np.abs(loop).max())
