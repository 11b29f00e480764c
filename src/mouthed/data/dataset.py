"""A corpus: rows that each name a recording, what was said in it, and by whom."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.data.cache import cached_features
from mouthed.data.columns import column_name, standardized
from mouthed.data.loading import Source
from mouthed.data.manifest import Row, is_manifest, known_columns, read_rows, row_of
from mouthed.sensors.base import RATE_HZ, Hints, Recording, Settings

type Data = Dataset | str | PathLike[str]
"""A dataset, or the path of its manifest."""


@dataclass(frozen=True, repr=False)
class Dataset(Sequence[Row]):
    """A sequence of rows. Recordings are read when they are used.

    PyTorch's `DataLoader` takes it as it is. A batch is a dictionary of `features` [B, T, ...], padded with zeros, and
    of each row's `length`, `text` and `speaker`. `hints` and `front_end` say how those features are made.
    """

    rows: tuple[Row, ...]
    name: str = "the dataset"  # in messages
    hints: Hints = field(default_factory=Hints)
    front_end: Settings = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: Iterable[Mapping[str, Any]], root: Path | str = ".") -> Self:
        """Take a manifest as dictionaries or a DataFrame. A row may hold a `recording` in place of its `path`."""
        records = rows.to_dict("records") if hasattr(rows, "to_dict") else rows
        named = standardized({column_name(str(name)): value for name, value in given.items()} for given in records)
        return cls(tuple(_row(given, number, Path(root)) for number, given in enumerate(named)))

    @classmethod
    def from_arrays(
        cls,
        arrays: Iterable[Recording | np.ndarray],
        texts: Iterable[str],
        fps: float = RATE_HZ,
        **columns: Iterable[Any],
    ) -> Self:
        """Take clips in memory, or features [T, ...] at `fps`, and a value of each column for each of them."""
        recordings = _recordings(arrays, fps)
        table = {name: list(values) for name, values in {"recording": recordings, "text": texts, **columns}.items()}
        if uneven := [name for name, values in table.items() if len(values) != len(recordings)]:
            raise MouthedError(
                f"there are {len(recordings)} arrays, and {len(table[uneven[0]])} values of {uneven[0]}."
            )
        return cls.from_rows(dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True))

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} recordings by {len(self.speakers)} named speakers>"

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Row | Self:
        return replace(self, rows=self.rows[index]) if isinstance(index, slice) else self.rows[index]

    def __add__(self, other: Iterable[Row]) -> Self:
        return replace(self, rows=(*self.rows, *other))

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """`DataLoader` fetches a batch through this, so that its recordings can be padded to one length."""
        rows = [self.rows[index] for index in indices]
        frames = list(map(self._features, rows))
        padded = np.zeros((len(rows), max(map(len, frames)), *frames[0].shape[1:]), np.float32)
        for slot, own in zip(padded, frames, strict=True):
            slot[: len(own)] = own
        return [
            {"features": slot, "length": len(own), "text": row.text, "speaker": row.speaker}
            for slot, own, row in zip(padded, frames, rows, strict=True)
        ]

    def _features(self, row: Row) -> np.ndarray:
        with about(row.path):
            return cached_features(Source.of(row, self.hints), row, self.front_end).frames

    @property
    def records(self) -> list[dict[str, str]]:
        """For `pandas.DataFrame`: each row's cells, as they were given."""
        return [dict(row.columns) for row in self]

    @property
    def speakers(self) -> list[str]:
        return sorted({row.speaker for row in self} - {""})

    def recording(self, index: int) -> Recording:
        with about((row := self.rows[index]).path):
            return Source.of(row, self.hints).recording(row)

    def filter(self, keep: Callable[[Row], bool] = lambda row: True, **columns: object) -> Self:
        """Return the rows that `keep` accepts, and whose cells have the given value, or one of a list of values."""
        lists = (value if isinstance(value, list | tuple | set) else [value] for value in columns.values())
        wanted = dict(zip(known_columns(self, list(columns)), (set(map(str, each)) for each in lists), strict=True))
        matching = (row for row in self if all(row.columns.get(name) in values for name, values in wanted.items()))
        return replace(self, rows=tuple(filter(keep, matching)))

    def split(self, share: float = 0.1, *, by: str | None = "speaker", seed: int = 0) -> tuple[Self, Self]:
        """Return the rest and a random `share` of the values of the column `by`, or with None, of the rows."""
        from mouthed.data.splits import RECORDING, group_of

        column = known_columns(self, [by])[0] if by else RECORDING
        groups = [group_of(row, column) for row in self]
        names = sorted(set(groups))
        if not 0 < share < 1 or len(names) < 2:
            raise MouthedError(f"a split needs a share between 0 and 1, and two values of {column}. Try by=None.")
        count = min(max(round(share * len(names)), 1), len(names) - 1)
        held = {names[index] for index in np.random.default_rng(seed).permutation(len(names))[:count]}
        rest, part = (
            tuple(r for r, g in zip(self, groups, strict=True) if (g in held) == side) for side in (False, True)
        )
        return replace(self, rows=rest), replace(self, rows=part)


def _row(given: Mapping[str, Any], number: int, root: Path) -> Row:
    values = {name: None if _is_missing(value) else value for name, value in given.items()}
    recording = values.pop("recording", None)
    cells = {name: "" if value is None else str(value).strip() for name, value in values.items()}
    with about(f"row {number}"):
        if recording is None:
            return row_of(cells, root)
        if not hasattr(recording, "sensor"):
            raise MouthedError(f"its recording is a {type(recording).__name__}. Give a clip, such as a FeatureClip.")
        return row_of(cells | {"path": cells.get("path") or f"recording-{number}"}, root, recording)


def _is_missing(value: object) -> bool:
    """Pandas fills an empty cell with NaN, or with NA or NaT."""
    return math.isnan(value) if isinstance(value, float) else type(value).__name__ in ("NAType", "NaTType")


def _recordings(arrays: Iterable[Any], fps: float) -> list[Recording]:
    from mouthed.sensors.features.sensor import FeatureClip

    recordings, shapes = [], list[list[int]]()
    for number, each in enumerate(arrays):
        with about(f"row {number}"):
            if hasattr(each, "__array__"):
                each = FeatureClip(each, fps)
                shapes.append(list(each.features.shape[1:]))
                if shapes[-1] != shapes[0]:
                    raise MouthedError(f"has frames of {shapes[-1]}, after frames of {shapes[0]}. Put time first.")
        recordings.append(each)
    return recordings


def read_manifest(path: str | PathLike[str], *, hints: Hints | None = None, need_text: bool = True) -> Dataset:
    """Read a CSV or JSON manifest. Its recordings are read under `hints`, wherever the dataset is used."""
    return Dataset(tuple(read_rows(Path(path), need_text=need_text)), str(Path(path)), hints or Hints())


def as_dataset(data: Data, *, need_text: bool = True) -> Dataset:
    """Without `need_text`, the path of one recording will do too."""
    if isinstance(data, Dataset):
        if not data:
            raise MouthedError(f"{data.name}: has no rows. Check how it was filtered.")
        return data
    if need_text or is_manifest(Path(data)):
        return read_manifest(data, need_text=need_text)
    return Dataset((Row(Path(data)),), str(Path(data)))
