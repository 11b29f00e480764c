"""Replay detection: local alignment (Smith-Waterman) of a log's contour against the fingerprints of earlier logs.

A cell scores the log-likelihood ratio of a copy against another take, under Laplace errors that grow with the new
log's noise. The path may drift, for another rate, and jump, for lost samples. Someone who repeats a phrase follows the
same melody, but not the same jitter.
"""

from collections.abc import Sequence

import numpy as np

from mouthed.core.kernels import kernel
from mouthed.sensors.vibration.fingerprint import OVERSAMPLING, SILENT, Contour

# Scales of the pitch's slope and of the level's, in a fingerprint's units.
_SPREAD = np.array([35.0, 15.0])  # of speech
_LEAST_ERROR, _ERROR_OF_NOISE = np.array([4.0, 3.0]), np.array([84.0, 28.0])  # of a copy
_MAX_NOISE = 0.2
_MAX_LOSS = np.float32(3)  # of one cell
_DRIFT_COST, _JUMP_COST = np.float32(2), np.float32(8)
_CHANCE = ((24, 0.2), (40, 0.06))  # what other takes reach grows with the log: a base, and a share of a copy's score
_NO_VOICE, _BETWEEN_LOGS = -1000, 1000
_BLOCK_HOPS = 1024  # so that the rows of the alignment stay in the processor's cache


def replayed(contour: Contour, history: Sequence[np.ndarray]) -> list[int]:
    """Return the indices of the fingerprints in `history` of which the log, or much of it, is a copy."""
    if not history:
        return []
    heard = contour.noise < _MAX_NOISE
    errors = np.hypot(contour.noise[:, None] * _ERROR_OF_NOISE, _LEAST_ERROR)
    rewards = heard * (np.log(_SPREAD / errors) + np.minimum(np.abs(contour.slopes) / _SPREAD, 1)).sum(1).clip(0)
    query = np.c_[contour.slopes, heard[:, None] / errors, rewards].astype(np.float32)
    starts = np.cumsum([0, *(len(one) + 1 for one in history)])
    known = np.insert(
        np.concatenate(history).T.astype(np.float32), starts[1:] - np.arange(1, len(starts)), _BETWEEN_LOGS, 1
    )
    known[known == SILENT] = _NO_VOICE
    blocks = np.r_[starts[np.unique(starts[:-1] // _BLOCK_HOPS, return_index=True)[1]], starts[-1]]
    scores = np.maximum.reduceat(_align(query, known[0].copy(), known[1].copy(), blocks), starts[:-1])
    expected = (rewards - 2).clip(0).sum() / OVERSAMPLING  # of a whole copy: each of two Laplace errors costs about 1
    return np.flatnonzero(scores > min(base + share * expected for base, share in _CHANCE)).tolist()


@kernel(fastmath=True)
def _align(query: np.ndarray, pitches: np.ndarray, levels: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return the best score of a path that ends at each known hop. A path takes one hop, and about four query rows."""
    best, zero = np.zeros(len(pitches), np.float32), np.float32(0)
    for block in range(len(blocks) - 1):
        first, last = blocks[block], blocks[block + 1]
        pitch, level, found = pitches[first:last], levels[first:last], best[first:last]
        rows = np.zeros((9, last - first + 1), np.float32)
        for i in range(len(query)):
            our_pitch, our_level, pitch_weight, level_weight, reward = query[i]
            least, row, even = -min(reward, _MAX_LOSS), rows[i % 9, 1:], rows[(i - 4) % 9]
            slower, faster = rows[(i - 5) % 9], rows[(i - 3) % 9]
            a, b, c, d = rows[(i - 1) % 9], rows[(i - 2) % 9], rows[(i - 6) % 9], rows[(i - 8) % 9]
            for j in range(len(pitch)):
                jumped = max(max(a[j], b[j]), max(c[j], d[j])) - _JUMP_COST
                before = max(even[j], max(max(slower[j], faster[j]) - _DRIFT_COST, jumped))
                cell = reward - abs(pitch[j] - our_pitch) * pitch_weight - abs(level[j] - our_level) * level_weight
                score = max(before + max(cell, least), zero) if pitch[j] < _BETWEEN_LOGS else zero
                row[j], found[j] = score, max(found[j], score)
    return best
