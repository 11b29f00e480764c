"""Greedy decoding: the likeliest unit of each frame, with no grammar."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from mouthed.text.alphabet import BLANK, OTHER, PARTS, SPACE, Alphabet

_SHORTEST_FRAMES = 3


def greedy_words(letters: np.ndarray, parts: np.ndarray, alphabet: Alphabet) -> list[tuple[str, int]]:
    """Return (word, first frame) pairs from probabilities [T, units]. Where no known word wins, letters spell one."""
    halves = parts[:, OTHER:].reshape(len(parts), -1, PARTS)
    whole = np.c_[parts[:, BLANK], halves.sum(2)].argmax(1)  # 0 is the blank, and 1 is any other word
    found: list[tuple[str, int]] = []
    for winner, start, end in _runs(whole):
        if winner == 1:
            found += _spelled(letters[start:end].argmax(1), start, alphabet)
        elif winner and end - start >= _SHORTEST_FRAMES:
            # A word that is said twice returns to its first half.
            again = np.flatnonzero(np.diff(halves[start:end, winner - 1].argmax(1)) < 0) + 1
            found += [(alphabet.words[winner - 2], start + int(offset)) for offset in (0, *again)]
    return found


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
