"""The stage that needs a whole utterance: finding it, and taking away its level and its phase."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mouthed.core.sensor import Features, Utterance
from mouthed.sonar.frontend import Track

MAX_UTTERANCE_S = 30.0  # a longer recording is cut at its pauses
_PAUSE_S, _MARGIN_S = 0.6, 0.3


def utterance_features(frames: np.ndarray, speaking: np.ndarray) -> Features:
    """Take one beam's frames: complex changes [T, samples], or the paper's powers [T, 1, 1, bands]."""
    if np.iscomplexobj(frames):
        power = np.square(np.abs(frames)).mean(1)
        level = np.sqrt(power.mean()) + 1e-30
        features = (frames * np.complex64(_upright(frames) / level)).view(np.float32).reshape(len(frames), -1, 2)
    else:
        power = frames.mean((1, 2, 3))
        features = np.log1p(frames / (0.3 * frames.mean() + 1e-30)).astype(np.float32)
    return Features(features, bool(speaking.max() > 1), _speech_span(power))


def _upright(changes: np.ndarray) -> complex:
    """Return the turn that points the echo's path, a lopsided arc, always one way."""
    path = changes.sum(1).cumsum().astype(complex)
    path -= gaussian_filter1d(path, 10)
    return np.exp(-1j * np.angle(np.vdot(np.abs(path) ** 2, path)))


def _speech_span(power: np.ndarray) -> tuple[float, float]:
    """Return the first and last frames of the bursts of motion that are not small beside the largest."""
    smooth = gaussian_filter1d(power.astype(float), 1.5)
    rest, speech = np.quantile(smooth, [0.2, 0.9])
    excess = smooth - rest - 0.1 * (speech - rest)
    frames = np.flatnonzero(excess >= 0)
    bursts = np.split(frames, np.flatnonzero(np.diff(frames) > 12) + 1)
    largest = max(excess[burst].sum() for burst in bursts)
    spoken = np.concatenate([burst for burst in bursts if excess[burst].sum() >= 0.15 * largest])
    return spoken[0] + 1.5, max(spoken[-1] - 0.5, spoken[0] + 2.5)


def cut_at_pauses(tracks: Iterable[Track], beams: Iterable[int], rate_hz: float) -> Iterator[Utterance]:
    """Yield each beam's utterances as they end. Only an unfinished one is held."""
    cutters = [_Cutter(beam, rate_hz) for beam in beams]
    for track in tracks:
        for cutter in cutters:
            yield from cutter.push(track)
    for cutter in cutters:
        yield from cutter.flush()


class _Cutter:
    def __init__(self, beam: int, rate_hz: float) -> None:
        self._beam, self._rate_hz, self._first = beam, rate_hz, 0
        self._frames: list[np.ndarray] = []
        self._speaking: list[float] = []
        self._quiet_for: int | None = None  # None until speech has begun

    def push(self, track: Track) -> Iterator[Utterance]:
        for frame, level in zip(track.frames[self._beam], track.speaking[self._beam].tolist(), strict=True):
            self._frames.append(frame)
            self._speaking.append(level)
            self._quiet_for = 0 if level > 1 else None if self._quiet_for is None else self._quiet_for + 1
            if self._quiet_for is None:
                self._drop(len(self._frames) - round(_MARGIN_S * self._rate_hz))
            elif self._quiet_for >= _PAUSE_S * self._rate_hz or len(self._frames) >= MAX_UTTERANCE_S * self._rate_hz:
                yield from self.flush()

    def flush(self) -> Iterator[Utterance]:
        if self._quiet_for is not None:
            count = len(self._frames) - max(self._quiet_for - round(_MARGIN_S * self._rate_hz), 0)
            features = utterance_features(np.array(self._frames[:count]), np.array(self._speaking[:count]))
            yield Utterance(features, self._beam, self._first / self._rate_hz)
            self._drop(count)
            self._quiet_for = None

    def _drop(self, count: int) -> None:
        if count > 0:
            del self._frames[:count], self._speaking[:count]
            self._first += count
