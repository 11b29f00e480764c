"""Threshold calibration: the score that keeps to a false accept rate (FAR), measured on held-out speakers."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.metrics.detection import Trials
from mouthed.verification.scoring import Embedded, Scorer

DEFAULT_RATE = 0.01
MAX_RATE = 0.2
MIN_PEOPLE = 20
MIN_LOGS = 4  # of each
_ENROLLED_LOGS = 10
_RATES = [digit / 10**power for power in range(1, 7) for digit in (2, 1, 0.5)]


@dataclass(frozen=True)
class Calibration:
    rate: float  # of false accepts, for one attempt
    rates: list[float]  # those that the data can measure, in rising order
    thresholds: list[float]  # for each of them; a score must be above it
    people: int
    pairs: int
    simulated: bool  # if so, only simulated logs are verified
    eer: float
    tpr: list[float]  # at each threshold, before liveness detection

    @classmethod
    def of(cls, trials: Trials, rate: float, simulated: bool, confidence: float = 0.9) -> Self:
        """Take each threshold as the `confidence` quantile over bootstrap samples of speakers.

        The false accept rate on new speakers is then rarely above its target.
        """
        people, pairs = len(np.unique(trials.claimed)), trials.pairs
        check_rate_measurable(rate, people, pairs)
        rates = sorted(one for one in {rate, *_RATES} if one >= lowest_measurable_rate(pairs))
        curves = map(trials.curve, trials.resamples())
        drawn = [values[np.searchsorted(accepts, rates, "right") - 1] for values, accepts, _ in curves]
        thresholds = np.quantile(drawn, confidence, axis=0, method="higher").tolist()
        tpr = [float(np.mean(trials.scores[trials.genuine] > threshold)) for threshold in thresholds]
        return cls(rate, rates, thresholds, people, pairs, simulated, trials.eer(), tpr)

    def at(self, rate: float) -> Self:
        check_rate_measurable(rate, self.people, self.pairs)
        return replace(self, rate=rate)

    def threshold(self, candidates: int = 1) -> float:
        """Return the threshold for identification among `candidates`, with a Bonferroni correction of the rate.

        Below the lowest measured rate, it is extrapolated linearly in log-rate from the last factor of ten.
        """
        wanted, known = np.log10(self.rate / candidates), np.log10(self.rates)
        rise = self.thresholds[0] - np.interp(known[0] + 1, known, self.thresholds)
        return float(np.interp(wanted, known, self.thresholds) + rise * max(known[0] - wanted, 0))

    @property
    def true_accepts(self) -> float:
        return float(np.interp(np.log(self.rate), np.log(self.rates), self.tpr))


def lowest_measurable_rate(pairs: int) -> float:
    """The rule of three: no false accept in so many pairs bounds the rate only this far, with 95% confidence."""
    return 3 / pairs


def check_rate_measurable(rate: float, people: int, pairs: int) -> None:
    if not 1e-9 < rate <= MAX_RATE:
        raise MouthedError(f"--rate is {rate:g}. Give a fraction above 0 and up to {MAX_RATE}, such as 0.01 for 1%.")
    if people < MIN_PEOPLE:
        raise MouthedError(
            f"a threshold needs {MIN_PEOPLE} people with {MIN_LOGS} usable logs each, and there are {people}. "
            "Record more people."
        )
    if rate < lowest_measurable_rate(pairs):
        needed = math.ceil(0.5 + math.sqrt(0.25 + lowest_measurable_rate(1) / rate))
        raise MouthedError(
            f"{people} people, in {pairs} pairs, cannot show a false-accept rate of {100 * rate:g}%: their lowest is "
            f"{100 * lowest_measurable_rate(pairs):.2g}%. Choose a higher rate, or calibrate on {needed} people."
        )


def trials_among(speakers: Sequence[str], embeddings: Sequence[Embedded], scorer: Scorer) -> Trials:
    """Enrol each person on their first logs, and try every other log against them."""
    logs = defaultdict(list)
    for index, speaker in enumerate(speakers):
        logs[speaker].append(index)
    parts = []
    for speaker, own in logs.items():
        enrolled = own[:-1][:_ENROLLED_LOGS]
        template = scorer.enroll([embeddings[index] for index in enrolled])
        tried = [index for index in range(len(speakers)) if index not in enrolled]
        scores = np.array([scorer.score(template, embeddings[index]) for index in tried])
        parts.append(Trials.of_table(scores, [speaker], [speakers[index] for index in tried]))
    return Trials.joined(parts)
