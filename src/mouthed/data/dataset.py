"""A corpus: rows that each name a recording, what was said in it, and by whom."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source
from mouthed.data.manifest import Row, column_name, is_manifest, known_columns, read_rows, row_of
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
        """Take the rows of a manifest as dictionaries. One may hold a `recording` in memory in place of its `path`."""
        made = []
        for number, given in enumerate(rows):
            values = {column_name(name): value for name, value in given.items()}
            recording = values.pop("recording", None)
            # Pandas fills an empty cell with NaN, which alone differs from itself.
            cells = {name: "" if v is None or v != v else str(v).strip() for name, v in values.items()}
            with about(f"row {number}"):
                named = cells if recording is None else cells | {"path": cells.get("path") or f"recording-{number}"}
                made.append(row_of(named, Path(root), recording))
        return cls(tuple(made))

    @classmethod
    def from_arrays(
        cls,
        arrays: Iterable[Recording | np.ndarray],
        texts: Iterable[str],
        fps: float = RATE_HZ,
        **columns: Iterable[Any],
    ) -> Self:
        """Take clips in memory, or features [T, ...] at `fps`, and a value of each column for each of them."""
        from mouthed.sensors.features.sensor import FeatureClip

        recordings = [FeatureClip(each, fps) if hasattr(each, "__array__") else each for each in arrays]  # type: ignore[arg-type]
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
        frames = [cached_features(Source.of(row, self.hints), row, self.front_end).frames for row in rows]
        padded = np.zeros((len(rows), max(map(len, frames)), *frames[0].shape[1:]), np.float32)
        for slot, own in zip(padded, frames, strict=True):
            slot[: len(own)] = own
        return [
            {"features": slot, "length": len(own), "text": row.text, "speaker": row.speaker}
            for slot, own, row in zip(padded, frames, rows, strict=True)
        ]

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


def read_manifest(path: str | PathLike[str], *, need_text: bool = True) -> Dataset:
    """Read a CSV or JSON Lines manifest."""
    return Dataset(tuple(read_rows(Path(path), need_text=need_text)), str(Path(path)))


def as_dataset(data: Data, *, need_text: bool = True) -> Dataset:
    """Without `need_text`, the path of one recording will do too."""
    if isinstance(data, Dataset):
        if not data:
            raise MouthedError(f"{data.name}: has no rows. Check how it was filtered.")
        return data
    if need_text or is_manifest(Path(data)):
        return read_manifest(data, need_text=need_text)
    return Dataset((Row(Path(data)),), str(Path(data)))
