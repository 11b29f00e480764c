"""What was read in place of what: errors for each word, and the confusion matrix."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from mouthed.metrics.error_rates import Outcome
from mouthed.text.normalize import written

MAX_LABELS = 60
OTHER, NOTHING = "(other)", "(nothing)"  # normalised text has no brackets


@dataclass(frozen=True)
class WordErrors:
    word: str
    said: int
    substituted: int
    deleted: int
    inserted: int
    read_as: str  # what most often took its place

    @property
    def errors(self) -> int:
        return self.substituted + self.deleted + self.inserted

    @property
    def error_rate(self) -> float | None:
        """The share of the times that it was said and not read."""
        return (self.substituted + self.deleted) / self.said if self.said else None


def word_pairs(outcomes: Sequence[Outcome]) -> Counter[tuple[str, str]]:
    """Count the aligned (said, read) pairs of words, with "" for none. A failure deletes all its words."""
    return Counter(pair for outcome in outcomes for pair in outcome.alignment())


def errors_by_word(outcomes: Sequence[Outcome]) -> list[WordErrors]:
    """Return every word that was said or inserted, those with the most errors first. They add up to the WER's."""
    pairs, readings = word_pairs(outcomes), defaultdict[str, Counter[str]](Counter)
    for (said, read), count in pairs.items():
        readings[said or read].update({read: count} if said else {})

    def errors(word: str, read: Counter[str]) -> WordErrors:
        others = Counter({other: count for other, count in read.items() if other not in (word, "")})
        likeliest = max(sorted(others), key=others.__getitem__, default="")
        return WordErrors(word, read.total(), others.total(), read[""], pairs["", word], likeliest)

    return sorted((errors(*each) for each in readings.items()), key=lambda each: (-each.errors, each.word))


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    unit: str  # "words", or "phrases" where a few are said again and again
    said: list[str]  # the rows
    read: list[str]  # the columns: the same labels, and whatever else was read
    counts: np.ndarray

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        """Of more than `MAX_LABELS` words, those with the most errors are kept, and the rest count as "(other)"."""
        spoken = [written(outcome.said) for outcome in outcomes if outcome.said]
        if len(phrases := set(spoken)) <= min(MAX_LABELS, len(spoken) / 2):
            return cls._counted(
                "phrases", sorted(phrases), Counter((written(o.said), written(o.read)) for o in outcomes)
            )
        pairs, places, involved = word_pairs(outcomes), defaultdict(list), Counter[str]()
        for place, word in (each for o in outcomes for words in (o.said, o.read) for each in enumerate(words)):
            places[word].append(place)
        for (said, read), count in pairs.items():
            involved.update(dict.fromkeys({said, read} - {""}, count * (said != read)))
        words = sorted(involved, key=lambda word: (-involved[word], word))[:MAX_LABELS]
        # Under a grammar, words that compete for one place in the sentence then stand together.
        return cls._counted("words", sorted(words, key=lambda word: (round(fmean(places[word])), word)), pairs)

    @classmethod
    def _counted(cls, unit: str, labels: list[str], pairs: Counter[tuple[str, str]]) -> Self:
        names = np.array([*labels, OTHER, NOTHING], object)
        index = {label: at for at, label in enumerate(labels)} | {"": len(labels) + 1}
        counts = np.zeros((len(names), len(names)), int)
        for (said, read), count in pairs.items():
            counts[index.get(said, len(labels)), index.get(read, len(labels))] += count
        rows = counts.any(1)
        columns = counts.any(0) | (rows & (np.arange(len(names)) < len(labels)))
        return cls(unit, names[rows].tolist(), names[columns].tolist(), counts[np.ix_(rows, columns)])

    @property
    def shares(self) -> np.ndarray:
        """Each row of `counts`, divided by its sum."""
        return self.counts / self.counts.sum(1, keepdims=True)
