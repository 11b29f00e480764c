"""Blind source separation by complex FastICA: removing the crosstalk that side lobes cause between beams."""

import numpy as np
from scipy.ndimage import uniform_filter1d

_CONVERGED = 0.9999
_FEW_ITERATIONS = 5  # iterations: side lobes are weak, so the beams start out nearly apart
_SOFTENING = 0.1
_SYLLABLE_FRAMES = 15


def estimate_crosstalk(changes: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return the crosstalk matrix [beams, beams]: how much of each person's echo is in each other beam.

    `changes` [beams, T] are the echoes' differences between frames, which pause when their speaker does. Crosstalk
    arrives from its own speaker's range and not from the beam's, which rotates its phase by `turns` [beams, beams, T].
    """
    seen = turns * changes
    return _refine_in_pauses(changes, seen, remove_crosstalk(changes, seen))


def remove_crosstalk(signals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return signals [beams, T] less the others' sources. `seen` [beams or 1, beams, T] is each beam's view of all."""
    beams = np.arange(len(signals))
    sources, mixing = (np.broadcast_to(each, (len(beams), *each.shape[1:])) for each in fast_ica(seen, _FEW_ITERATIONS))
    # ICA gives sources in any order. Each belongs to the beam that hears it loudest, so beams never trade places.
    theirs = np.abs(mixing).argmax(1) != beams[:, None]
    return signals - ((mixing[beams, beams] * theirs)[:, None] @ sources)[:, 0]


def fast_ica(signals: np.ndarray, iterations: int = 30) -> tuple[np.ndarray, np.ndarray]:
    """Return independent sources [..., N, T] and the matrices that mix them into signals [..., N, T].

    This is Bingham and Hyvarinen's symmetric fixed point, with the contrast log(a + |y|^2).
    """
    count = signals.shape[-1]
    whitening = _inverse_root(signals @ signals.conj().mT / count)
    white = whitening @ signals
    adjoint = np.ascontiguousarray(white.conj().mT) / count
    unmixing = np.eye(signals.shape[-2], dtype=signals.dtype)
    for _ in range(iterations):
        sources = unmixing @ white
        slope = 1 / (_SOFTENING + sources.real**2 + sources.imag**2)
        step = (sources * slope) @ adjoint - _SOFTENING * np.square(slope).mean(-1, keepdims=True) * unmixing
        earlier, unmixing = unmixing, _inverse_root(step @ step.conj().mT) @ step
        if np.abs(np.vecdot(earlier, unmixing)).min() > _CONVERGED:
            break
    sources = unmixing @ white
    return sources, signals @ sources.conj().mT / count


def _inverse_root(matrices: np.ndarray) -> np.ndarray:
    sizes, axes = np.linalg.eigh(matrices)
    return axes / np.sqrt(np.maximum(sizes, 1e-6 * sizes[..., -1:] + 1e-30))[..., None, :] @ axes.conj().mT


def _refine_in_pauses(changes: np.ndarray, seen: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Estimate the crosstalk again by weighted ridge regression, mostly from the pauses in each beam's own speech.

    FastICA forces its sources to be uncorrelated. Over a few seconds, the error of that assumption is larger than the
    crosstalk itself.
    """
    beams, eye = len(changes), np.eye(len(changes))
    others = seen * (1 - eye)[..., None].astype(np.float32)
    for _ in range(3):
        power = uniform_filter1d(np.abs(own) ** 2, _SYLLABLE_FRAMES)
        weighted = others.conj() / (_SYLLABLE_FRAMES * (power + 0.003 * power.mean(1, keepdims=True)) + 1e-30)[:, None]
        leaks = np.linalg.solve(weighted @ others.mT + eye / 0.15**2, weighted @ changes[..., None])
        leaks = (leaks / np.maximum(np.abs(leaks) / 0.4, 1)).astype(np.complex64)
        own = changes - (leaks * others).sum(1)
    return leaks.reshape(beams, beams)
