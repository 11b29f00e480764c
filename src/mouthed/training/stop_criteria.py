"""How long a run may last."""

import time
from dataclasses import dataclass, field

from mouthed.core.errors import MouthedError

DEFAULT_MINUTES = 15.0


@dataclass(frozen=True)
class StopCriteria:
    """A run ends at whichever limit comes first. With neither, it has `DEFAULT_MINUTES`."""

    minutes: float | None = None
    steps: int | None = None
    started: float = field(default_factory=time.monotonic)
    paced_by_time: bool = True  # if not, the schedule follows the steps alone, and the minutes can only cut it short

    def __post_init__(self) -> None:
        for flag, limit in (("--minutes", self.minutes), ("--steps", self.steps)):
            if limit is not None and not limit > 0:
                raise MouthedError(f"{flag} is {limit}. Give a number above 0.")

    @property
    def seconds(self) -> float:
        if self.minutes is None:
            return float("inf") if self.steps else 60 * DEFAULT_MINUTES
        return 60 * self.minutes

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self.started
