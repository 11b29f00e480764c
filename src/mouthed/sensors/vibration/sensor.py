"""Vibration, as the rest of the package sees it. Every table is shown to `claims`, so this imports little."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from mouthed.core import audio
from mouthed.sensors.base import Features, Hints, Inspection, Settings
from mouthed.sensors.vibration.header import HEAD_CHARACTERS, Header

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mouthed.sensors.vibration.log import VibrationLog


class VibrationSensor:
    name = "vibration"
    version = 1

    def claims(self, path: Path) -> bool:
        if path.suffix.lower() in audio.SUFFIXES:
            return True
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return Header.find(file.read(HEAD_CHARACTERS)) is not None
        except OSError, csv.Error:
            return False

    def read(self, path: Path, hints: Hints) -> VibrationLog:
        from mouthed.sensors.vibration.formats import read

        return read(path, hints)

    def features(self, recording: VibrationLog, settings: Settings) -> Features:
        """Return both bands as `Bands.pack` does, with the body's motion removed."""
        from mouthed.sensors.vibration.bands import Bands
        from mouthed.sensors.vibration.motion_removal import remover
        from mouthed.sensors.vibration.utterance import Utterance

        bands = Utterance.of(recording).bands
        return Features(Bands(bands.voice, remover(settings)(bands.movement)).pack().astype("float32"), moving=True)

    def inspect(self, recording: VibrationLog, figure: Figure | None = None) -> Inspection:
        from mouthed.sensors.vibration.inspection import inspect

        return inspect(recording, figure)


SENSOR = VibrationSensor()
