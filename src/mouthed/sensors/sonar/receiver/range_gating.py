"""Range gating: finding each person's range, and extracting the echo from that range."""

from functools import cache, lru_cache

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from mouthed.sensors.sonar.probe import SOUND_M_S, beam_gaps_s
from mouthed.sensors.sonar.receiver.matched_filter import SamplingGrid

MAX_RANGE_M = 5.0
_SIDE_LOBE_SHARE = 0.05  # the most of its power that a person's echo is taken to have in another beam's side lobe
_PIECES = 4  # of a cubic spline
# Penalties on an echo's change. The second spares most of the noise where beams cross, and a tenth of motion at 25 Hz.
SUPPLE, STIFF = 0.002, 0.06


def beam_profiles(profiles: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Cut profiles [..., delays] into each beam's [..., beams, ranges], from the direct path outward."""
    return profiles.take(_beam_delays(grid), -1)


@lru_cache(8)
def _beam_delays(grid: SamplingGrid) -> np.ndarray:
    step_s, probe = grid.delays_s[1], grid.probe
    reach_s = min(0.95 * beam_gaps_s(probe).min(), 2 * MAX_RANGE_M / SOUND_M_S)
    firsts = np.rint(np.array(probe.shifts_s) / step_s).astype(int)
    return (firsts[:, None] + np.arange(int(reach_s / step_s))) % len(grid.delays_s)


def find_delays_s(moving: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Return for each beam the delay, after its direct path, of the echo that changes most between periods."""
    return strongest_delays_s(changing_power(np.diff(moving, axis=0), grid), grid)


def changing_power(changes: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    """Return the power [beams, ranges] in the range profiles of periods [N, L]."""
    profiles = beam_profiles(grid.profiles(changes), grid)
    return (profiles.real**2 + profiles.imag**2).sum(0)


def strongest_delays_s(power: np.ndarray, grid: SamplingGrid) -> np.ndarray:
    step_s = grid.delays_s[1]
    own = np.maximum(power - _SIDE_LOBE_SHARE * (power.sum(0) - power), 0.01 * power)
    # Motion spreads a sweep's echo to both sides of its range, so take the peak's centroid, by mean shift.
    places = np.arange(own.shape[1], dtype=np.float32) * np.float32(step_s * grid.reach_hz)
    middles = places[own.argmax(1)]
    for _ in range(4):
        near = own * np.exp(-0.5 * np.minimum((places - middles[:, None]) / 1.5, 10) ** 2) + 1e-30
        middles = near @ places / near.sum(1)
    shifts_s = np.array(grid.probe.shifts_s)
    return middles / grid.reach_hz + np.rint(shifts_s / step_s) * step_s - shifts_s


class RangeGates:
    """Gates all beams jointly: a least-squares fit of the samples as each carrier times a cubic B-spline envelope.

    Correlating with each carrier would not do: at the turns of a triangle, all the beams cross in frequency.
    """

    def __init__(self, carriers: np.ndarray, weights: np.ndarray, grid: SamplingGrid, stiffness: float) -> None:
        """`carriers` are one period [beams, L] as it returns from each person. Frames of no weight are bridged."""
        self._carriers = carriers.reshape(len(carriers), 1, grid.frames, grid.hop)
        self._pieces, self._weights, self._frames = _spline_pieces(grid.hop), weights, len(weights)
        self._factor = cholesky_banded(self._normal_equations(stiffness), lower=True, check_finite=False)

    def fit(self, samples: np.ndarray) -> np.ndarray:
        """Return spline coefficients [beams, frames + 3] for samples [periods, L]."""
        beams, _, frames, hop = self._carriers.shape
        parts = (samples.reshape(-1, frames, hop) * self._carriers.conj()).reshape(-1, hop) @ self._pieces
        parts = parts.reshape(beams, -1, _PIECES) * self._weights[:, None]
        sums = np.zeros((self._frames + _PIECES - 1, beams), np.complex64)
        for piece in range(_PIECES):
            sums[piece : piece + self._frames] += parts[..., piece].T
        return cho_solve_banded((self._factor, True), sums.ravel(), check_finite=False).reshape(-1, beams).T

    def envelopes(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each beam's echo at every sample [beams, periods, L]."""
        windows = np.lib.stride_tricks.sliding_window_view(coefficients, _PIECES, 1)
        return (windows @ self._pieces.T).reshape(len(coefficients), -1, self._carriers[0].size)

    @staticmethod
    def frames(coefficients: np.ndarray) -> np.ndarray:
        """Return each beam's echo at the start of every frame [beams, frames]."""
        return (coefficients[:, :-3] + 4 * coefficients[:, 1:-2] + coefficients[:, 2:-1]) / 6

    def _normal_equations(self, stiffness: float) -> np.ndarray:
        """Return the lower band of the Gram matrix, whose unknowns are in order of time, then of beam."""
        carriers, pieces = self._carriers[:, 0], self._pieces
        beams, hop = len(carriers), len(pieces)
        overlaps = (carriers.conj()[:, None] * carriers) @ (pieces[:, :, None] * pieces[:, None]).reshape(hop, -1)
        overlaps = overlaps.reshape(beams, beams, -1, _PIECES, _PIECES).transpose(3, 4, 0, 1, 2)[..., None, :]
        overlaps = (overlaps * self._weights.reshape(-1, carriers.shape[1])).reshape(*overlaps.shape[:4], -1)
        blocks = np.zeros((_PIECES + 1, beams, beams, self._frames + _PIECES - 1), np.complex64)
        for early in range(_PIECES):
            blocks[: _PIECES - early, ..., early : early + self._frames] += overlaps[early:, early]
        rows = blocks.reshape(-1, beams, blocks.shape[-1])
        band = np.stack([rows[beam : beam + _PIECES * beams, beam] for beam in range(beams)], -1)
        band = band.reshape(_PIECES * beams, -1)
        # A small smoothness penalty interpolates an echo across damage, and the silences of a pulsed probe.
        stiffness *= hop * np.square(np.abs(carriers)).mean()
        band[0] += 2.001 * stiffness
        band[beams] -= stiffness
        return band


@cache
def _spline_pieces(hop: int) -> np.ndarray:
    t = np.arange(hop) / hop
    pieces = [(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, -3 * t**3 + 3 * t**2 + 3 * t + 1, t**3]
    return (np.stack(pieces, 1) / 6).astype(np.complex64)
