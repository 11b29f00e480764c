"""Few-shot recognition of a person's own phrases: nearest neighbours under DTW, with open-set rejection.

A score is the distance to a phrase's nearest examples, over the usual distance to impostors (cohort normalisation).
The impostors are the other phrases, the examples that are not a phrase, and every example played backward. Lower is
better.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from mouthed.core.errors import MouthedError
from mouthed.core.model import TAUGHT
from mouthed.core.parallel import in_threads
from mouthed.recognition.decoders.dtw import Template, TemplateSet
from mouthed.recognition.network import Network
from mouthed.sensors.base import Features, LipSensor
from mouthed.text.language import Language
from mouthed.text.normalize import normalize, phrase_key
from mouthed.text.transcript import MAX_ALTERNATIVES, Alternative, Transcript, Word

NOT_A_PHRASE = ""
_MARGIN_FRAMES = 15
_NEIGHBOUR_WEIGHTS = 0.6 ** np.arange(5)
_CENTROID = 0.25  # 0 measures the distance to the neighbours, and 1 that to their mean, which is less noisy
_WORST = 0.85  # no threshold is higher: an impostor scores about 1
# Between the logarithms of those two scores. Takes that are nearly copies of each other would promise too much.
_NARROWEST_GAP, _WIDEST_GAP = 0.1, 1.8
_SPREADS = 0.05, 0.3
_SHORTEST = 0.65  # of a phrase's shortest example; less is a piece of something, cut at a pause
_TOO_SHORT = 5.0  # what that costs, in log-odds
_ALIKE = 0.7  # the score within two phrases, as a share of that between them, from which they are too alike
_ENOUGH_EXAMPLES = 3


def template_of(sensor: LipSensor, network: Network, features: Features) -> Template:
    """The sensor's sketch holds what the network has never learned, and the embeddings ignore what does not matter."""
    views, span = [sensor.sketch(features.frames), network.run(features.frames, "embeddings")], features.span
    first = max(int(span[0]) - _MARGIN_FRAMES, 0)
    return Template.of(*(view[first : max(int(span[1]) + _MARGIN_FRAMES, first + 1)] for view in views))


