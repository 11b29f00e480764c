"""Video, as the rest of the package sees it."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.files import arrays_in
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import (
    EVERYTHING,
    Cells,
    Features,
    Hints,
    Inspection,
    LipSensor,
    LiveOptions,
    Manifests,
    Match,
    Settings,
    Utterance,
    WireFormat,
)
from mouthed.sensors.endpointing import MAX_UTTERANCE_S
from mouthed.sensors.frames import check_streamed_size, joined_times
from mouthed.sensors.frontend import MotionListener, seen_frames
from mouthed.sensors.video.clips import LandmarkClip, VideoClip
from mouthed.sensors.video.features import (
    APPEARANCE_DETAIL,
    GENERAL,
    LANDMARK_DETAIL,
    NO_FACE,
    lip_motion,
    utterance_features,
)
from mouthed.sensors.video.formats import VideoFile, read_landmarks, write_landmarks
from mouthed.sensors.video.frontend import Clip, Face, FrontEnd, Landmarker, as_chunks
from mouthed.sensors.video.topology import LANDMARKS, WITH_IRISES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mouthed.sensors.augmentation import AugmentationConfig
    from mouthed.sensors.simulation import SimulationConfig

_VIDEOS = (".mp4", ".mov", ".m4v", ".webm", ".mkv", ".mpg", ".mpeg", ".avi", ".mts", ".3gp", ".wmv")
_SAMPLE = "and me music play some fast after nearby"


class VideoSensor(LipSensor):
    name = "video"
    suffixes = (*_VIDEOS, ".npz")
    presets, starter = Path(__file__).with_name("presets"), Path(__file__).with_name("starter")
    frame_shape = (GENERAL + LANDMARK_DETAIL + APPEARANCE_DETAIL,)
    sources = ("camera",)
    longest_utterance_s = MAX_UTTERANCE_S
    synthesizes = True

    def claims(self, path: Path) -> Match:
        if path.suffix.lower() == ".npz":
            return Match.CERTAIN if "landmarks" in arrays_in(path) else Match.POSSIBLE
        if path.suffix.lower() == ".mkv":  # it may hold depth
            return Match.LIKELY
        return Match.CERTAIN if super().claims(path) else Match.NO

    def read(self, path: Path, hints: Hints) -> Clip:
        return read_landmarks(path, hints) if path.suffix.lower() == ".npz" else VideoFile.open(path, hints)

    def has_soundtrack(self, path: Path) -> bool:
        return path.suffix.lower() in _VIDEOS

    def features(self, recording: Clip, settings: Settings) -> Features:
        frames = FrontEnd().whole(recording)
        if settings == EVERYTHING:
            return Features(frames[seen_frames(frames, NO_FACE)], moving=True)
        return utterance_features(frames)

    def utterances(self, recording: Clip, settings: Settings) -> Iterator[Utterance]:
        return self.listener(settings).read(recording)

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        return frames[:, :GENERAL]

    def inspect(self, recording: Clip, figure: Figure | None = None) -> Inspection:
        from mouthed.sensors.video.inspection import inspect

        return inspect(recording, figure)

    def augment(
        self, batch: np.ndarray, settings: Settings, config: AugmentationConfig, rng: np.random.Generator
    ) -> np.ndarray:
        from mouthed.sensors.video.augmentation import augment_landmarks

        return augment_landmarks(batch, config, rng)

    def simulate(self, folder: Path, config: SimulationConfig, progress: ProgressCallback) -> Manifests:
        from mouthed.sensors.video.simulator import simulate_video

        config.refuse_options(self.name)
        return {"manifest.csv": simulate_video(folder, config, progress)}

    def synthesize(self, text: str, rng: np.random.Generator) -> LandmarkClip:
        from mouthed.sensors.video.simulator import Person

        return Person.draw(rng).say(text, rng)

    def sample(self, settings: Settings, folder: Path) -> tuple[Path, str]:
        write_landmarks(path := folder / "sample.npz", self.synthesize(_SAMPLE, np.random.default_rng(0)))
        return path, "landmarks at 30 frames/s, without the tracking"

    def in_memory(self, recording: LandmarkClip) -> LandmarkClip:
        return replace(recording, landmarks=np.array(list(recording.landmarks)))

    def anonymized(self, recording: Clip) -> LandmarkClip:
        from mouthed.sensors.video.anonymizer import anonymized

        return anonymized(recording)

    def listener(self, settings: Settings) -> MotionListener:
        return MotionListener(FrontEnd(), utterance_features, lip_motion, NO_FACE)

    def open_source(self, kind: str, device: str, options: LiveOptions) -> Generator[LandmarkClip]:
        from mouthed.sensors.video.camera import camera

        return camera(device)

    def chunks(self, recording: Clip, seconds: float) -> Iterator[Any]:
        """Pictures are tracked as they are played, as a camera's are."""
        if isinstance(recording, LandmarkClip):
            return super().chunks(recording, seconds)
        end = Face(recording.seconds, None, np.empty(0), 1, 1)
        return as_chunks(chain(Landmarker().faces(recording), [end]))

    def wire_format(self, config: Mapping[str, Any], hints: Hints) -> WireFormat | None:
        if not (camera := config.get("video") or config.get("landmarks")):
            return None
        (height, width), fps, count = check_streamed_size(camera), float(camera["fps"]), camera.get("count", LANDMARKS)

        def pictures(data: bytes) -> VideoClip:
            return VideoClip(np.frombuffer(bytearray(data), np.uint8).reshape(-1, height, width, 3), fps)

        def landmarks(data: bytes) -> LandmarkClip:
            return LandmarkClip(np.frombuffer(data, "<f4").reshape(-1, count, 3), width, height, fps)

        if count not in (LANDMARKS, WITH_IRISES):
            raise MouthedError(f"count is {count}. MediaPipe gives {LANDMARKS} landmarks, or {WITH_IRISES}.")
        return WireFormat(3 * height * width, pictures) if config.get("video") else WireFormat(12 * count, landmarks)

    def join(self, chunks: Sequence[LandmarkClip]) -> LandmarkClip:
        times_s, fps = joined_times(chunks)
        landmarks = [frame for chunk in chunks for frame in chunk.landmarks]
        described = [chunk.appearance for chunk in chunks if chunk.appearance is not None]
        appearance = np.concatenate(described) if described else None
        return replace(chunks[0], landmarks=landmarks, fps=fps, times_s=times_s, appearance=appearance)

    def write_take(self, stem: Path, take: LandmarkClip) -> Cells:
        write_landmarks(path := stem.with_suffix(".npz"), take, durable=True)
        return {"path": path.name}


SENSOR = VideoSensor()
