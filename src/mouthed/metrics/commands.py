"""Command recognition: accuracy, false accepts, and the pairs of commands that look alike on the lips."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from mouthed.metrics.bootstrap import Estimate
from mouthed.metrics.error_rates import Outcome, estimate
from mouthed.text.visemes import visemes

_MIN_LIKENESS = 0.6
_LISTED = 20


@dataclass(frozen=True)
class Lookalike:
    commands: tuple[str, str]
    likeness: float  # the normalised Levenshtein similarity of their visemes, from 0 to 1
    confused: int  # recordings of one that were read as the other


@dataclass(frozen=True)
class CommandScores:
    accuracy: Estimate | None  # of the recordings of listed commands
    false_accepts: Estimate | None  # of all other recordings: the share that was answered
    by_visemes: dict[int, Estimate]  # accuracy by a command's length
    lookalikes: list[Lookalike]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], commands: Sequence[str]) -> Self:
        """Each of the `commands` has its words between single spaces."""
        known, shapes = set(commands), {command: shape for command in commands if (shape := viseme_sequence(command))}
        listed, others, lengths = list[Outcome](), list[Outcome](), defaultdict(list)
        for outcome in outcomes:
            (listed if (said := " ".join(outcome.said)) in known else others).append(outcome)
            if said in shapes:
                lengths[len(shapes[said])].append(outcome)
        return cls(
            _accuracy(listed) if listed else None,
            estimate(others, [(bool(outcome.read), 1) for outcome in others]) if others else None,
            {length: _accuracy(lengths[length]) for length in sorted(lengths)},
            _lookalikes(shapes, Counter(frozenset(map(" ".join, (o.said, o.read))) for o in listed)),
        )


def viseme_sequence(command: str) -> list[str]:
    """Return a command's visemes with repeats merged, by English spelling. There are none for other scripts."""
    if any(letter.isalnum() and "LATIN" not in unicodedata.name(letter, "") for letter in command):
        return []
    return [viseme for viseme, _ in groupby(each for word in command.split() for each in visemes(word))]


def _accuracy(outcomes: Sequence[Outcome]) -> Estimate:
    return estimate(outcomes, [(outcome.right, 1) for outcome in outcomes])


def _lookalikes(shapes: dict[str, list[str]], confusions: Counter[frozenset[str]]) -> list[Lookalike]:
    names, each = list(shapes), list(shapes.values())
    likeness = np.triu(process.cdist(each, each, scorer=Levenshtein.normalized_similarity), 1).round(3)
    pairs = sorted(np.argwhere(likeness >= _MIN_LIKENESS - 1e-6).tolist(), key=lambda pair: -likeness[*pair])[:_LISTED]
    return [
        Lookalike((names[a], names[b]), round(float(likeness[a, b]), 3), confusions[frozenset((names[a], names[b]))])
        for a, b in pairs
    ]
