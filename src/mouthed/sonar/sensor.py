"""Sonar, as the rest of the package sees it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mouthed.core import audio
from mouthed.core.errors import MouthedError
from mouthed.core.sensor import Features, Hints, Inspection, Settings, Utterance
from mouthed.sonar import frontend
from mouthed.sonar.clips import SonarClip
from mouthed.sonar.probe import read_probe
from mouthed.sonar.utterance import MAX_UTTERANCE_S, cut_at_pauses, utterance_features

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_WHOLE_S = 1800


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

    def inspect(self, recording: SonarClip, figure: "Figure | None" = None) -> Inspection:
        from mouthed.sonar.inspection import describe

        self.beams(recording, {})
        if figure is not None:
            from mouthed.sonar.plot import draw

            draw(figure, recording)
        return describe(recording)

    def _whole(self, recording: SonarClip, settings: Settings) -> Iterator[Utterance]:
        beams, tracks = self.beams(recording, settings), list(frontend.tracks(recording, settings))
        for beam in beams:
            frames, speaking = (
                np.concatenate([getattr(t, name)[beam] for t in tracks]) for name in ("frames", "speaking")
            )
            yield Utterance(utterance_features(frames, speaking), beam)


SENSOR = SonarSensor()