@dataclass(frozen=True)
class FewShotClassifier:
    reach: float  # the sensor's `teaching_reach`
    phrases: list[str] = field(default_factory=list)  # of each example
    examples: list[Template] = field(default_factory=list)
    apart: np.ndarray = field(default_factory=lambda: np.zeros((2, 0, 0), np.float32))  # [forward and backward, N, N]

    def with_examples(self, phrases: Sequence[str], examples: Sequence[Template]) -> Self:
        """Only the distances of the new examples are computed."""
        known, added = len(self.examples), len(examples)
        apart = np.pad(self.apart, ((0, 0), (0, added), (0, added)))
        grown = type(self)(self.reach, [*self.phrases, *phrases], [*self.examples, *examples], apart)
        new, templates = range(known, known + added), grown._templates
        for at, row in zip(
            new, in_threads(lambda at: templates.distances(grown.examples[at], at + 1), new), strict=True
        ):
            apart[:, at, : at + 1] = apart[:, : at + 1, at] = row.clip(0)
        return grown

    def subset(self, kept: Sequence[int]) -> Self:
        phrases, examples = [self.phrases[at] for at in kept], [self.examples[at] for at in kept]
        return type(self)(self.reach, phrases, examples, self.apart[:, kept][:, :, kept])

    @classmethod
    def load(cls, folder: Path, phrases: list[str], reach: float) -> Self:
        stored = safetensors.numpy.load_file(folder / TAUGHT)
        if "frames" not in stored:
            return cls(reach).with_examples(phrases, [_from_format_1(stored, at) for at in range(len(phrases))])
        each = (np.split(stored[name], stored["ends"][:-1]) for name in ("frames", "gains"))
        return cls(reach, phrases, list(map(Template, *each, strict=True)), stored["apart"])

    def to_bytes(self) -> bytes:
        arrays = {name: np.concatenate([getattr(each, name) for each in self.examples]) for name in ("frames", "gains")}
        ends = np.cumsum([len(each.frames) for each in self.examples])
        return safetensors.numpy.save(arrays | {"ends": ends, "apart": np.ascontiguousarray(self.apart)})

    def chances(self, query: Template) -> np.ndarray:
        """Return the probability that it is each of the `names`, and lastly that it is none of them."""
        *scores, other_movement = self._scores(self._templates.distances(query)[:, None])[0]
        threshold, spread = self._threshold
        log_odds = -np.array([*scores, min(threshold, other_movement)]) / spread
        log_odds[-1] += _TOO_SHORT * (len(query.frames) < _SHORTEST * self._shortest[np.argmin(scores)])
        return np.exp(log_odds - np.logaddexp.reduce(log_odds))

    @cached_property
    def names(self) -> list[str]:
        return [name for name in dict.fromkeys(self.phrases) if name != NOT_A_PHRASE]

    def named(self, phrase: str) -> list[str]:
        """Return the taught phrase that is typed like this one or, failing that, those with the same words."""
        alike = ([name for name in self.names if key(name) == key(phrase)] for key in (phrase_key, normalize))
        return next(filter(None, alike), [])

    @property
    def held_out_right(self) -> float:
        """The share of the phrases' examples that are nearest to their own phrase, when each is left out."""
        spoken = self._labels < len(self.names)
        return float((self._held_out.argmin(1) == self._labels)[spoken].mean())

    def need_takes(self) -> list[str]:
        """Return the phrases with few examples, or of whose examples the others misread or refuse more than a third."""
        own = self._held_out[np.arange(len(self._labels)), self._labels]
        missed = (self._held_out.argmin(1) != self._labels) | (own > self._threshold[0])
        each = zip(self.names, np.bincount(self._labels), np.bincount(self._labels, missed), strict=False)
        return [name for name, count, misses in each if count < _ENOUGH_EXAMPLES or 3 * misses > count]

    def too_alike(self) -> list[tuple[str, str]]:
        """Return the pairs of phrases that will be taken for each other, the worst first."""
        gaps = np.array([self._held_out[self._labels == label, :-1].mean(0) for label in range(len(self.names))])
        likeness = np.triu(np.exp((gaps.diagonal() + gaps.diagonal()[:, None] - gaps - gaps.T) / 2), 1)
        worst = sorted(np.argwhere(likeness > _ALIKE).tolist(), key=lambda pair: -likeness[*pair])
        return [(self.names[one], self.names[other]) for one, other in worst]

    @cached_property
    def _templates(self) -> TemplateSet:
        return TemplateSet(self.examples)

    @cached_property
    def _shortest(self) -> np.ndarray:
        lengths = np.array([len(example.frames) for example in self.examples])
        return np.array([lengths[self._labels == label].min() for label in range(len(self.names))])

    @cached_property
    def _labels(self) -> np.ndarray:
        numbers = {name: number for number, name in enumerate([*self.names, NOT_A_PHRASE])}
        return np.array([numbers[phrase] for phrase in self.phrases])

    @cached_property
    def _cohort(self) -> np.ndarray:
        """The mean distance from each example to its impostors."""
        others = self._labels[:, None] != self._labels
        return ((self.apart[0] * others).sum(1) + self.apart[1].sum(1)) / (others.sum(1) + len(others))

    def _scores(self, distances: np.ndarray) -> np.ndarray:
        """Return logarithms [queries, names + 1] from distances [2, queries, N], in which NaN leaves an example out."""
        scores, known = np.full((distances.shape[1], len(self.names) + 1), np.inf), np.isfinite(distances)
        total, count = np.nansum(distances, (0, 2)), known.sum((0, 2))
        for label in np.unique(self._labels):
            members = np.flatnonzero(self._labels == label)
            own = distances[0][:, members]
            weights = _NEIGHBOUR_WEIGHTS[: len(members) if label < len(self.names) else 1]  # other movement is diverse
            order = own.argsort(1)[:, : len(weights)]
            nearest, found = members[order], np.take_along_axis(own, order, 1)
            shares = weights * np.isfinite(found)
            shares /= shares.sum(1, keepdims=True) + 1e-12
            within = np.einsum("qi,qij,qj->q", shares, self.apart[0][nearest[..., None], nearest[:, None]], shares)
            distance = np.nansum(shares * found, 1) - _CENTROID * within / 2
            ours = (total - np.nansum(own, 1)) / (count - np.isfinite(own).sum(1))
            theirs = (shares * self._cohort[nearest]).sum(1)
            score = np.log((distance.clip(0) + 1e-3) / np.sqrt(ours * theirs + 1e-6))
            scores[:, label] = np.where(shares.any(1), score, np.inf)
        return scores

    @cached_property
    def _held_out(self) -> np.ndarray:
        return self._scores(self.apart + np.diag(np.full(len(self.phrases), np.nan, np.float32)))

    @cached_property
    def _threshold(self) -> tuple[float, float]:
        """Return the score at which "none of them" is as likely as the phrase, and the change that multiplies by e.

        Each example stands for a new take of its phrase and, against the other phrases, for one that was not taught.
        """
        spoken = self._labels < len(self.names)
        own = self._held_out[np.arange(len(spoken)), self._labels][spoken]
        untaught = np.where(self._labels[:, None] == self._labels, np.nan, self.apart)
        impostors = self._scores(untaught if len(self.names) > 1 else self.apart[::-1])[spoken, :-1].min(1)
        far = float(np.median(impostors))
        near = float(np.clip(np.median(own), far - _WIDEST_GAP, far - _NARROWEST_GAP))
        threshold = min(near + self.reach * (far - near), np.log(_WORST))
        return threshold, float(np.clip(own.var() / (far - near), *_SPREADS))


