"""Voice activity detection for silent speech, causal and with a short delay.

The lips can hold still for half a second within a sentence, while a breathing chest changes the echo as fast as slow
speech does. So the latest moment is compared with the same part of each earlier period, of which the nearest is likely
to be of the face at rest. A small recurrent network turns those distances into the probability that an utterance is
going on. `tools/train_sonar_activity.py` makes it.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.core.onnx import open_graph
from mouthed.sensors.sonar.receiver.monitor import MEMORY_S, STEP_S, Glimpse

GRAPH = Path(__file__).parents[1] / "graphs/activity.onnx"
CUES, WIDTH = 24, 96
_POWERS = 17  # of the cues
_SAMPLE_S, _WINDOWS = 0.02, (4, 8, 14)  # the echo is compared over so many samples, this far apart
_SAMPLES = _WINDOWS[-1]
_OLDER = 3  # spans, beyond which a match is no longer with a lull in the same word
_PEAK_FALL, _FLOOR_RISE = 0.012, 0.02  # of a natural logarithm, in each step
_RANGE = 12.0  # of the cues below the peak, in the same unit


class ActivityCues:
    """Turns glimpses into the network's input, which does not depend on the echo's level or phase."""

    def __init__(self, beams: int) -> None:
        self._peak, self._depth = np.full((beams, 1), -np.inf), np.full((beams, 1), -np.inf)
        self._others = np.where(np.eye(beams), -np.inf, 0)[..., None, None]

    def of(self, glimpse: Glimpse) -> np.ndarray:
        """Return [beams, steps, CUES]."""
        beams, steps = len(glimpse.echoes), len(glimpse.times_s)
        back = np.rint(np.arange(_SAMPLES) * (_SAMPLE_S / glimpse.frame_s)).astype(np.int64)
        lags = (round(MEMORY_S / glimpse.frame_s) - back[-1] - 1) // glimpse.span
        powers, turning = np.full((beams, steps, _POWERS), np.inf), np.zeros((beams, steps, 2))
        places = np.zeros((beams, 0), np.float32) if glimpse.places is None else glimpse.places
        _compare(glimpse.echoes, places, back, round(STEP_S / glimpse.frame_s), glimpse.span, lags, powers, turning)
        known = powers < np.inf
        levels = np.log(np.where(known, powers, 0) + 1e-30)
        self._peak = _falling_peak(levels[..., 4], self._peak, _PEAK_FALL)
        self._depth = _falling_peak(np.where(known[..., 7], -levels[..., 7], -np.inf), self._depth, _FLOOR_RISE)
        cues = np.empty((beams, steps, CUES), np.float32)
        cues[..., :_POWERS], cues[..., _POWERS:-5] = levels, (levels[..., 3:8:4] + self._others).max(1)
        cues[..., -5], cues[..., -4] = -self._depth, self._peak.max(0)
        cues[..., :-3] = ((cues[..., :-3] - self._peak[..., None]).clip(-_RANGE, _RANGE / 2) / 3 + 1) * known[..., :1]
        cues[..., :_POWERS] *= known
        cues[..., -3:-1], cues[..., -1] = 2 * turning, known[..., 0]
        return cues


def _falling_peak(levels: np.ndarray, earlier: np.ndarray, fall: float) -> np.ndarray:
    """Return the running maximum of levels [beams, steps]. It goes on from `earlier`, and falls slowly."""
    ramp = fall * np.arange(1, levels.shape[1] + 1)
    return np.maximum(np.maximum.accumulate(levels + ramp, 1), earlier[:, -1:]) - ramp


@kernel()
def _compare(
    echoes: np.ndarray, places: np.ndarray, back: np.ndarray, step: int, span: int, lags: int, powers: np.ndarray,
    turning: np.ndarray,
) -> None:  # fmt: skip
    """Compare the samples that lie `back` from the end of each step with those of each earlier span.

    `powers` gets the distances of `_distances`: [:8] from the nearest span, four of them from the span just before, and
    three from the nearest of the older ones. Its last two, and `turning`, describe the motion against the mean span.
    """
    differences, ripples = np.zeros(_SAMPLES, np.complex64), np.zeros((2, 2, _SAMPLES))
    distances, usual, counts = np.zeros(8), np.zeros(5, np.complex64), np.zeros(5)
    for beam in range(len(echoes)):
        for index in range(powers.shape[1]):
            last, out = -1 - step * (powers.shape[1] - 1 - index), powers[beam, index]
            _ripples(places[beam], last, back, ripples)
            for i in range(5):
                usual[i], counts[i] = 0, 0
            for lag in range(lags):
                _subtract(echoes[beam], last, back, (lag + 1) * span, places.shape[1] == 0, differences)
                _distances(differences, ripples, distances)
                for i in range(8):
                    out[i] = min(out[i], distances[i])
                for i in range(4 if lag == 0 else 0):
                    out[8 + i] = distances[(0, 3, 4, 6)[i]]
                for i in range(3 if lag >= min(_OLDER, lags - 1) else 0):
                    out[12 + i] = min(out[12 + i], distances[(0, 1, 6)[i]])
                for i in range(5):
                    usual[i], counts[i] = usual[i] + differences[i], counts[i] + (differences[i] != 0)
            for i in range(5):
                usual[i] *= 1 / max(counts[i], 1)
            a = (usual[1] - usual[0]) * (counts[0] * counts[1] > 0)
            b = (usual[2] - usual[1]) * (counts[1] * counts[2] > 0)
            c = (usual[3] - usual[2]) * (counts[2] * counts[3] > 0)
            out[15], out[16] = abs(usual[0]) ** 2, abs(a) ** 2 + abs(b) ** 2
            turn = (a * b.conjugate() + b * c.conjugate()) * (1 / (out[16] + abs(c) ** 2 + 1e-30))
            turning[beam, index, 0], turning[beam, index, 1] = turn.real, turn.imag


@kernel()
def _subtract(echo: np.ndarray, last: int, back: np.ndarray, lag: int, drifting: bool, out: np.ndarray) -> None:
    """Give the differences from an earlier span, and 0 where either is unknown. Drift turns a tone's clutter."""
    turn = 1 + 0j
    if drifting:
        turn = 1e-30 + 0j
        for i in range(_SAMPLES):
            turn += echo[last - back[i]] * echo[last - back[i] - lag].conjugate()
        turn *= 1 / abs(turn)
    for i in range(_SAMPLES):
        now, earlier = echo[last - back[i]], echo[last - back[i] - lag]
        out[i] = now - turn * earlier + 1e-20 if now != 0 and earlier != 0 else 0


