"""What a sensor provides. Everything after its front end is written once, against these types."""

from collections.abc import Iterator, Mapping, Sequence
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


@dataclass(frozen=True)
class Utterance:
    features: Features
    beam: int | None = None
    start_s: float = 0.0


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

    def inspect(self, recording: Any, figure: "Figure | None" = None) -> Inspection:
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
