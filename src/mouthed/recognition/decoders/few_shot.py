"""Few-shot recognition of a person's own phrases, by dynamic time warping (DTW) against each of their examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from mouthed.core.kernels import kernel
from mouthed.core.model import TAUGHT
from mouthed.recognition.network import Network
from mouthed.sensors.base import Features, LipSensor
from mouthed.text.transcript import Transcript, Word

Views = list[np.ndarray]
"""One utterance as the sensor's sketch and as the network's embeddings, each [T, D] with frames of unit length."""

_MARGIN_FRAMES = 10
_CHANGE = 0.75  # the weight of how a frame changes over four, beside the frame itself
_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)  # of the sketch against the embeddings; of equals, the first wins
_RIDGE = 0.05
_REACH = 0.5  # a phrase ends this far from its own examples, on the way to the other phrases'
_ALIKE = 0.7  # the distance within two phrases, as a share of that between them, from which they are too alike
_DETOUR = 0.02  # for a step that holds one of the two still, against a mean cost of about 1


def views_of(sensor: LipSensor, network: Network, features: Features) -> Views:
    views, span = [sensor.sketch(features.frames), network.run(features.frames, "embeddings")], features.span
    first = max(int(span[0]) - _MARGIN_FRAMES, 0)
    return [_unit_frames(view[first : max(int(span[1]) + _MARGIN_FRAMES, first + 1)]) for view in views]


def _unit_frames(frames: np.ndarray) -> np.ndarray:
    padded = np.pad(frames, ((2, 2), (0, 0)), "edge")
    frames = np.c_[frames - frames.mean(0), _CHANGE * (padded[4:] - padded[:-4])]
    # The added column keeps a quiet frame near other quiet ones, whatever its noise.
    frames = np.c_[frames, np.full(len(frames), np.sqrt(np.square(frames).sum(1).mean()) + 1e-6)]
    return (frames / np.linalg.norm(frames, axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class FewShotClassifier:
    """Kernel ridge regression on DTW distances chooses the phrase, and the distance itself may refuse it."""

    phrases: list[str]  # of each example
    examples: list[Views]
    apart: np.ndarray  # [views, examples, examples]

    @classmethod
    def of(cls, phrases: Sequence[str], examples: Sequence[Views]) -> Self:
        apart = np.zeros((2, len(examples), len(examples)), np.float32)
        for index in range(1, len(examples)):
            apart[:, index, :index] = _distances(examples[index], examples[:index])
        return cls(list(phrases), list(examples), apart + apart.mT)

    @classmethod
    def load(cls, folder: Path, phrases: list[str]) -> Self:
        stored = safetensors.numpy.load((folder / TAUGHT).read_bytes())
        examples = [[stored[f"{index}.{view}"].astype(np.float32) for view in (0, 1)] for index in range(len(phrases))]
        return cls(phrases, examples, stored["apart"])

    def to_bytes(self) -> bytes:
        views = {
            f"{i}.{v}": view.astype(np.float16) for i, views in enumerate(self.examples) for v, view in enumerate(views)
        }
        return safetensors.numpy.save(views | {"apart": np.ascontiguousarray(self.apart)})

    def answer(self, views: Views, start_s: float, end_s: float, always_answer: bool) -> Transcript:
        found = self._fit.shares @ _distances(views, self.examples)
        choice = int((np.exp(-found / self._fit.scale) @ self._fit.weights).argmax())
        own = self._labels == choice
        near, far = self._limits[choice]
        confidence = round(float(np.clip((far - _nearest(found[own])) / (far - near), 0, 1)), 3)
        if confidence < 1 - _REACH and not always_answer:
            return Transcript((), round(1 - confidence, 3))
        return Transcript(tuple(Word(w, start_s, end_s, confidence) for w in self.names[choice].split()), confidence)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.phrases))

    @property
    def held_out_right(self) -> float:
        """The share of the examples that the others get right."""
        return self._fit.right

    def too_alike(self) -> list[tuple[str, str]]:
        """Return the pairs of phrases that will be taken for each other, the worst first."""
        gaps, pairs = self._gaps, list(combinations(range(len(self.names)), 2))
        likeness = {(a, b): (gaps[a, a] + gaps[b, b]) / (gaps[a, b] + gaps[b, a] + 1e-9) for a, b in pairs}
        worst = sorted((pair for pair in pairs if likeness[pair] > _ALIKE), key=lambda pair: -likeness[pair])
        return [(self.names[a], self.names[b]) for a, b in worst]

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([self.names.index(phrase) for phrase in self.phrases])

    @cached_property
    def _fit(self) -> _Fit:
        fits = (_Fit.of(np.array([share, 1 - share]), self.apart, self._labels) for share in _SHARES)
        return min(fits, key=lambda fit: fit.error)

    @cached_property
    def _gaps(self) -> np.ndarray:
        """The usual distance [phrases, phrases] from an example of one to the nearest examples of another."""
        apart, each = np.tensordot(self._fit.shares, self.apart, 1), range(len(self.names))
        np.fill_diagonal(apart, np.nan)
        to_each = np.array([[_nearest(row[self._labels == label]) for label in each] for row in apart])
        return np.array([to_each[self._labels == label].mean(0) for label in each])

    @cached_property
    def _limits(self) -> np.ndarray:
        """For each phrase, how far its own examples usually lie, and how far other movements do."""
        own = self._gaps.diagonal()
        near = (own + own.mean()) / 2  # a few examples give a noisy figure
        others = [np.delete(self._gaps[:, label], label) for label in range(len(own))]
        far = np.array([np.quantile(gaps, 0.25) if len(gaps) else 2 * own[0] for gaps in others])
        return np.c_[near, np.maximum(far, 1.2 * near + 1e-3)]


@dataclass
class FewShotDecoder:
    classifier: FewShotClassifier
    sensor: LipSensor
    network: Network
    rate_hz: float
    spelled: bool = False
    randomized: bool = False

    @property
    def phrases(self) -> list[str]:
        return self.classifier.names

    def decode(self, features: Features, always_answer: bool) -> Transcript:
        start_s, end_s = (np.clip(features.span, 0, len(features.frames)) / self.rate_hz).round(3).tolist()
        return self.classifier.answer(views_of(self.sensor, self.network, features), start_s, end_s, always_answer)


@dataclass(frozen=True)
class _Fit:
    shares: np.ndarray  # of each view
    scale: float
    weights: np.ndarray  # [examples, phrases]
    error: float  # when each example is left out
    right: float

    @classmethod
    def of(cls, shares: np.ndarray, apart: np.ndarray, labels: np.ndarray) -> Self:
        mixed, targets = np.tensordot(shares, apart, 1), np.eye(labels.max() + 1)[labels]
        scale = float(mixed.mean()) + 1e-9
        inverse = np.linalg.inv(np.exp(-mixed / scale) + _RIDGE * np.eye(len(labels)))
        misses = inverse @ targets / inverse.diagonal()[:, None]
        right = float(((targets - misses).argmax(1) == labels).mean())
        return cls(shares, scale, inverse @ targets, float(np.square(misses).mean()), right)


def _distances(views: Views, examples: Sequence[Views]) -> np.ndarray:
    return np.array([dtw(view, [example[index] for example in examples]) for index, view in enumerate(views)])


def _nearest(found: np.ndarray) -> float:
    return float(np.nanmean(np.sort(found)[:2]))


def dtw(query: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean cost along the best path between unit-length frames [T, D] and each of the others."""
    costs = 1 - query @ np.concatenate(others).T
    return _best_paths(costs, np.cumsum([0, *map(len, others)]))


@kernel()
def _best_paths(costs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    found = np.empty(len(edges) - 1)
    for index in range(len(found)):
        count = edges[index + 1] - edges[index]
        best = np.full(count + 1, np.inf)
        best[0] = 0
        for row in costs[:, edges[index] : edges[index + 1]]:
            diagonal, best[0] = best[0], np.inf
            for column in range(count):
                step = min(diagonal + 2 * row[column], min(best[column], best[column + 1]) + row[column] + _DETOUR)
                diagonal, best[column + 1] = best[column + 1], step
        found[index] = best[count] / (len(costs) + count)
    return found
