"""The ledger: what private training has spent. Neighbouring corpora differ by one speaker, added or removed."""

from dataclasses import dataclass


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
