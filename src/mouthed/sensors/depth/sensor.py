"""Depth, as the rest of the package sees it."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.core.files import arrays_in, first_bytes
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import (
    RATE_HZ,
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
from mouthed.sensors.frames import check_streamed_size, joined_times
from mouthed.sensors.frontend import FrameFrontEnd, MotionListener

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mouthed.sensors.augmentation import AugmentationConfig
    from mouthed.sensors.depth.clips import Clip, DepthClip
    from mouthed.sensors.simulation import SimulationConfig

_SAMPLE = "and me music play some fast after nearby"


class DepthSensor(LipSensor):
    name = "depth"
    suffixes = (".npz", ".npy", ".r3d", ".bag", ".db3", ".mkv")
    presets, starter = Path(__file__).with_name("presets"), Path(__file__).with_name("starter")
    setting_names = frozenset({"points"})
    frame_shape = (2, 18, 12)
    sources = ("realsense", "record3d")
    longest_utterance_s = MAX_UTTERANCE_S
    synthesizes = has_surface = True

    def claims(self, path: Path) -> Match:
        if path.suffix.lower() == ".npz":
            return Match.CERTAIN if arrays_in(path) & {"depth", "points"} else Match.POSSIBLE
        if path.suffix.lower() == ".mkv":  # Azure Kinect names a track so
            return Match.CERTAIN if b"DEPTH" in first_bytes(path) else Match.POSSIBLE
        return Match.CERTAIN if path.is_dir() or super().claims(path) else Match.NO

    def sidecars(self, path: Path, hints: Hints) -> list[Path]:
        from mouthed.sensors.depth.formats.cameras import files_beside

        return files_beside(path)[:1] if path.is_dir() or path.suffix.lower() == ".npy" else []

    def read(self, path: Path, hints: Hints) -> Clip:
        from mouthed.sensors.depth import formats

        return formats.read(path, hints)

    def features(self, recording: Clip, settings: Settings) -> Features:
        from mouthed.sensors.depth.calibration import CheckingFrontEnd
        from mouthed.sensors.depth.features import utterance_features

        front_end = CheckingFrontEnd(recording)
        return replace(utterance_features(front_end.whole(recording), settings), kind=front_end.kind)

    def utterances(self, recording: Clip, settings: Settings) -> Iterator[Utterance]:
        from mouthed.sensors.depth.calibration import CheckingFrontEnd

        return _listener(CheckingFrontEnd(recording), settings).read(recording)

    def layout(self, settings: Settings) -> Layout:
        return "clouds" if "points" in settings else "maps"

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        """A cloud's points differ from take to take, so of those only the mean motion can be compared."""
        if frames.ndim == 3:
            return frames[..., 6:].mean(1)
        return (frames[:, :, ::2] + frames[:, :, 1::2]).reshape(len(frames), -1)

    def inspect(self, recording: Clip, figure: Figure | None = None) -> Inspection:
        from mouthed.sensors.depth.inspection import describe, trace

        found = trace(recording)
        if figure is not None:
            from mouthed.sensors.depth.plot import draw

            draw(figure, recording, found)
        return describe(recording, found)

    def augment(
        self, batch: np.ndarray, settings: Settings, config: AugmentationConfig, rng: np.random.Generator
    ) -> np.ndarray:
        from mouthed.sensors.augmentation import augment_maps
        from mouthed.sensors.depth.augmentation import augment_clouds

        return (augment_clouds if "points" in settings else augment_maps)(batch, config, rng)

    def simulate(self, folder: Path, config: SimulationConfig, progress: ProgressCallback) -> Manifests:
        from mouthed.sensors.depth.simulator import simulate_depth

        config.refuse_options(self.name)
        return {"manifest.csv": simulate_depth(folder, config, progress)}

    def synthesize(self, text: str, rng: np.random.Generator) -> DepthClip:
        from mouthed.sensors.depth.simulator import PLACEMENTS, Person

        return Person.draw(rng).say(text, str(rng.choice(list(PLACEMENTS))), rng, RATE_HZ).clip

    def sample(self, settings: Settings, folder: Path) -> tuple[Path, str]:
        from mouthed.sensors.depth.simulator import Camera, Person

        rng, camera = np.random.default_rng(0), Camera(size=(480, 640), focal_px=430.0)
        cells = self.write_take(folder / "sample", Person.draw(rng).say(_SAMPLE, "wrist", rng, 30, camera).clip)
        return folder / cells["path"], "depth of 640 x 480 at 30 frames/s"

    def in_memory(self, recording: DepthClip) -> DepthClip:
        return replace(recording, depth=np.array(list(recording.depth)))

    def anonymized(self, recording: Clip) -> DepthClip:
        from mouthed.sensors.depth.anonymizer import anonymized

        return anonymized(recording)

    def listener(self, settings: Settings) -> MotionListener:
        from mouthed.sensors.depth.frontend import FrontEnd

        return _listener(FrontEnd(), settings)

    def open_source(self, kind: str, device: str, options: LiveOptions) -> Generator[DepthClip]:
        from mouthed.sensors.depth import cameras

        return cameras.realsense(device, options.paced) if kind == "realsense" else cameras.record3d()

    def wire_format(self, config: Mapping[str, Any], hints: Hints) -> WireFormat | None:
        if not (camera := config.get("depth")):
            return None
        from mouthed.sensors.depth.clips import DepthClip
        from mouthed.sensors.depth.formats.common import camera_matrix

        height, width = check_streamed_size(camera)
        described = float(camera["depth_scale"]), camera_matrix(*map(float, camera["intrinsics"])), float(camera["fps"])
        return WireFormat(
            2 * height * width,
            lambda data: DepthClip(np.frombuffer(bytearray(data), "<u2").reshape(-1, height, width), *described),
        )

    def join(self, chunks: Sequence[Clip]) -> DepthClip:
        from mouthed.sensors.depth.clips import DepthClip

        if not (images := [chunk for chunk in chunks if isinstance(chunk, DepthClip)]):
            raise MouthedError("takes are depth images, and not points. Give a source of depth images.")
        times_s, fps = joined_times(images)
        depth = [frame for chunk in images for frame in chunk.depth]
        intrinsics = np.array([chunk.intrinsics_at(index) for chunk in images for index in range(len(chunk.depth))])
        return DepthClip(depth, images[0].depth_scale, intrinsics, fps, times_s)

    def write_take(self, stem: Path, take: Clip) -> Cells:
        from mouthed.sensors.depth.formats.npz import write_npz

        write_npz(path := stem.with_suffix(".npz"), take, durable=True)
        return {"path": path.name}


def _listener(front_end: FrameFrontEnd, settings: Settings) -> MotionListener:
    from mouthed.sensors.depth.features import NO_FACE, pooled_lips, utterance_features

    return MotionListener(front_end, partial(utterance_features, settings=settings), pooled_lips, NO_FACE)


SENSOR = DepthSensor()
