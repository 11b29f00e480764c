"""What a sensor provides. Everything after its front end is written once, against these types."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

import numpy as np

from mouthed.core.errors import MouthedError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mouthed.core.progress import ProgressCallback
    from mouthed.sensors.audio.features import Voice
    from mouthed.sensors.augmentation import AugmentationConfig
    from mouthed.sensors.simulation import SimulationConfig

RATE_HZ = 25.0

Layout = Literal["vectors", "maps", "clouds", "echoes", "audio"]
"""What a frame of features is, which decides the networks that can take it."""

Cells = dict[str, str]
Manifests = dict[str, list[Cells]]
"""Rows by the name of their manifest. The last is manifest.csv."""

Settings = Mapping[str, Any]
"""A front end's settings. They are JSON values, stored in the model."""

EVERYTHING: Settings = {"everything": 1}
"""Asks for all that the front end sees, with nothing of the speaker taken away. Audits attack this."""


class Recording(Protocol):
    """One take from one sensor. Its samples may stay on disk until they are used."""

    @property
    def sensor(self) -> str: ...

    @property
    def seconds(self) -> float: ...

    def cut(self, start_s: float, end_s: float | None) -> Self: ...


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not describe themselves."""

    intrinsics: tuple[float, ...] | None = None  # fx, fy, cx, cy in pixels
    depth_scale: float | None = None  # metres per unit
    fps: float | None = None
    sensor: str | Sensor | None = None  # settles a WAV, which may hold sonar, vibration or audio
    probe: Path | None = None  # the JSON of what a sonar played
    played: Path | None = None  # the audio on its carrier, a channel for each beam
    units: str | None = None  # of an accelerometer's log
    audio: Path | None = None  # the voice, for a model that fuses it with the lips


@dataclass(frozen=True)
class Features:
    """One utterance as a network takes it."""

    frames: np.ndarray  # [T, ...] float32, evenly spaced in time
    moving: bool  # false when nothing but the sensor's noise changed
    speech: tuple[float, float] | None = None  # a guess at the frames where speech starts and ends
    kind: str = ""  # where a sensor has several kinds of input whose features differ, such as images and points
    closed: bool = False  # true where the sensor can tell that the lips never parted or met, as they do in any speech

    @property
    def span(self) -> tuple[float, float]:
        """`speech`, or else the frames between which nearly all motion lies, beyond that of the quietest quarter."""
        if self.speech or len(self.frames) < 6:
            return self.speech or (0, len(self.frames))
        energy = np.square(self.frames[2:] - self.frames[:-2]).reshape(len(self.frames) - 2, -1).mean(1)
        so_far = np.cumsum(np.maximum(energy - np.quantile(energy, 0.25), 0) ** 2 + 1e-12)
        first, last = np.searchsorted(so_far, np.array([0.02, 0.98]) * so_far[-1]).tolist()
        return first, last + 3


@dataclass(frozen=True)
class Utterance:
    features: Features
    beam: int | None = None
    start_s: float = 0.0
    end_s: float | None = None
    final: bool = True  # false while it is still being said
    # The same, from the start of a recent utterance on, if the listener still has those frames.
    since: Callable[[float], Features | None] = field(default=lambda start_s: None, compare=False, repr=False)


@dataclass(frozen=True)
class Signal:
    """How a stream is doing."""

    problem: str | None  # why nothing can be read from it just now
    picture: Callable[[], np.ndarray] | None = None  # the latest frames [T, bins], for a live display


class Listener(Protocol):
    """Finds utterances in a stream, however it is divided into chunks."""

    signal: Signal
    partials: bool  # whether utterances that are not final are wanted

    def push(self, chunk: Any) -> Iterator[Utterance]: ...

    def flush(self) -> Iterator[Utterance]: ...


@dataclass(frozen=True)
class Inspection:
    """What `check` found in a recording."""

    facts: dict[str, Any]
    problems: list[str] = field(default_factory=list)
    usable: bool = True


class Match(IntEnum):
    """How sure a sensor is that a file is one of its recordings."""

    NO = 0
    POSSIBLE = 1  # it is read by this sensor when the model or the user says so
    LIKELY = 2
    CERTAIN = 3


@dataclass(frozen=True)
class LiveOptions:
    hints: Hints = Hints()
    settings: Settings = field(default_factory=dict)  # of the model that will listen
    level_db: float = -20.0  # of anything that the source plays
    paced: bool = True  # whether a recording is played at its own pace


@dataclass(frozen=True)
class WireFormat:
    """How the bytes that a client streams become chunks."""

    frame_bytes: int
    chunk: Callable[[bytes], Recording]  # of whole frames


class Sensor(ABC):
    """All that depends on one kind of device. Import little at the top of its module: every sensor is shown files."""

    name: str
    version = 1  # of the front end: change it whenever the features would change
    suffixes: tuple[str, ...] = ()
    presets = Path(__file__).with_name("presets")
    starter: Path | None = None
    has_beams = False  # whether one recording may hold several people

    def __repr__(self) -> str:
        return f"<sensor {getattr(self, 'name', type(self).__name__)}>"

    @property
    def cached(self) -> bool:
        """Whether features are kept on disk. By default only ours are: an edited front end would meet stale ones."""
        return type(self).__module__.startswith("mouthed.")

    def claims(self, path: Path) -> Match:
        return Match.LIKELY if path.suffix.lower() in self.suffixes else Match.NO

    def accepts(self, recording: Recording) -> bool:
        """A subclass, such as another front end for the same device, takes its parent's recordings."""
        return any(getattr(kind, "name", None) == recording.sensor for kind in type(self).__mro__)

    def hints_for(self, path: Path, hints: Hints) -> Hints:
        """Return the hints under which a file is read, without the other files that do not matter to it."""
        return replace(hints, played=None, audio=None)

    def sidecars(self, path: Path, hints: Hints) -> list[Path]:
        """Return the other files that `read` opens, beyond those in `hints`. The cache is keyed by them too."""
        return []

    @abstractmethod
    def read(self, path: Path, hints: Hints) -> Recording: ...

    @abstractmethod
    def features(self, recording: Any, settings: Settings) -> Features:
        """Run the front end over a whole recording. Raises NoSignalError when there is nothing to read."""

    def inspect(self, recording: Any, figure: Figure | None = None) -> Inspection:
        """Describe a recording, and draw it on `figure` if there is one."""
        features = self.features(recording, {})
        if figure is not None:
            figure.subplots().imshow(features.frames.reshape(len(features.frames), -1).T, aspect="auto")
        return Inspection({"kind": self.name, "seconds": round(recording.seconds, 3), "moving": features.moving})

    def simulate(self, folder: Path, config: SimulationConfig, progress: ProgressCallback) -> Manifests:
        """Write recordings of simulated people into an empty folder."""
        raise MouthedError(f"{self.name} has no simulator. Give your own recordings.")

    def sample(self, settings: Settings, folder: Path) -> tuple[Path, str]:
        """Write a simulated recording of the usual size, for `bench`. Return it, and what it is."""
        raise MouthedError(f"{self.name} has no simulator, so it cannot be timed. Time `transcribe` instead.")

    def in_memory(self, recording: Any) -> Recording:
        """Return the recording with its samples loaded, and nothing computed."""
        return recording


