"""Sonar, as the rest of the package sees it."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mouthed.core import audio
from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import (
    Cells,
    Features,
    Hints,
    Inspection,
    Layout,
    LipSensor,
    LiveOptions,
    Manifests,
    Match,
    Settings,
    Utterance,
    WireFormat,
)
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.frontend import MAX_WHOLE_S
from mouthed.sensors.sonar import frontend
from mouthed.sensors.sonar.clips import SonarClip
from mouthed.sensors.sonar.listener import SonarListener, utterances_of
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, Probe, probe_from_json, read_probe, waveform_file
from mouthed.sensors.sonar.utterance import doppler, utterance_features

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mouthed.sensors.augmentation import AugmentationConfig
    from mouthed.sensors.simulation import SimulationConfig

_LOWEST_RATE_HZ, _STREAM_RATE_HZ = 32_000, 48_000
_SKETCH_GAIN = 100


class SonarSensor(LipSensor):
    name = "sonar"
    suffixes = audio.SUFFIXES
    presets, starter = Path(__file__).with_name("presets"), Path(__file__).with_name("starter")
    has_beams = streams_by_default = trains_on_utterances = True
    setting_names = frozenset({"bands", "separation", "smooth", "sweep"})
    teaching_reach = 0.65  # takes of one phrase differ far more in their echoes than impostors do
    sources = ("sound",)
    longest_utterance_s = MAX_UTTERANCE_S

    def claims(self, path: Path) -> Match:
        """A fast contact sensor passes for sonar here. Sonar then finds no probe, and says to give --sensor."""
        if not super().claims(path):
            return Match.NO
        return Match.LIKELY if audio.Audio.open(path).rate_hz >= _LOWEST_RATE_HZ else Match.POSSIBLE

    def hints_for(self, path: Path, hints: Hints) -> Hints:
        """Unless the user names a probe, a recording's is the one that lies beside it."""
        beside = path.parent / "probe.json"
        return replace(hints, audio=None, probe=hints.probe or (beside if beside.is_file() else None))

    def sidecars(self, path: Path, hints: Hints) -> list[Path]:
        return [played] if hints.probe and (played := waveform_file(hints.probe)) else []

    def layout(self, settings: Settings) -> Layout:
        return "maps" if "bands" in settings else "echoes"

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
        if recording.seconds > MAX_WHOLE_S:
            raise MouthedError(f"lasts over the {MAX_WHOLE_S} s that are read at once. Cut it with start_s and end_s.")
        return utterance_features(frontend.Track.joined(frontend.tracks(recording, settings)), beams[0], settings)

    def utterances(self, recording: SonarClip, settings: Settings) -> Iterator[Utterance]:
        return utterances_of(recording, settings, self.beams(recording, settings))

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

    def resample(self, frames: np.ndarray, times: np.ndarray, settings: Settings) -> np.ndarray:
        from mouthed.sensors.sonar.augmentation import resample_echo

        return super().resample(frames, times, settings) if "bands" in settings else resample_echo(frames, times)

    def non_speech(
        self, frames: np.ndarray, speech: tuple[float, ...], length: int, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        from mouthed.sensors.sonar.augmentation import non_speech_echo

        if "bands" in settings:
            return super().non_speech(frames, speech, length, settings, rng)
        return non_speech_echo(frames, speech, length, rng)

    def augment(
        self, batch: np.ndarray, settings: Settings, config: AugmentationConfig, rng: np.random.Generator
    ) -> np.ndarray:
        from mouthed.sensors.augmentation import augment_maps
        from mouthed.sensors.sonar.augmentation import augment_echoes

        return (augment_maps if "bands" in settings else augment_echoes)(batch, config, rng)

    def simulate(self, folder: Path, config: SimulationConfig, progress: ProgressCallback) -> Manifests:
        from mouthed.sensors.sonar.simulator.corpus import Scene, simulate_sonar

        options = dict(config.options)
        motion = options.pop("motion", ())
        return {"manifest.csv": simulate_sonar(folder, config, Scene.of(**options), progress, motion)}

    def sample(self, settings: Settings, folder: Path) -> tuple[Path, str]:
        from mouthed.sensors.sonar.simulator.corpus import write_sample

        return write_sample(_kept_probe(settings), folder)

    def in_memory(self, recording: SonarClip) -> SonarClip:
        return replace(recording, audio=audio.Audio.of(recording.audio.read(), recording.audio.rate_hz), heard={})

    def open_source(self, kind: str, device: str, options: LiveOptions) -> Generator[SonarClip]:
        from mouthed.sensors.sonar.sound_card import sound_card

        return sound_card(device, probe_to_play(options.settings, options.hints.probe), options.level_db)

    def wire_format(self, config: Mapping[str, Any], hints: Hints) -> WireFormat:
        """Vosk's clients stream sound, so this takes every client that no other sensor has taken."""
        if "path" in config.get("probe", ()):
            raise MouthedError("a probe from a file cannot be named by a client. Start the server with --probe.")
        probe = probe_from_json(config["probe"]) if "probe" in config else hints.probe and read_probe(hints.probe)
        rate_hz = float(config.get("sample_rate", _STREAM_RATE_HZ))
        return WireFormat(2, lambda data: SonarClip.of(np.frombuffer(data, "<i2"), rate_hz, probe))

    def join(self, chunks: Sequence[SonarClip]) -> SonarClip:
        if (first := chunks[0]).played:
            raise MouthedError("a take cannot keep the audio that was played. Record without --played.")
        parts = [chunk.audio.read(*chunk.frames) for chunk in chunks]
        return SonarClip.of(np.concatenate(parts), first.audio.rate_hz, first.probe)

    def write_take(self, stem: Path, take: SonarClip) -> Cells:
        from mouthed.sensors.sonar.takes import write_take

        return write_take(stem.with_suffix(".wav"), take)


def _kept_probe(settings: Settings) -> Probe:
    return probe_from_json(settings["probe"]) if "probe" in settings else LAPTOP_PROBE


def probe_to_play(settings: Settings, named: Path | None) -> Probe:
    """Return the probe that the user names, or else a model's own if one speaker can play it: it knows that best."""
    if named:
        return read_probe(named)
    return own if len((own := _kept_probe(settings)).shifts_s) == 1 else LAPTOP_PROBE


SENSOR = SonarSensor()
