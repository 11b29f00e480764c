"""Reading a manifest of speakers' vibration logs, for training, calibration and evaluation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from mouthed.core.errors import MouthedError
from mouthed.core.model import ModelInfo, fingerprint
from mouthed.core.progress import ProgressCallback
from mouthed.data.dataset import Data, Dataset, as_dataset, read_manifest
from mouthed.data.loading import Source, usable_rows
from mouthed.data.manifest import Row
from mouthed.sensors.base import Hints
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.orientation import agreeing
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.calibration import MIN_LOGS


@dataclass(frozen=True)
class Take:
    row: Row
    utterance: Utterance
    fingerprint: str

    @property
    def speaker(self) -> str:
        return self.row.speaker_key

    @property
    def simulated(self) -> bool:
        return self.row.simulated or self.utterance.simulated

    def trained(self, info: ModelInfo) -> bool:
        """Say whether a model was trained on this log, or on a speaker of this name."""
        return fingerprint(self.speaker) in info.seen.speakers or self.fingerprint in info.seen.recordings


def named_rows(data: Data) -> Dataset:
    rows = as_dataset(data) if isinstance(data, Dataset) else read_manifest(data, need_text=False)
    if unnamed := next((row for row in rows if not row.speaker), None):
        raise MouthedError(f"{rows.name}: {unnamed.name} has no speaker. Fill in a 'speaker' column for every row.")
    return rows


def attack_of(row: Row) -> str:
    """A row that names an attack is an attempt on its `speaker`, and not that person's speech."""
    return row.columns.get("attack", "")


def read_take(source: Source, row: Row) -> Take:
    return Take(row, Utterance.of(cast(VibrationLog, source.recording(row))), source.fingerprint(row))


def as_vibration(hints: Hints) -> Hints:
    return replace(hints, sensor=VibrationLog.sensor)


def read_people(rows: Sequence[Row], hints: Hints, progress: ProgressCallback) -> list[Take]:
    """Return the usable logs of those who have enough of them, each log once, and with their axes signed alike."""
    genuine = [row for row in rows if not attack_of(row)]
    read = [take for _, take in usable_rows(genuine, read_take, as_vibration(hints), progress)]
    takes = list({take.fingerprint: take for take in read}.values())
    if repeated := len(read) - len(takes):
        progress.notice(f"Left out {repeated} rows that repeat another's log.")
    counts = Counter(take.speaker for take in takes)
    if few := [speaker for speaker, count in counts.items() if count < MIN_LOGS]:
        progress.notice(f"Left out {len(few)} people, such as '{few[0]}', who have under {MIN_LOGS} usable logs.")
    takes = [take for take in takes if counts[take.speaker] >= MIN_LOGS]
    aligned = agreeing([take.utterance for take in takes]) if takes else []
    return [replace(take, utterance=utterance) for take, utterance in zip(takes, aligned, strict=True)]
