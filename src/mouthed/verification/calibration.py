"""Threshold calibration: the score that keeps to a false accept rate (FAR), measured on held-out speakers."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from mouthed.core.errors import MouthedError
from mouthed.metrics.detection import Trials
from mouthed.verification.scoring import Embedded, Scorer

DEFAULT_RATE = 0.01
MAX_RATE = 0.2
MIN_PEOPLE = 20
MIN_LOGS = 4  # of each
_ENROLLED_LOGS = 10
_UNDECIDED_TIMES = 5  # so many times the accepted share of impostors is asked for a second command
_SECOND_COMMAND_CONFIDENCE = 0.2  # of the first threshold's margin, which is spent on it
_RATES = [digit / 10**power for power in range(1, 7) for digit in (2, 1, 0.5)]


class Limits(NamedTuple):
    """A score must be above a limit."""

    accept: float
    undecided: float  # to ask for a second command, and for that command to count
    combined: float  # for the two together


@dataclass(frozen=True)
class PairedTrials:
    """Trials, each with the scores that it has if the speaker goes on to say their next log."""

    first: Trials
    second: np.ndarray
    combined: np.ndarray

    @classmethod
    def of(
        cls,
        scorer: Scorer,
        templates: Mapping[str, np.ndarray],
        speakers: Sequence[str],
        logs: Sequence[Embedded | None],
    ) -> Self:
        """Try every log against every template. A log that is None could not be scored."""

        def table(tried: Sequence[Embedded | None]) -> np.ndarray:
            scores, usable = np.full((len(tried), len(templates)), -np.inf), [one for one in tried if one]
            if usable and templates:
                scores[[one is not None for one in tried]] = scorer.table(list(templates.values()), usable)
            return scores

        following = np.arange(len(logs))
        for own in _indices(speakers).values():
            following[own] = np.roll(own, -1)
        scores = table(logs)
        pairs = zip(logs, (logs[at] for at in following.tolist()), strict=True)
        both = table([one + other if one and other else None for one, other in pairs])
        return cls(Trials.of_table(scores, list(templates), speakers), scores[following].ravel(), both.ravel())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        second, combined = (np.concatenate([getattr(one, name) for one in parts]) for name in ("second", "combined"))
        return cls(Trials.joined([one.first for one in parts]), second, combined)

    def where(self, chosen: np.ndarray) -> Self:
        return type(self)(self.first.where(chosen), self.second[chosen], self.combined[chosen])

    def deciding(self, accept: float, undecided: float) -> np.ndarray:
        """Return the combined score where it decides. Elsewhere, infinity with the sign of the decision."""
        asked = np.minimum(self.first.scores, self.second) > undecided
        return np.where(self.first.scores > accept, np.inf, np.where(asked, self.combined, -np.inf))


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
    combined: list[float] = field(default_factory=list)  # for each rate, the threshold of two commands together

    @classmethod
    def of(cls, paired: PairedTrials, rate: float, simulated: bool, confidence: float = 0.9) -> Self:
        """Take each threshold as the `confidence` quantile over bootstrap samples of speakers.

        The false accept rate on new speakers is then rarely above its target. Part of that margin is spent on second
        commands, so that impostors who are accepted after one command or after two keep to the rate together.
        """
        trials = paired.first
        people, pairs = len(np.unique(trials.claimed)), trials.pairs
        check_rate_measurable(rate, people, pairs)
        rates = sorted(one for one in {rate, *_RATES} if one >= lowest_measurable_rate(pairs))
        thresholds = trials.thresholds(rates, confidence).tolist()
        tpr = [float(np.mean(trials.scores[trials.genuine] > threshold)) for threshold in thresholds]
        one_command = cls(rate, rates, thresholds, people, pairs, simulated, trials.eer(), tpr)
        combined = []
        for each, accept in zip(rates, thresholds, strict=True):
            deciding = replace(trials, scores=paired.deciding(accept, one_command._undecided(each)))
            found = deciding.thresholds([each], confidence - _SECOND_COMMAND_CONFIDENCE)[0]
            combined.append(float(np.clip(found, accept, max(paired.combined.max(), accept))))
        return replace(one_command, combined=combined)

    def at(self, rate: float) -> Self:
        check_rate_measurable(rate, self.people, self.pairs)
        return replace(self, rate=rate)

    def threshold(self, candidates: int = 1) -> float:
        """Return the threshold for identification among `candidates`, with a Bonferroni correction of the rate."""
        return self._interpolated(self.thresholds, self.rate / candidates)

    def limits(self, candidates: int = 1) -> Limits:
        """A model that was calibrated on single commands only is never undecided."""
        accept, rate = self.threshold(candidates), self.rate / candidates
        if not self.combined:
            return Limits(accept, accept, np.inf)
        return Limits(accept, self._undecided(rate), max(self._interpolated(self.combined, rate), accept))

    def _undecided(self, rate: float) -> float:
        return self._interpolated(self.thresholds, _UNDECIDED_TIMES * rate)

    def _interpolated(self, thresholds: list[float], rate: float) -> float:
        """Below the lowest measured rate, extrapolate linearly in log-rate from the last factor of ten.

        A threshold near the limit of measurement rests on one or two pairs of people. It is left out unless the
        model's own rate needs it, since identification would extend its error over every lower rate.
        """
        own = max(bisect(self.rates, self.rate) - 1, 0)
        first = min(bisect(self.rates, 2 * lowest_measurable_rate(self.pairs)), own)
        wanted, known, thresholds = np.log10(rate), np.log10(self.rates[first:]), thresholds[first:]
        rise = thresholds[0] - np.interp(known[0] + 1, known, thresholds)
        return float(np.interp(wanted, known, thresholds) + rise * max(known[0] - wanted, 0))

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


def trials_among(speakers: Sequence[str], embeddings: Sequence[Embedded], scorer: Scorer) -> PairedTrials:
    """Enrol each person on their first logs, and try every other log against them."""
    enrolled = {speaker: own[:-1][:_ENROLLED_LOGS] for speaker, own in _indices(speakers).items()}
    templates = {speaker: scorer.enroll([embeddings[at] for at in own]) for speaker, own in enrolled.items()}
    tried = np.ones((len(speakers), len(templates)), bool)
    for column, own in enumerate(enrolled.values()):
        tried[own, column] = False
    return PairedTrials.of(scorer, templates, speakers, embeddings).where(tried.ravel())


def _indices(speakers: Sequence[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for index, speaker in enumerate(speakers):
        found[speaker].append(index)
    return found
