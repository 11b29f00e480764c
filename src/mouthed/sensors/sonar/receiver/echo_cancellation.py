"""Acoustic echo cancellation (AEC) of the audio played on the carriers. Its echoes mimic motion, and are stronger."""

import numpy as np
from scipy import fft
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import uniform_filter1d

from mouthed.core.audio import Audio
from mouthed.sensors.sonar.probe import Periodic, carriers, phasor
from mouthed.sensors.sonar.receiver.baseband import Baseband
from mouthed.sensors.sonar.receiver.clutter_removal import remove_clutter
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid
from mouthed.sensors.sonar.receiver.synchronization import Aligned

MAX_OFFSET_S = 30.0  # between the starts of the audio and of the recording
_EARLY_S, _LATE_S = 0.002, 0.03  # the echoes that are cancelled, around the direct path
_MARGIN_S = 0.1  # of audio on each side of a stretch, for its echoes and its filters
_RIDGE = 3e-4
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
    """A least-squares FIR filter from every beam's audio to the microphone, fitted to one stretch.

    The modulation is unknown, so it is fitted too: as a mixture of the audio, its Hilbert transform, its square and its
    cube. Two derivatives absorb the remaining error in the offset.
    """

    def __init__(self, played: Audio, offset_s: float, aligned: Aligned, grid: SamplingGrid) -> None:
        """`offset_s` is the time in `played` at which the probe's clock reads zero."""
        self._played, self._offset_s, self._grid = played, offset_s, grid
        self._valid, self._lead = aligned.valid.astype(np.float32), round(_MARGIN_S * grid.rate_hz)
        self._lags = np.arange(-int(_EARLY_S * grid.rate_hz) - 1, int(_LATE_S * grid.rate_hz) + 1)
        parts = self._parts(aligned.first * grid.hop, aligned.samples.size)
        self._size, self._in_band = (
            parts.shape[-1],
            np.abs(fft.fftfreq(parts.shape[-1], 1 / grid.rate_hz)) < grid.reach_hz,
        )
        heard = self._spectrum(aligned.samples, self._valid)
        # The direct path is the loudest by far, and gives a first guess without any filter.
        alone = np.vecdot(parts[0], heard) / (np.vecdot(parts[0], parts[0]) + 1e-30)
        self._mixture = least_squares(self._spectrum(self._samples(alone @ parts), self._valid), heard)
        self._prepare(np.tensordot(self._mixture, parts, 1))
        self._taps = self._solve(heard)
        each = (parts * self._response(self._size)).sum(1)
        self._mixture = least_squares(self._spectrum(self._samples(each), self._valid), heard)
        self._sent = np.tensordot(self._mixture, parts, 1)
        self.echoes = self._samples(self._mixture @ each)  # [periods, L] as last fitted

    def cancel(self, samples: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Refine the filter on samples [periods, L]. Return them without the audio, and within the probe's band."""
        weights = self._valid if weights is None else weights
        left = self._spectrum(samples - self.echoes, weights)
        self._taps = self._taps + self._solve(left)
        self.echoes = self._samples((self._sent * self._response(self._size)).sum(0))
        left = samples - self.echoes
        return (left - self._samples(self._spectrum(left, self._valid, in_band=False))) * self._valid

    def predict(self, first: int, count: int) -> np.ndarray:
        """Return the audio's echoes in any `count` samples of the probe's clock."""
        sent = np.tensordot(self._mixture, self._parts(first, count), 1)
        return fft.ifft((sent * self._response(sent.shape[1])).sum(0))[self._lead :][:count]

    def sidebands(self, delays_s: np.ndarray) -> np.ndarray:
        """Return what the audio adds to each carrier [beams, periods, L] after a delay, up to a factor."""
        return self._samples(self._sent * phasor(-delays_s[:, None] * fft.fftfreq(self._size, 1 / self._grid.rate_hz)))

    def _parts(self, first: int, count: int) -> np.ndarray:
        """Return the spectra [parts, beams, N] of each part of the modulation on its carrier, with margins."""
        grid, size = self._grid, fft.next_fast_len(count + 2 * self._lead, real=True)
        places = 2 * (first - self._lead) + np.arange(2 * size)  # at twice the rate, so that no product aliases
        times_s, reach_hz = self._offset_s + places / (2 * grid.rate_hz), min(2 * grid.reach_hz, 0.7 * grid.rate_hz)
        audio, square, cube = (
            Baseband.of(self._played, 0, reach_hz, times_s[0], times_s[-1], power).at(times_s).real
            for power in (1, 2, 3)
        )
        turned = fft.irfft(-1j * fft.rfft(audio), len(places))
        parts = np.stack([audio, turned, square, cube, np.gradient(audio, axis=1), np.gradient(turned, axis=1)])
        period = carriers(grid.probe, np.arange(2 * grid.length) / (2 * grid.rate_hz)).astype(np.complex64)
        spectra = fft.fft(parts * period.take(places % period.shape[1], 1), overwrite_x=True)
        spectra = np.concatenate([spectra[..., : (size + 1) // 2], spectra[..., -(size // 2) :]], -1)
        return spectra * (np.abs(fft.fftfreq(size, 1 / grid.rate_hz)) < grid.reach_hz)

    def _samples(self, spectra: np.ndarray) -> np.ndarray:
        return fft.ifft(spectra)[..., self._lead : self._lead + self._valid.size].reshape(
            *spectra.shape[:-1], *self._valid.shape
        )

    def _spectrum(self, samples: np.ndarray, weights: np.ndarray, in_band: bool = True) -> np.ndarray:
        padded = np.zeros((*samples.shape[:-2], self._size), np.complex64)
        padded[..., self._lead : self._lead + weights.size] = remove_clutter(samples, weights).reshape(
            *samples.shape[:-2], -1
        )
        return fft.fft(padded, overwrite_x=True) * (self._in_band == in_band)

    def _prepare(self, sent: np.ndarray) -> None:
        """Factor the normal equations for spectra [beams, N]. They are nearly right for the next mixture too."""
        self._sent, lags, heard = sent, self._lags, self._spectrum(self._samples(sent), self._valid)
        gram = fft.ifft(heard.conj()[:, None] * heard)[:, :, lags[:, None] - lags].transpose(0, 2, 1, 3)
        gram = gram.reshape(len(sent) * len(lags), -1)
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().real.max() + 1e-30
        self._factor = cho_factor(gram, overwrite_a=True, check_finite=False)

    def _solve(self, heard: np.ndarray) -> np.ndarray:
        matches = fft.ifft(self._sent.conj() * heard)[:, self._lags]
        return cho_solve(self._factor, matches.ravel(), check_finite=False).reshape(matches.shape)

    def _response(self, size: int) -> np.ndarray:
        taps = np.zeros((len(self._taps), size), np.complex64)
        taps[:, self._lags] = self._taps
        return fft.fft(taps, overwrite_x=True)


def least_squares(parts: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the mixture of parts [P, N] that is nearest to a target [N]."""
    gram = (parts.conj() @ parts.T).astype(complex)
    ridge = np.diag(1e-6 * gram.diagonal().real + 1e-30)
    return np.linalg.solve(gram + ridge, parts.conj() @ target).astype(np.complex64)
