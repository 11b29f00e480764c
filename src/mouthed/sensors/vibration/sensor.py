"""Vibration, as the rest of the package sees it. Every table is shown to `claims`, so this imports little."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from mouthed.core import audio
from mouthed.core.progress import SILENT, ProgressCallback
from mouthed.sensors.base import Features, Hints, Inspection, Manifests, Match, Sensor, Settings
from mouthed.sensors.vibration.header import HEAD_CHARACTERS, Header

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.sensors.vibration.log import VibrationLog


_TABLES = (".csv", ".tsv", ".txt")


class VibrationSensor(Sensor):
    name = "vibration"
    suffixes = (*_TABLES, *audio.SUFFIXES)
    presets, starter = Path(__file__).with_name("presets"), Path(__file__).with_name("starter")

    def claims(self, path: Path) -> Match:
        if path.suffix.lower() not in _TABLES:
            return Match.POSSIBLE if super().claims(path) else Match.NO
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return Match.CERTAIN if Header.find(file.read(HEAD_CHARACTERS)) else Match.POSSIBLE
        except OSError, csv.Error:
            return Match.POSSIBLE

    def read(self, path: Path, hints: Hints) -> VibrationLog:
        from mouthed.sensors.vibration.formats import read

        return read(path, hints)

    def features(self, recording: VibrationLog, settings: Settings) -> Features:
        """Return both bands as `Bands.pack` does, with the body's motion removed."""
        from mouthed.sensors.vibration.bands import Bands
        from mouthed.sensors.vibration.motion_removal import motion_remover
        from mouthed.sensors.vibration.utterance import Utterance

        bands = Utterance.of(recording).bands
        return Features(
            Bands(bands.voice, motion_remover(settings)(bands.movement)).pack().astype("float32"), moving=True
        )

    def inspect(self, recording: VibrationLog, figure: Figure | None = None) -> Inspection:
        from mouthed.sensors.vibration.inspection import inspect

        return inspect(recording, figure)

    def simulate(self, folder: Path, config: SimulationConfig, progress: ProgressCallback) -> Manifests:
        from mouthed.sensors.vibration.simulator.corpus import simulate_vibration

        return simulate_vibration(folder, config, progress, **config.options)

    def sample(self, settings: Settings, folder: Path) -> tuple[Path, str]:
        from mouthed.sensors.simulation import SimulationConfig

        rows = self.simulate(folder, SimulationConfig(1, 4, options={"attacks": 0, "moving": 0}), SILENT)[
            "manifest.csv"
        ]
        return folder / rows[0]["path"], "accelerometer log at 1000 Hz"


SENSOR = VibrationSensor()
