"""Greedy decoding: the likeliest unit of each frame, with no grammar."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from mouthed.text.alphabet import BLANK, OTHER, PARTS, SPACE, Alphabet

_SHORTEST_FRAMES, _PAUSE_FRAMES = 3, 10


def greedy_words(letters: np.ndarray, parts: np.ndarray, alphabet: Alphabet) -> list[tuple[str, int]]:
    """Return (word, first frame) pairs from probabilities [T, units]. Where no known word wins, letters spell one."""
    halves = parts[:, OTHER:].reshape(len(parts), -1, PARTS)
    found: list[tuple[str, int]] = []
    for frames in _word_frames(np.c_[parts[:, BLANK], halves.sum(1)].argmax(1)):
        winner, start = halves[frames].sum((0, 2)).argmax(), frames[0]  # 0 is any other word
        if not winner:
            found += _spelled(letters[start : frames[-1] + 1].argmax(1), start, alphabet)
        elif len(frames) >= _SHORTEST_FRAMES:
            found.append((alphabet.words[winner - 1], start))
    return found


def _word_frames(phases: np.ndarray) -> list[list[int]]:
    """A word ends where a second half gives way to a first, or at a pause. `phases` are 0 for a blank, then 1 and 2."""
    spoken = np.flatnonzero(phases)
    breaks = (np.diff(phases[spoken]) < 0) | (np.diff(spoken) > _PAUSE_FRAMES)
    return [frames.tolist() for frames in np.split(spoken, np.flatnonzero(breaks) + 1) if len(frames)]


def _spelled(best: np.ndarray, first: int, alphabet: Alphabet) -> list[tuple[str, int]]:
    words = [("", first)]
    for letter, start, _ in _runs(best):
        if letter == SPACE:
            words.append(("", first + start))
        elif letter != BLANK:
            words[-1] = words[-1][0] + alphabet.character(letter), words[-1][1]
    return [(word, start) for word, start in words if word]


def _runs(values: np.ndarray) -> Iterator[tuple[int, int, int]]:
    start = 0
    for value, run in groupby(values.tolist()):
        yield value, start, (start := start + len(list(run)))
