"""Acoustic echo cancellation (AEC) of the audio played on the carriers. Its echoes mimic motion, and are stronger."""

import numpy as np
from scipy import fft
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import uniform_filter1d

from mouthed.core.audio import Audio
from mouthed.sensors.sonar.modulation import analytic
from mouthed.sensors.sonar.probe import Periodic, carriers, phasor
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.clutter_removal import remove_clutter
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid
from mouthed.sensors.sonar.receiver.synchronization import Aligned

MAX_OFFSET_S = 30.0  # between the starts of the audio and of the recording
_EARLY_S, _LATE_S = 0.002, 0.03  # the echoes that are cancelled, around the direct path
_DETECTION_RATIO = 25.0  # the best lag's power over the mean lag's; chance gives about 12


def find_offset_s(played: Audio, aligned: Aligned, probe: Periodic, around_s: float, reach_s: float) -> float | None:
    """Return the time in `played` of the first aligned sample, by whitened cross-correlation; None without a peak."""
    rate_hz, count = aligned.rate_hz, aligned.samples.size
    first_s = max(around_s - reach_s, -count / rate_hz)
    lags = int((min(around_s + reach_s, played.seconds) - first_s) * rate_hz)
    if lags < 1:
        return None
    times_s = first_s + np.arange(lags + count) / rate_hz
    audio = Baseband.of(played, 0, 0.3 * rate_hz, times_s[0], times_s[-1]).at(times_s).real
    heard = remove_clutter(aligned.samples, aligned.valid).ravel() * carriers(probe, np.arange(count) / rate_hz).conj()
    size = fft.next_fast_len(len(times_s))
    products = _whitened(fft.fft(audio, size)) * _whitened(fft.fft(heard, size)).conj()
    offsets_hz = fft.fftfreq(size, 1 / rate_hz)
    products *= (np.abs(offsets_hz) > 50) & (np.abs(offsets_hz) < 0.3 * rate_hz)  # below that lies motion
    power = np.square(np.abs(fft.ifft(products)[:, :lags])).sum(0)
    best = int(power.argmax())
    if not power[best] > _DETECTION_RATIO * np.square(np.abs(products)).sum() / size**2:
        return None
    steps = np.linspace(-1, 1, 9)
    fine = products @ phasor(offsets_hz[:, None] * (best + steps) / rate_hz)
    around = np.square(np.abs(fine)).sum(0)
    top = int(around[1:-1].argmax()) + 1
    left, middle, right = around[top - 1 : top + 2]
    return first_s + (best + steps[top] + np.clip((right - left) / (2 * middle - left - right), -2, 2) / 8) / rate_hz


def _whitened(spectra: np.ndarray) -> np.ndarray:
    sizes = uniform_filter1d(np.abs(spectra), spectra.shape[1] // 100 + 1, mode="wrap")
    return spectra / (sizes + 0.1 * sizes.mean() + 1e-20)


class EchoCanceller:
    """A least-squares FIR filter from every beam's audio to the microphone.

    The modulation is unknown, so it is fitted too: as a mixture of the audio, its Hilbert transform, its square and its
    cube. Two derivatives absorb the remaining error in the offset.
    """

    def __init__(self, played: Audio, offset_s: float, aligned: Aligned, grid: SamplingGrid) -> None:
        self._valid, count = aligned.valid, aligned.samples.size
        offsets_hz = fft.fftfreq(count, 1 / aligned.rate_hz)
        self._in_band = np.abs(offsets_hz) < grid.reach_hz
        self._lags = np.arange(-int(_EARLY_S * aligned.rate_hz) - 1, int(_LATE_S * aligned.rate_hz) + 1)
        clock_s = np.arange(2 * count) / (2 * aligned.rate_hz)  # at twice the rate, so that no product aliases
        first, second, third = (
            Baseband.of(
                played, 0, min(2 * grid.reach_hz, 0.7 * aligned.rate_hz), offset_s, offset_s + clock_s[-1], power
            )
            .at(offset_s + clock_s)
            .real
            for power in (1, 2, 3)
        )
        turned = analytic(fft.rfft(first), len(clock_s)).imag
        parts = np.stack([first, turned, second, third, _derivative(first), _derivative(turned)])
        spectra = fft.fft(parts * carriers(grid.probe, clock_s))[
            ..., np.rint(offsets_hz * count / aligned.rate_hz).astype(int)
        ]
        spectra, heard = spectra * self._in_band, self._spectrum(aligned.samples) * self._in_band
        self._prepare(spectra[0])
        for _ in range(2):
            each = self._spectrum(self._samples((spectra * self._response(heard)).sum(1))) * self._in_band
            self._prepare(np.tensordot(_least_squares(each, heard), spectra, 1))

    def echoes(self, samples: np.ndarray) -> np.ndarray:
        """Return the audio's share of samples [periods, L], which includes all that is outside the probe's band."""
        heard = self._spectrum(samples)
        return (
            self._samples(np.where(self._in_band, (self.sidebands * self._response(heard)).sum(0), heard)) * self._valid
        )

    def _samples(self, spectra: np.ndarray) -> np.ndarray:
        return fft.ifft(spectra).reshape(*spectra.shape[:-1], *self._valid.shape)

    def _spectrum(self, samples: np.ndarray) -> np.ndarray:
        return fft.fft(remove_clutter(samples, self._valid).reshape(*samples.shape[:-2], -1))

    def _prepare(self, sidebands: np.ndarray) -> None:
        """Take the spectra [beams, N] of what the audio adds to each carrier, up to a factor."""
        self.sidebands, lags = sidebands, self._lags
        self._sent = self._spectrum(self._samples(sidebands)).conj() * self._in_band
        gram = fft.ifft(self._sent[:, None] * self._sent.conj())[:, :, lags[:, None] - lags].transpose(0, 2, 1, 3)
        gram = gram.reshape(len(sidebands) * len(lags), -1).astype(complex)
        gram[np.diag_indices_from(gram)] += 1e-6 * gram.diagonal().real.max() + 1e-30
        self._factor = cho_factor(gram, check_finite=False)

    def _response(self, heard: np.ndarray) -> np.ndarray:
        taps, matches = np.zeros_like(self._sent), fft.ifft(self._sent * heard)[:, self._lags]
        taps[:, self._lags] = cho_solve(self._factor, matches.ravel(), check_finite=False).reshape(matches.shape)
        return fft.fft(taps)


def _derivative(audio: np.ndarray) -> np.ndarray:
    return np.gradient(audio, axis=-1)


def _least_squares(parts: np.ndarray, target: np.ndarray) -> np.ndarray:
    gram = (parts.conj() @ parts.T).astype(complex)
    ridge = np.diag(1e-6 * gram.diagonal().real + 1e-30)
    return np.linalg.solve(gram + ridge, parts.conj() @ target).astype(np.complex64)