def _from_format_1(stored: dict[str, np.ndarray], index: int) -> Template:
    """Format 1 holds each view's frames, their changes and a constant, scaled together to unit length."""
    views = (stored[f"{index}.{view}"].astype(np.float32) for view in (0, 1))
    return Template.of(*(view[:, : view.shape[1] // 2] / view[:, -1:] for view in views))


@dataclass
class FewShotDecoder:
    classifier: FewShotClassifier
    sensor: LipSensor
    network: Network
    rate_hz: float
    phrases: list[str]  # that it may answer. The other taught ones still compete, so they are refused.
    spelled: bool = False
    randomized: bool = False

    @classmethod
    def load(
        cls, folder: Path, taught: list[str], sensor: LipSensor, network: Network, rate_hz: float, only: Language | None
    ) -> Self:
        classifier = FewShotClassifier.load(folder, taught, sensor.teaching_reach)
        allowed = _listed(classifier, only) if only else classifier.names
        return cls(classifier, sensor, network, rate_hz, allowed)

    def decode(self, features: Features, always_answer: bool) -> Transcript:
        chances = self.classifier.chances(template_of(self.sensor, self.network, features))
        names, allowed = self.classifier.names, set(self.phrases)
        order = [at for at in np.argsort(-chances[:-1]).tolist() if names[at] in allowed][: MAX_ALTERNATIVES + 1]
        best, *others = (Alternative(names[at], round(float(chances[at]), 3)) for at in order)
        start_s, end_s = (np.clip(features.span, 0, len(features.frames)) / self.rate_hz).round(3).tolist()
        words = tuple(Word(word, start_s, end_s, best.confidence) for word in best.text.split())
        said = Transcript(words, best.confidence, alternatives=tuple(others))
        return said if always_answer or chances.argmax() == order[0] else said.refused()


def _listed(classifier: FewShotClassifier, commands: Language) -> list[str]:
    found = {line.strip(): classifier.named(line) for line in commands.text.splitlines() if phrase_key(line)}
    if unknown := [command for command, names in found.items() if not names]:
        raise MouthedError(f"'{unknown[0]}' was not taught. Teach it, or take it out of the commands.")
    return list(dict.fromkeys(name for names in found.values() for name in names))
