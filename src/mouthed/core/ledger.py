"""The ledger: what private training has spent. Neighbouring corpora differ by one speaker, added or removed."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Spend:
    """Steps of the Gaussian mechanism, each on a Poisson sample of the speakers."""

    sampling_rate: float
    noise_multiplier: float
    steps: int


@dataclass(frozen=True)
class Ledger:
    epsilon: float  # of all the spends together
    delta: float
    speakers: int  # in the latest run; their number is public
    spends: tuple[Spend, ...]

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        spends = tuple(Spend(**spend) for spend in content["spends"])
        return cls(content["epsilon"], content["delta"], content["speakers"], spends)