@kernel()
def _distances(differences: np.ndarray, ripples: np.ndarray, out: np.ndarray) -> None:
    """Give each window's mean square, then its variance, then for the longer two what a chest cannot explain."""
    total, squares, count = 0j, 0.0, 0
    for window in range(3):
        for i in range(_WINDOWS[window - 1] if window else 0, _WINDOWS[window]):
            each = differences[i]
            total, squares, count = total + each, squares + each.real**2 + each.imag**2, count + (each != 0)
        enough, share = 4 * count >= 3 * _WINDOWS[window], 1 / max(count, 1)
        variance = rest = max((squares - (total.real**2 + total.imag**2) * share) * share, 0)
        out[window], out[3 + window] = (squares * share, variance) if enough else (np.inf, np.inf)
        if window:
            for shape in range(2):
                real = imaginary = 0.0
                for i in range(_WINDOWS[window]):
                    real += differences[i].real * ripples[window - 1, shape, i]
                    imaginary += differences[i].imag * ripples[window - 1, shape, i]
                rest -= (real**2 + imaginary**2) * share
            out[5 + window] = max(rest, 1e-4 * variance) if enough else np.inf


@kernel()
def _ripples(places: np.ndarray, last: int, back: np.ndarray, out: np.ndarray) -> None:
    """Give the shapes of a slow reflector's echo over the two longer windows.

    They are the place in the sweep and its square, made orthonormal to each other and to a constant.
    """
    for window in range(2 if len(places) else 0):
        size, first = _WINDOWS[window + 1], out[window, 0]
        for power in range(2):
            shape, mean, along, length = out[window, power], 0.0, 0.0, 1e-4
            for i in range(size):
                place = places[(last - back[i]) % len(places)]
                shape[i] = place * place if power else place
                mean, along = mean + shape[i] / size, along + power * shape[i] * first[i]
            for i in range(size):
                shape[i] -= mean + along * first[i]
                length += shape[i] ** 2
            for i in range(size):
                shape[i] /= length**0.5


class ActivityDetector:
    def __init__(self, beams: int) -> None:
        self._cues, self._state = ActivityCues(beams), np.zeros((1, beams, WIDTH), np.float32)

    def probabilities(self, glimpse: Glimpse) -> np.ndarray:
        """Return for each beam and each new step the probability that an utterance has begun and not yet ended."""
        found, self._state = _graph().run(None, {"cues": self._cues.of(glimpse), "state": self._state})
        return found


@cache
def _graph() -> Any:
    return open_graph(GRAPH)
