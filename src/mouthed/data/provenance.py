"""What rows add to a provenance record, and the record that a derived corpus keeps beside its recordings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from mouthed.core.errors import about, parsing
from mouthed.core.files import read_text, write_text
from mouthed.core.model import fingerprint
from mouthed.core.provenance import GIVEN, UNKNOWN, Action, DataKind, DataUse, Provenance
from mouthed.data.manifest import Row

RECORD = "provenance.json"
_KINDS: tuple[DataKind, ...] = ("simulated", "public", "personal")  # from the least sensitive
_ALIAS, _ANONYMOUS_FILE = re.compile(r"anon-[0-9a-f]{12}"), re.compile(r"clip-[0-9a-f]{16}\.npz")


def kind_of(row: Row) -> DataKind:
    """A row is personal unless its `source` column says otherwise."""
    stated = row.columns.get("source", "").lower()
    return next((kind for kind in _KINDS if kind == stated), "personal")


def most_sensitive(rows: Iterable[Row]) -> DataKind:
    return max(map(kind_of, rows), key=_KINDS.index)


def name_fingerprints(row: Row) -> set[str]:
    """Return fingerprints of the speaker's name, as it was typed and as all its spellings have it."""
    return {fingerprint(row.speaker), fingerprint(row.speaker_key)} if row.speaker else set()


def uses_of(action: Action, rows: Iterable[tuple[Row, str | None]]) -> tuple[DataUse, ...]:
    """Return the entries for using rows without privacy. Each has a fingerprint, if it was read."""
    given, groups = list(rows), defaultdict(list)
    for (row, mark), naming in zip(given, namings([row for row, _ in given]), strict=True):
        groups[kind_of(row), naming if row.speaker else UNKNOWN].append((row, mark))
    return tuple(
        DataUse(
            action=action,
            kind=kind,
            naming=naming,
            speakers=tuple(sorted({name for row, _ in group for name in name_fingerprints(row)})),
            recordings={mark: row.speaker and fingerprint(row.speaker_key) for row, mark in group if mark},
        )
        for (kind, naming), group in sorted(groups.items())
    )


def namings(rows: Sequence[Row]) -> list[str]:
    """Return whose name each row's speaker goes by. Names tell people apart only within one naming.

    It is the user's own, that of the anonymisation which the recording came through, or unknown if the recording looks
    anonymised and has no record.
    """
    record_in = cache(corpus_record)

    def naming(row: Row) -> str:
        uses = record_in(row.path.parent).uses if row.recording is None else ()
        if uses and row.path.name in uses[-1].recordings:
            return uses[-1].naming
        return UNKNOWN if _ALIAS.fullmatch(row.speaker) or _ANONYMOUS_FILE.fullmatch(row.path.name) else GIVEN

    return list(map(naming, rows))


def corpus_record(folder: Path) -> Provenance:
    """Return the record of the recordings in a folder, which is empty unless they were derived from others."""
    if not (path := folder / RECORD).is_file():
        return Provenance()
    with about(path), parsing("provenance record"):
        return msgspec.json.decode(read_text(path), type=Provenance)


def write_derivation(folder: Path, action: Action, sources: Sequence[Row], files: Iterable[str], naming: str) -> None:
    """Record that the files in `folder` were derived from `sources`. It names nobody and no earlier file."""
    earlier = (use for origin in sorted({row.path.parent for row in sources}) for use in corpus_record(origin).uses)
    uses = [DataUse(action=use.action, kind=use.kind, naming=use.naming) for use in earlier]
    own = DataUse(
        action=action, kind=most_sensitive(sources), naming=naming, recordings=dict.fromkeys(sorted(files), "")
    )
    write_text(folder / RECORD, msgspec.json.format(msgspec.json.encode(Provenance((*uses, own)))).decode() + "\n")
