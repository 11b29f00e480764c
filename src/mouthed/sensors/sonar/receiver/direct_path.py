"""What the direct path tells: the gain at each moment, and the response of the speaker and the microphone."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from mouthed.sensors.sonar.probe import phasor
from mouthed.sensors.sonar.receiver.clutter_removal import mean_period
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

_WANDER = 0.003  # by which the gain is expected to leave a straight line, from one span to the next
_STEP = 4  # samples that share a gain
_BESIDE_CELLS = 2.2, 3.2  # range cells behind the direct path, in which a near face shows that it disturbs it
_STEADY_GAIN = 0.08  # a change of level between two spans that differs by more from those around it is a jump
_EARLY_CELLS, _NEAR_CELLS, _LATE_CELLS = 1.5, 2.5, 9.0  # of the response; a cell is one over the bandwidth
_STRONG = 0.12  # beyond the near cells, a weaker arrival than this is an object in the room, and no second path
_FLAT = (
    0.1,
    0.2,
)  # the rms deviation below which a response is only the room's echoes, and above which it counts in full


@dataclass(frozen=True)
class Gains:
    """The direct path's complex gain in each span: what is left of the drift, and any gain control."""

    places: np.ndarray  # the sample that each belongs to
    values: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, weights: np.ndarray, grid: SamplingGrid) -> Self:
        """Measure samples [periods, L]. A near face disturbs that while it moves, so there the gains are smoothed."""
        usual = mean_period(samples, weights)[0]
        beside = phasor(-np.outer((0, *_BESIDE_CELLS), grid.offsets_hz / (2 * grid.reach_hz)))
        references = fft.ifft(grid.direct_path(fft.fft(usual)) * beside).conj().T
        own = usual[:, None] * references
        in_spans = partial(np.add.reduceat, indices=np.arange(0, len(samples), grid.span // grid.frames))
        expected, found = in_spans(weights @ own), in_spans((samples * weights) @ references)
        sizes = weights * np.abs(own[:, 0])
        moments = sizes @ np.arange(grid.length) + sizes.sum(1) * grid.length * np.arange(len(samples))
        known = expected[:, 0].real > 0.6 * expected[:, 0].real.max()
        expected, found, places = (
            expected[known],
            found[known],
            in_spans(moments)[known] / in_spans(sizes.sum(1))[known],
        )
        values = found[:, 0] / expected[:, 0]
        disturbance = np.square(np.abs((found - values[:, None] * expected) / found[:, :1])).sum(1)
        trust, bends = 1 / (disturbance / _WANDER**2 + 1e-3), np.diff(np.eye(len(values)), 2, axis=0)
        return cls(places, np.linalg.solve(np.diag(trust) + bends.T @ bends, trust * values))

    def sudden(self) -> list[slice]:
        """Return the samples between which the level jumps, as when the volume is changed."""
        steps = np.diff(np.log(np.abs(self.values) + 1e-9))
        jumps = np.flatnonzero(np.abs(steps - median_filter(steps, 5, mode="reflect")) > _STEADY_GAIN)
        return [slice(int(self.places[jump]), int(self.places[jump + 1])) for jump in jumps]

    def undone(self, samples: np.ndarray) -> np.ndarray:
        """Divide samples [periods, L] by gains that run straight from each span's to the next, and on at the ends."""
        places, values = self.places, self.values
        if len(places) > 1:
            places, values = (np.r_[2 * each[0] - each[1], each, 2 * each[-1] - each[-2]] for each in (places, values))
        steps = np.arange(_STEP // 2, samples.size + _STEP, _STEP)
        inverse = (1 / (np.interp(steps, places, values) + 1e-9)).astype(np.complex64)
        return samples * inverse.repeat(_STEP)[: samples.size].reshape(samples.shape)


def flutter(moving: np.ndarray, usual: np.ndarray, valid: np.ndarray, grid: SamplingGrid) -> float:
    """Return how roughly the direct path's gain changes in the quieter frames, beyond what noise explains.

    Noise turns the gain's phase as much as it changes its size. A suppressor changes only the size.
    """
    frames = usual.reshape(grid.frames, grid.hop)
    gains = (
        np.vecdot(frames, moving.reshape(-1, *frames.shape)) / (np.vecdot(usual, usual).real / grid.frames + 1e-30)
    ).ravel()
    steps = np.diff(gains[valid.ravel()[:: grid.hop]])
    size, phase = np.median(np.abs([steps.real, steps.imag]), 1)
    return float(max(size - 1.5 * phase, 0))


def device_response(usual: np.ndarray, nearest_s: float, grid: SamplingGrid) -> np.ndarray:
    """Return the response [L] that colours every echo as it colours the direct path of the mean period [L].

    It is fitted as a short FIR filter, which ends well before the nearest person, and has a mean power gain of 1.
    """
    cell_s = 1 / (2 * grid.reach_hz)
    cells, shapes, solver = _response_fit(grid)
    taps = (fft.fft(usual) * (grid.spectrum * grid.shifts).conj()) @ solver  # [beams, taps]
    main = taps[:, np.abs(cells) <= 0.5].sum(1)
    taps = main.conj() @ taps  # the beams' gains differ, and what colours them does not
    strong = np.convolve(np.square(np.abs(taps)), np.ones(5), "same") > np.square(_STRONG * np.abs(taps).max())
    response = (taps * ((cells <= _NEAR_CELLS) | strong) * (cells <= max(nearest_s / cell_s - 2.5, 1.5))) @ shapes
    return _centred(response, grid)


def _centred(response: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Take out a response's gain and its mean delay, which the search for a person's range counts too."""
    power = np.square(np.abs(grid.spectrum))
    shares, seen = power / power.sum(), response * np.abs(grid.matched)
    response = response * phasor(
        -grid.offsets_hz * grid.probe.period_s * np.angle(np.vdot(seen[:-1], seen[1:])) / (2 * np.pi)
    )
    response *= np.exp(-1j * np.angle(response @ shares)) / (np.sqrt(np.square(np.abs(response)) @ shares) + 1e-30)
    deviation = np.sqrt(np.square(np.abs(response - 1)) @ shares)
    return (1 + (response - 1) * np.interp(deviation, _FLAT, (0, 1))).astype(np.complex64)


@lru_cache(8)
def _response_fit(grid: SamplingGrid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the taps' delays in cells, their spectra [taps, L], and their ridge regression [L, taps]."""
    cells = np.arange(-_EARLY_CELLS, _LATE_CELLS + 0.1, 0.5)
    shapes = phasor(-np.outer(cells, grid.offsets_hz / (2 * grid.reach_hz)))
    weighted = shapes.conj() * np.sqrt(grid.taper(grid.offsets_hz))
    gram = (weighted * np.square(np.abs(grid.spectrum))) @ shapes.T
    ridge = 0.01 * gram[0, 0].real * np.diag(0.1 + np.minimum(np.abs(cells), 2))
    return cells, shapes, np.linalg.solve(gram + ridge, weighted).T.astype(np.complex64)
