"""What a sensor provides. Everything after its front end is written once, against these types."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Settings = Mapping[str, Any]
"""A front end's settings. They are JSON values, stored in the model."""

EVERYTHING: Settings = {"everything": 1}
"""Asks for all that the front end sees, with nothing of the speaker taken away. Audits attack this."""


class Recording(Protocol):
    """One take from one sensor. Its samples may stay on disk until they are used."""

    sensor: ClassVar[str]

    @property
    def seconds(self) -> float: ...

    def cut(self, start_s: float, end_s: float | None) -> Self: ...


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not describe themselves."""

    intrinsics: tuple[float, ...] | None = None  # fx, fy, cx, cy in pixels
    depth_scale: float | None = None  # metres per unit
    fps: float | None = None
    sensor: str | None = None  # settles a WAV, which may hold sonar or vibration
    probe: Path | None = None  # the JSON of what a sonar played
    played: Path | None = None  # the audio on its carrier, a channel for each beam
    units: str | None = None  # of an accelerometer's log


@dataclass(frozen=True)
class Features:
    """One utterance as a network takes it."""

    frames: np.ndarray  # [T, ...] float32, evenly spaced in time
    moving: bool  # false when nothing but the sensor's noise changed
    speech: tuple[float, float] | None = None  # a guess at the frames where speech starts and ends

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


@dataclass(frozen=True)
class Signal:
    """How a stream is doing."""

    problem: str | None  # why nothing can be read from it just now
    picture: Callable[[], np.ndarray] | None = None  # the latest frames [T, bins], for a live display


class Listener(Protocol):
    """Finds utterances in a stream, however it is divided into chunks."""

    signal: Signal

    def push(self, chunk: Any) -> Iterator[Utterance]: ...

    def flush(self) -> Iterator[Utterance]: ...


@dataclass(frozen=True)
class Inspection:
    """What `check` found in a recording."""

    facts: dict[str, Any]
    problems: list[str] = field(default_factory=list)
    usable: bool = True


class Sensor(Protocol):
    name: str
    version: int  # of the front end: it changes whenever the features would

    def claims(self, path: Path) -> bool:
        """Say whether the path looks like one of this sensor's recordings."""

    def read(self, path: Path, hints: Hints) -> Recording: ...

    def features(self, recording: Any, settings: Settings) -> Features:
        """Run the front end over a whole recording. Raises NoSignalError when there is nothing to read."""

    def inspect(self, recording: Any, figure: Figure | None = None) -> Inspection:
        """Describe a recording, and draw it on `figure` if there is one."""


class LipSensor(Sensor, Protocol):
    """A sensor that a recogniser can be trained on."""

    def rate_hz(self, settings: Settings) -> float:
        """Return the feature frames per second."""

    def kept(self, hints: Hints) -> Settings:
        """Return what a model keeps of the hints that it is trained with, as settings of its front end."""

    def beams(self, recording: Any, settings: Settings) -> Sequence[int | None]:
        """Return the people that the recording follows: sonar's beams, or else just None."""

    def utterances(self, recording: Any, settings: Settings) -> Iterator[Utterance]:
        """Yield what each person said, in order of time."""

    def listener(self, settings: Settings) -> Listener: ...

    def sketch(self, frames: np.ndarray) -> np.ndarray:
        """Return features as [T, D], so that two utterances can be compared without a network."""
