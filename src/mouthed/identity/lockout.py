"""Three failures in a row lock out, and each further one doubles the delay."""

from dataclasses import dataclass
from typing import Self

FREE_FAILURES = 3
FIRST_DELAY_S = 60.0
MAX_DELAY_S = 24 * 3600.0


@dataclass(frozen=True)
class Tally:
    failures: int = 0  # since the last acceptance
    failed_at: float = 0.0  # Unix time; it never falls, so a clock that is moved back only lengthens the wait

    def charged(self, now: float) -> Self:
        return type(self)(self.failures + 1, max(now, self.failed_at))

    def wait_s(self, now: float) -> float:
        if self.failures < FREE_FAILURES:
            return 0.0
        delay_s = min(FIRST_DELAY_S * 2 ** min(self.failures - FREE_FAILURES, 20), MAX_DELAY_S)
        return max(self.failed_at + delay_s - now, 0.0)