_TIED_TO_FEATURES = (
    "presets", "frame_shape", "has_surface", "longest_utterance_s", "layout", "utterances", "sketch", "resample",
    "non_speech", "augment", "listener",
)  # fmt: skip


class LipSensor(Sensor):
    """A sensor that a recogniser can be trained on. Beyond `read` and `features`, everything has a default."""

    setting_names: frozenset[str] = frozenset()  # that `front_end` may hold in a preset
    frame_shape: tuple[int, ...] = ()  # of its default features, if they can be fused with audio
    sources: tuple[str, ...] = ()  # the live devices that `open_source` opens
    longest_utterance_s = math.inf  # a longer recording is never read as one
    streams_by_default = False  # whether it takes a WebSocket client whose config names no sensor
    synthesizes = False  # whether it has `synthesize`
    trains_on_utterances = False  # whether a take's features depend on the rest around it, so that training cuts it too
    # How far a taught model's threshold lies from the phrases' own scores, on the way to the impostors'. It is under
    # half, because an example that is left out has one neighbour fewer than a new take, and so scores worse.
    teaching_reach = 0.42
    has_surface = False  # whether `EVERYTHING` gives height maps of the mouth

    def __init_subclass__(cls) -> None:
        """A subclass that replaces a sensor's `features` gets the defaults for all that was written for the old ones.

        Otherwise its model would be trained on the new features, and be given the old ones by a stream.
        """
        super().__init_subclass__()
        if "features" in vars(cls) and any(hasattr(parent, "name") for parent in cls.__bases__):
            for member in set(_TIED_TO_FEATURES) - vars(cls).keys():
                setattr(cls, member, getattr(LipSensor, member))

    def rate_hz(self, settings: Settings) -> float:
        """Return the feature frames per second."""
        return RATE_HZ

    def layout(self, settings: Settings) -> Layout:
        return "vectors"

    def kept(self, hints: Hints) -> Settings:
        """Return what a model keeps of the hints that it is trained with, as settings of its front end."""
        return {}

    def beams(self, recording: Any, settings: Settings) -> Sequence[int | None]:
        """Return the people that the recording follows: its beams, or else just None."""
        return [None]

    def utterances(self, recording: Any, settings: Settings) -> Iterator[Utterance]:
        """Yield what each person said, in order of time. A sensor that streams cuts it as its listener would."""
        for beam in self.beams(recording, settings):
            yield Utterance(self.features(recording if beam is None else recording.on_beam(beam), settings), beam)

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        """Return features as [T, D], so that DTW can compare two utterances without a network."""
        return frames.reshape(len(frames), -1)

    # Audio

    def has_soundtrack(self, path: Path) -> bool:
        """Say whether a file may hold the voice too."""
        return False

    def with_audio(self, recording: Recording, audio: Voice | Path | None) -> Recording:
        """Return what `features` takes. Only a sensor that is fused with audio has a use for it."""
        return recording

    def in_noise(
        self, recording: Any, clean: Features, settings: Settings, noisy: Callable[[Voice], Voice]
    ) -> Features:
        """Return the features as they would be with noise on the voice."""
        return clean

    # Training

    def resample(self, frames: np.ndarray, times: np.ndarray, settings: Settings) -> np.ndarray:
        """Return features [T, ...] as they would be at other times, given in frames."""
        from mouthed.sensors.augmentation import resampled

        return resampled(frames, times)

    def non_speech(
        self, frames: np.ndarray, speech: tuple[float, ...], length: int, settings: Settings, rng: np.random.Generator
    ) -> np.ndarray:
        """Return features [length, ...] of the same face in other movement. `speech` is where it speaks, in frames."""
        from mouthed.sensors.augmentation import non_speech_frames

        return non_speech_frames(frames, speech, length, rng)

    def augment(
        self, batch: np.ndarray, settings: Settings, config: AugmentationConfig, rng: np.random.Generator
    ) -> np.ndarray:
        """Return random variations of features [B, T, ...]."""
        from mouthed.sensors.augmentation import augment_vectors

        return augment_vectors(batch.reshape(*batch.shape[:2], -1), config, rng).reshape(batch.shape)

    def synthesize(self, text: str, rng: np.random.Generator) -> Recording:
        """Return a new simulated person saying `text`."""
        raise NotImplementedError

    # Anonymisation

    def anonymized(self, recording: Any) -> Recording:
        """Return the recording's motion on a neutral face. It may depend on this recording alone."""
        raise MouthedError(f"{self.name} recordings cannot be anonymised. Give depth, points or landmarks.")

    # Live use

    def listener(self, settings: Settings) -> Listener:
        raise MouthedError(f"a model that reads {self.name} cannot stream. Transcribe whole recordings.")

    def open_source(self, kind: str, device: str, options: LiveOptions) -> Generator[Recording]:
        """Yield chunks from one of `sources`. Closing the generator closes the device."""
        raise NotImplementedError

    def chunks(self, recording: Any, seconds: float) -> Iterator[Recording]:
        """Yield a recording as a live source would. Where frames were dropped, a chunk is longer."""
        start_s = 0.0
        for index in range(1, (count := math.ceil((recording.seconds - 1e-6) / seconds)) + 1):
            try:
                part = recording.cut(start_s, None if index == count else index * seconds)
            except MouthedError:  # no frame lies in it
                continue
            start_s = index * seconds
            yield part

    def wire_format(self, config: Mapping[str, Any], hints: Hints) -> WireFormat | None:
        """Return how to read a WebSocket client, if its `config` message is for this sensor."""
        return None

    def join(self, chunks: Sequence[Any]) -> Recording:
        """Return consecutive chunks of a source as one recording."""
        raise MouthedError(f"takes of {self.name} cannot be recorded. Write them with the device's own software.")

    def write_take(self, stem: Path, take: Any) -> Cells:
        """Save a recording at `stem` with a suffix, and return its cells for a manifest, `path` among them."""
        raise NotImplementedError
