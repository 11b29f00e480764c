"""The stage that needs a whole utterance: endpointing, and normalising its level and its phase."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mouthed.sensors.base import Features, Utterance
from mouthed.sensors.endpointing import Endpointer, Span
from mouthed.sensors.sonar.frontend import RATE_HZ, SAMPLES, Track
from mouthed.sensors.sonar.receiver.speech_activity import SPEECH_THRESHOLD

_DOPPLER_HZ = 10 * np.sinh(np.linspace(-3.1, 3.1, 25))


def utterance_features(frames: np.ndarray, speaking: np.ndarray) -> Features:
    """Take one beam's frames: complex changes [T, samples], or the paper's powers [T, 1, 1, bands]."""
    if np.iscomplexobj(frames):
        power = np.square(np.abs(frames)).mean(1)
        level = np.sqrt(power.mean()) + 1e-30
        features = (
            (frames * np.complex64(_canonical_phase(frames) / level)).view(np.float32).reshape(len(frames), -1, 2)
        )
    else:
        power = frames.mean((1, 2, 3))
        features = np.log1p(frames / (0.3 * frames.mean() + 1e-30)).astype(np.float32)
    return Features(features, bool(speaking.max() > SPEECH_THRESHOLD), _speech_span(power))


def _canonical_phase(changes: np.ndarray) -> complex:
    """Return the rotation that removes the arbitrary phase: it turns the skew of the IQ path to the real axis."""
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
    windows /= windows.sum(0) * np.hypot(1, _DOPPLER_HZ / 15)  # undoes the high-pass of differencing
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
