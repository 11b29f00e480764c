"""Writing an anonymised copy of a corpus."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mouthed.core.errors import MouthedError
from mouthed.core.files import new_folder
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.core.provenance import UNKNOWN
from mouthed.data.columns import is_time
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row, known_columns, write_manifest
from mouthed.data.provenance import namings, write_derivation
from mouthed.privacy.speakers import refuse_shared
from mouthed.sensors.base import Hints
from mouthed.sensors.registry import lip_sensor, sensors

_NEVER_KEPT = ("path", "speaker", "audio", "played")


def anonymize_corpus(
    rows: Sequence[Row],
    folder: Path,
    keep: Sequence[str] = (),
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> int:
    """Write clips, manifest.csv and provenance.json into a new folder, in the rows' order. Return how many clips.

    Each person gets a random name, which still links their recordings: splits and private training need that. So what
    could give one person two names is settled here, as it cannot be seen afterward.
    """
    keep, hints = known_columns(rows, keep), hints or Hints()
    if refused := [column for column in keep if _points_back(column, rows)]:
        raise MouthedError(f"'{refused[0]}' points back to the original, so it cannot be kept. Leave it out.")
    refuse_shared(rows, hints, {})
    new_folder(folder)

    def write(source: Source, row: Row) -> str:
        sensor = lip_sensor(source.sensor)
        clip = sensor.anonymized(source.recording(row))
        return sensor.write_take(folder / f"clip-{secrets.token_hex(8)}", clip)["path"]

    names = {id(row): name for row, name in usable_rows(rows, write, hints, progress)}
    rows = [row for row in rows if id(row) in names]
    [naming, *others] = set(namings(rows))
    write_derivation(folder, "anonymize", rows, names.values(), UNKNOWN if others or naming == UNKNOWN else _token())
    aliases = defaultdict(lambda: f"anon-{_token()}", {"": ""})
    written = [
        {"path": names[id(row)], "text": row.text, "speaker": aliases[row.speaker_key]}
        | {column: row.columns.get(column, "") for column in keep if column != "text"}
        for row in rows
    ]
    write_manifest(folder / "manifest.csv", written)
    return len(written)


def _token() -> str:
    return secrets.token_hex(6)


def _points_back(column: str, rows: Sequence[Row]) -> bool:
    """Say whether a column names the original's files, its place in them, or the speakers."""
    cells = [(row, cell.casefold()) for row in rows if (cell := row.columns.get(column))]
    suffixes = (*(suffix for sensor in sensors() for suffix in sensor.suffixes), ".jpg", ".jpeg", ".png", ".mp3")

    def names(row: Row, cell: str) -> bool:
        words = (re.escape(word.casefold()) for word in (row.speaker, row.path.stem) if word)
        return bool(re.search(rf"(?<![^\W_])({'|'.join(words)})(?![^\W_])", cell))

    if column in _NEVER_KEPT or is_time(column) or any(cell.endswith(suffixes) for _, cell in cells):
        return True
    return column != "text" and bool(cells) and all(names(row, cell) for row, cell in cells)
