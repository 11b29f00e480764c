"""Sonar, as the rest of the package sees it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mouthed.core import audio
from mouthed.core.errors import MouthedError
from mouthed.sensors.base import Features, Hints, Inspection, Settings, Utterance
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.sonar import frontend
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.listener import SonarListener
from mouthed.sensors.sonar.probe import read_probe
from mouthed.sensors.sonar.utterance import cut_at_pauses, doppler, utterance_features

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_WHOLE_S = 1800
_SKETCH_GAIN = 100


class SonarSensor:
    name = "sonar"
    version = 1

    def claims(self, path: Path) -> bool:
        return path.suffix.lower() in audio.SUFFIXES

    def read(self, path: Path, hints: Hints) -> SonarClip:
        return SonarClip.read(path, hints)

    def rate_hz(self, settings: Settings) -> float:
        return frontend.frame_rate_hz(settings)

    def kept(self, hints: Hints) -> Settings:
        return {"probe": read_probe(hints.probe).to_json()} if hints.probe else {}

    def beams(self, recording: SonarClip, settings: Settings) -> range:
        count, beam = len(frontend.probe_of(recording, settings).shifts_s), recording.beam
        if beam is not None and not 0 <= beam < count:
            raise MouthedError(f"has no beam {beam}: its probe has {count}, counted from 0. Fix the beam or the probe.")
        return range(count) if beam is None else range(beam, beam + 1)

    def features(self, recording: SonarClip, settings: Settings) -> Features:
        if len(beams := self.beams(recording, settings)) > 1:
            raise MouthedError(f"holds {len(beams)} beams. Say whose words these are, in a column named beam.")
        if recording.seconds > _MAX_WHOLE_S:
            raise MouthedError(f"lasts over the {_MAX_WHOLE_S} s that are read at once. Cut it with start_s and end_s.")
        return next(self._whole(recording, settings)).features

    def utterances(self, recording: SonarClip, settings: Settings) -> Iterator[Utterance]:
        if recording.seconds <= MAX_UTTERANCE_S:
            return self._whole(recording, settings)
        return cut_at_pauses(
            frontend.tracks(recording, settings), self.beams(recording, settings), self.rate_hz(settings)
        )

    def listener(self, settings: Settings) -> SonarListener:
        return SonarListener(settings)

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        if frames.ndim == 4:  # the paper's bands
            return frames.reshape(len(frames), -1)
        return np.log1p(_SKETCH_GAIN * doppler(frames[..., 0] + 1j * frames[..., 1]))

    def inspect(self, recording: SonarClip, figure: Figure | None = None) -> Inspection:
        from mouthed.sensors.sonar.inspection import describe

        self.beams(recording, {})
        if figure is not None:
            from mouthed.sensors.sonar.plot import draw

            draw(figure, recording)
        return describe(recording)

    def _whole(self, recording: SonarClip, settings: Settings) -> Iterator[Utterance]:
        beams, track = self.beams(recording, settings), frontend.Track.joined(frontend.tracks(recording, settings))
        return (Utterance(utterance_features(track.frames[beam], track.speaking[beam]), beam) for beam in beams)


SENSOR = SonarSensor()
