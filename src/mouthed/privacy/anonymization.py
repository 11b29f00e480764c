"""Writing an anonymised copy of a corpus."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.files import new_folder
from mouthed.core.parallel import in_threads
from mouthed.core.progress import NO_PROGRESS, ProgressCallback
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row, known_columns, write_manifest
from mouthed.sensors.base import Hints
from mouthed.sensors.depth.anonymizer import neutral_face, signals, standardize
from mouthed.sensors.depth.clips import DepthClip
from mouthed.sensors.depth.formats.npz import write_npz
from mouthed.sensors.depth.frontend import whole_maps

_NEVER_KEPT = {"path", "speaker", "start_s", "end_s", "offset", "duration"}


def anonymize_corpus(
    rows: Sequence[Row],
    folder: Path,
    keep: Sequence[str] = (),
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> int:
    """Write clips and manifest.csv into a new folder, in the rows' order, and return how many there are.

    Each speaker gets a random name, which still links their recordings: splits and private training need that.
    """
    keep = known_columns(rows, keep)
    if refused := _NEVER_KEPT.intersection(keep):
        raise MouthedError(f"'{min(refused)}' points back to the original, so it cannot be kept. Leave it out.")
    new_folder(folder)

    def read(source: Source, row: Row) -> np.ndarray:
        return signals(whole_maps(source.recording(row)))  # type: ignore[arg-type]

    spoken = {
        id(row): found
        for row, found in usable_rows(rows, read, replace(hints or Hints(), sensor=DepthClip.sensor), progress)
    }
    rows = [row for row in rows if id(row) in spoken]
    speakers = defaultdict(list)
    for row in rows:
        speakers[row.speaker or id(row)].append(spoken[id(row)])
    matrices = dict(zip(speakers, standardize(list(speakers.values())), strict=True))
    aliases = {speaker: f"anon-{secrets.token_hex(6)}" for speaker in speakers}

    def write(row: Row) -> dict[str, str]:
        name, standard = f"clip-{secrets.token_hex(8)}.npz", spoken[id(row)] @ matrices[row.speaker or id(row)]
        write_npz(folder / name, neutral_face().clip(standard), compress=True)
        kept = {column: row.columns.get(column, "") for column in keep}
        return {"path": name, "text": row.text, "speaker": row.speaker and aliases[row.speaker], **kept}

    written = []
    for cells in in_threads(write, rows):
        written.append(cells)
        progress.update("Writing", len(written) / len(rows))
    write_manifest(folder / "manifest.csv", written)
    return len(written)
