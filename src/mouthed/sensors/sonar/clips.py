"""A sonar recording, with what was played while it was made."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from mouthed.core.audio import Audio
from mouthed.core.errors import MouthedError
from mouthed.sensors.base import Hints
from mouthed.sensors.sonar.probe import Probe, read_probe


@dataclass(frozen=True, eq=False)
class SonarClip:
    """One microphone's samples. Without a `probe`, a model takes it to be the one that it was trained with."""

    audio: Audio
    probe: Probe | None = None
    played: Audio | None = None  # the audio before modulation, a channel for each beam
    beam: int | None = None  # if set, only this beam is read
    start_s: float = 0.0
    end_s: float | None = None
    problem: str | None = None  # what the sound card reported of this chunk of a stream
    heard: dict[Any, Any] = field(default_factory=dict, repr=False)  # see `remembered`

    sensor: ClassVar[str] = "sonar"

    @classmethod
    def of(
        cls,
        samples: np.ndarray,
        rate_hz: float,
        probe: Probe | Path | str | None = None,
        played: np.ndarray | None = None,
        played_rate_hz: float | None = None,
    ) -> Self:
        """Take samples [N] or [N, channels], and played audio [M, beams]."""
        probe = read_probe(probe) if isinstance(probe, Path | str) else probe
        return cls(
            Audio.of(samples, rate_hz), probe, None if played is None else Audio.of(played, played_rate_hz or rate_hz)
        )

    @classmethod
    def read(cls, path: Path, hints: Hints) -> Self:
        probe = read_probe(hints.probe) if hints.probe else None
        return cls(Audio.open(path), probe, Audio.open(hints.played) if hints.played else None)

    @property
    def seconds(self) -> float:
        return min(self.end_s or np.inf, self.audio.seconds) - self.start_s

    @property
    def frames(self) -> tuple[int, int]:
        """Where in `audio` it starts and stops."""
        rate_hz = self.audio.rate_hz
        return round(self.start_s * rate_hz), round((self.start_s + self.seconds) * rate_hz)

    def cut(self, start_s: float, end_s: float | None) -> Self:
        if start_s >= self.seconds or (end_s or 0) > self.seconds + 0.5:
            cause = f"lasts {self.seconds:.2f} s, so it has no part from {start_s} to {end_s} s"
            raise MouthedError(f"{cause}. Fix start_s, end_s.")
        return replace(self, start_s=self.start_s + start_s, end_s=self.start_s + min(end_s or np.inf, self.seconds))

    def remembered[Result](self, what: object, compute: Callable[[], Result]) -> Result:
        """Compute something for all of the beams. The last result is kept, because the next beam will ask for it."""
        key = what, self.start_s, self.end_s, self.probe
        result = self.heard[key] if key in self.heard else compute()
        self.heard.clear()
        return self.heard.setdefault(key, result)

    def on_beam(self, beam: int) -> Self:
        return replace(self, beam=beam)
