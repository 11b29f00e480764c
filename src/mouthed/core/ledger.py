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
    """A model's guarantee. Only `Provenance.ledger` makes one."""

    epsilon: float  # of all the spends together
    delta: float
    spends: tuple[Spend, ...]
