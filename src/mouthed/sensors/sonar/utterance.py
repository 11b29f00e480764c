"""The stage that needs a whole utterance: finding it, and taking away its level and its phase.

Telling speech from a person who only breathes and sways, and from a neighbour's speech.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from mouthed.sensors.base import Features, Utterance
from mouthed.sensors.endpointing import Endpointer, Span
from mouthed.sensors.sonar.frontend import RATE_HZ, SAMPLES, Track
from mouthed.sensors.sonar.receiver.echoes import Echo

_DOPPLER_HZ = 10 * np.sinh(np.linspace(-3.1, 3.1, 25))
SURELY = 1.7  # an utterance must reach this once; breathing has reached 1.4
_LAG_S = 0.25  # over which breathing and sway are nearly a straight line
_SMOOTHING_S, _WINDOW_S = 0.015, 0.2
_OVER_NOISE = 40.0
_OF_SLOW_MOTION, _SLOW_WINDOW_S = 0.35, 1.5  # breathing bends by less than this share of its travel
_OF_NEIGHBOURS = 0.01  # the share of their power that separation may leave


def utterance_features(frames: np.ndarray, speaking: np.ndarray) -> Features:
    """Take one beam's frames: complex changes [T, samples], or the paper's powers [T, 1, 1, bands]."""
    if np.iscomplexobj(frames):
        power = np.square(np.abs(frames)).mean(1)
        level = np.sqrt(power.mean()) + 1e-30
        features = (frames * np.complex64(_upright(frames) / level)).view(np.float32).reshape(len(frames), -1, 2)
    else:
        power = frames.mean((1, 2, 3))
        features = np.log1p(frames / (0.3 * frames.mean() + 1e-30)).astype(np.float32)
    return Features(features, bool(speaking.max() > SURELY), _speech_span(power))


def _upright(changes: np.ndarray) -> complex:
    """Return the turn that points the echo's path, a lopsided arc, always one way."""
    path = changes.sum(1).cumsum().astype(complex)
    path -= gaussian_filter1d(path, 10)
    return np.exp(-1j * np.angle(np.vdot(np.abs(path) ** 2, path)))


def _speech_span(power: np.ndarray) -> tuple[float, float]:
    """Return the first and last frames of the bursts of motion that are not small beside the largest."""
    smooth = gaussian_filter1d(power.astype(float), 1.5)
    rest, speech = np.sort(smooth)[[len(smooth) // 5, len(smooth) * 9 // 10]]
    excess = smooth - rest - 0.1 * (speech - rest)
    frames = np.flatnonzero(excess >= 0)
    bursts = np.split(frames, np.flatnonzero(np.diff(frames) > 12) + 1)
    largest = max(excess[burst].sum() for burst in bursts)
    spoken = np.concatenate([burst for burst in bursts if excess[burst].sum() >= 0.15 * largest])
    return spoken[0] + 1.5, max(spoken[-1] - 0.5, spoken[0] + 2.5)


def doppler(changes: np.ndarray) -> np.ndarray:
    """Return the power [T, bins] of changes [T, samples] at each Doppler shift, from receding to approaching."""
    bank = _doppler_bank()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(changes.ravel(), len(bank) // 2), len(bank))
    return np.square(np.abs(windows[::SAMPLES] @ bank))


@cache
def _doppler_bank() -> np.ndarray:
    times_s = np.arange(-40, 41)[:, None] / (SAMPLES * RATE_HZ)
    windows = np.exp(-0.5 * times_s**2 * (0.04**-2 + (0.8 * _DOPPLER_HZ) ** 2))
    windows /= windows.sum(0) * np.hypot(1, _DOPPLER_HZ / 15)  # taking changes had raised the high ones
    return (windows * np.exp(-2j * np.pi * _DOPPLER_HZ * times_s)).astype(np.complex64)


def new_endpointer(rate_hz: float) -> Endpointer:
    return Endpointer(rate_hz, lead_s=0.6, pause_s=0.28, faintest=0.05)


def cut_at_pauses(tracks: Iterable[Track], beams: Iterable[int], rate_hz: float) -> Iterator[Utterance]:
    """Yield each beam's utterances as they end. Only unfinished ones are held."""
    endpointers, first = {beam: new_endpointer(rate_hz) for beam in beams}, 0
    held: Track | None = None

    def ended(beam: int, spans: Iterable[Span | None]) -> Iterator[Utterance]:
        for span in spans:
            if span and span.final and held:
                part = held[span.first - first : span.last - first]
                yield Utterance(utterance_features(part.frames[beam], part.speaking[beam]), beam, span.first / rate_hz)

    for track in tracks:
        held = Track.joined([held, track]) if held else track
        for beam, endpointer in endpointers.items():
            yield from ended(
                beam,
                map(endpointer.step, (track.speaking[beam] > 1).tolist(), track.power[beam].tolist(), strict=False),
            )
        needed = min(endpointer.needed_from for endpointer in endpointers.values())
        held, first = held[needed - first :], needed
    for beam, endpointer in endpointers.items():
        yield from ended(beam, [endpointer.flush()])


def speaking(echoes: Sequence[Echo]) -> np.ndarray:
    """Return for each beam and frame [beams, frames] how far quick motion exceeds what else explains it; 1 is even."""
    rate_hz, period = echoes[0].rate_hz, echoes[0].valid.shape[1]
    lag, window = period * max(round(_LAG_S * rate_hz / period), 1), round(_WINDOW_S * rate_hz)
    valid, width = np.logical_and.reduce([echo.valid.ravel() for echo in echoes]), _SMOOTHING_S * rate_hz
    known = valid & np.roll(valid, lag) & np.roll(valid, -lag)
    known[:lag] = known[-lag:] = False
    if not known.any():
        return np.zeros((len(echoes), len(known)))
    tones = np.concatenate([echo.samples for echo in echoes]).reshape(-1, len(known))
    earlier, later = np.roll(tones, lag, 1), np.roll(tones, -lag, 1)
    both = np.stack([2 * tones - earlier - later, later - earlier]) * known
    bends, travel = gaussian_filter1d(both, width)
    powers = np.square(np.abs([bends, travel, both[0] - gaussian_filter1d(both[0], 0.7)]))
    quick, slow, jitter = np.add.reduceat(powers, np.cumsum([0, *(len(echo.samples) for echo in echoes[:-1])]), 1)

    quick, slow = uniform_filter1d(quick, window), uniform_filter1d(slow, round(_SLOW_WINDOW_S * rate_hz))
    noise = (
        np.maximum(0.3 * uniform_filter1d(jitter, window), np.median(jitter[:, known], 1, keepdims=True)) * 2 / width
    )
    return quick / (_OVER_NOISE * noise + _OF_SLOW_MOTION * slow + _OF_NEIGHBOURS * (quick.sum(0) - quick) + 1e-30)
