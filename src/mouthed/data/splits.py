"""Splitting a corpus: a validation set for training, and folds for cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.data.manifest import Row, known_columns
from mouthed.text.normalize import words_of

_SHARE = 0.1
_AT_MOST = 200
_ENOUGH_SPEAKERS = 10
RECORDING = "recording"  # stands for a column in which each row has a value of its own
MAX_FOLDS = 1000


def hold_out(rows: Sequence[Row], rng: np.random.Generator) -> set[int]:
    """Return the indices of about a tenth of the rows: whole speakers, where there are many.

    Otherwise, a row is held out only if each of its words stays in training at least three times.
    """
    wanted = min(round(_SHARE * len(rows)), _AT_MOST)
    speakers = Counter(row.speaker for row in rows)
    held: set[int] = set()
    if len(speakers) >= _ENOUGH_SPEAKERS:
        for speaker in rng.permutation(sorted(speakers)):
            if len(held) < wanted and speakers[speaker] <= 2 * wanted:
                held |= {index for index, row in enumerate(rows) if row.speaker == speaker}
        return held
    left, texts = Counter(word for row in rows for word in words_of(row.text)), set()
    for index in rng.permutation(len(rows)).tolist():
        words = words_of(rows[index].text)
        if len(held) < wanted and rows[index].text not in texts and all(left[word] > 3 for word in words):
            held.add(index)
            texts.add(rows[index].text)
            left.subtract(words)
    return held


@dataclass(frozen=True)
class Fold:
    name: str
    train: list[Row]
    test: list[Row]
    pooled: bool = False  # whether it holds out several values of a column, such as several speakers


def make_folds(
    rows: Sequence[Row], hold_out: Sequence[str], count: int | None, within: str | None = None
) -> list[Fold]:
    """Test each row once, after training on rows that share no value with it in any column of `hold_out`.

    Each column's values are dealt into at most `count` folds, or with None left out one at a time. Each value of
    `within` is cross-validated by itself.
    """
    columns = [name if name == RECORDING else known_columns(rows, [name])[0] for name in dict.fromkeys(hold_out)]
    within = within and known_columns(rows, [within])[0]
    parts = defaultdict(list)
    for row in rows:
        parts[group_of(row, within) if within else ""].append(row)
    folds = []
    for part in parts.values():
        for fold in _folds(
            part, columns, count or len(rows), f"{within} {part[0].columns[within]}, " if within else ""
        ):
            folds.append(fold)
            if len(folds) > MAX_FOLDS:
                raise MouthedError(f"that makes more than {MAX_FOLDS} folds. Deal them into fewer, with --folds.")
    return folds


def _folds(rows: Sequence[Row], columns: Sequence[str], count: int, prefix: str) -> Iterator[Fold]:
    dealt = [_deal(rows, column, count) for column in columns]
    places = list(zip(*dealt, strict=True))
    for held in product(*(dict.fromkeys(sorted(each)) for each in dealt)):
        if test := [row for row, place in zip(rows, places, strict=True) if place == held]:
            name = prefix + ", ".join(f"{column} {label}" for column, label in zip(columns, held, strict=True))
            train = [
                row for row, place in zip(rows, places, strict=True) if all(map(str.__ne__, place, held, strict=False))
            ]
            if not train:
                raise MouthedError(f"holding out {name} leaves nothing to learn from. Hold out another column.")
            pooled = any(len({group_of(row, column) for row in test}) > 1 for column in columns if column != RECORDING)
            yield Fold(name, train, test, pooled)


def _deal(rows: Sequence[Row], column: str, count: int) -> list[str]:
    """Return each row's fold. Dealing in the order of the texts spreads the takes of each phrase over the folds."""
    values = list(dict.fromkeys(group_of(row, column) for row in sorted(rows, key=lambda row: row.text)))
    if len(values) <= count and column != RECORDING:
        typed = {group_of(row, column): row.columns[column] for row in rows}
        return [typed[group_of(row, column)] for row in rows]
    labels = {value: f"fold {index % count + 1}" for index, value in enumerate(values)}
    return [labels[group_of(row, column)] for row in rows]


def group_of(row: Row, column: str) -> str:
    """Two spellings of one name must not fall on both sides."""
    if column == RECORDING and column not in row.columns:
        return row.name
    if not row.columns.get(column):
        raise MouthedError(f"{row.name} has no {column}, so it fits no fold. Fill it in.")
    return row.speaker_key if column == "speaker" else row.columns[column].casefold()
