"""From a manifest's rows to batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.data.cache import cache_entry, read_entry
from mouthed.data.loading import Source, each_row, usable_rows
from mouthed.data.manifest import Row
from mouthed.data.utterances import utterance_entries
from mouthed.sensors.augmentation import AugmentationConfig, warped_times
from mouthed.sensors.base import Features, Hints, Settings
from mouthed.sensors.registry import lip_sensor
from mouthed.training import distributed
from mouthed.training.plan import TrainingPlan
from mouthed.training.stop_criteria import StopCriteria

MAX_SECONDS = 60
WORD_OVERHEAD = 3  # a word takes about as long as this many letters more than it has
_SORTED_TOGETHER = 128
_PREPARING_SHARE = 0.6  # of the time, after which training starts with the recordings that are ready
_ENOUGH_TO_START = 32
HELD_BYTES = 64 * 2**20  # of a corpus's features; the rest are read from the cache each time


@dataclass(frozen=True)
class Cached:
    path: Path
    shape: tuple[int, ...]

    def read(self) -> np.ndarray:
        if not (features := read_entry(self.path)):
            raise MouthedError(f"{self.path}: left the cache during training. Run the same command to go on.")
        return features.frames.astype(np.float16)


@dataclass(frozen=True)
class Example:
    row: Row
    fingerprint: str
    stored: np.ndarray | Cached
    speech: tuple[float, ...]  # the frames around each word or, as a first guess, around them all
    kind: str = ""

    @classmethod
    def of(cls, row: Row, fingerprint: str, features: Features, file: Path | None) -> Self:
        stored = Cached(file, features.frames.shape) if file else features.frames.astype(np.float16)
        return cls(row, fingerprint, stored, features.span, features.kind)

    @property
    def array(self) -> np.ndarray:
        """[T, ...] float16."""
        return self.stored.read() if isinstance(self.stored, Cached) else self.stored

    @property
    def frames(self) -> Tensor:
        return torch.from_numpy(self.array)

    @property
    def length(self) -> int:
        return self.stored.shape[0]

    def position(self, frames: np.ndarray) -> np.ndarray:
        """Return where frames lie in the speech: 0 at its start and 1 at its end, with longer words taking more."""
        shares = [len(word) + WORD_OVERHEAD for word in self.row.text.split()] if len(self.speech) > 2 else [1]
        knots, along = [self.speech[0] - 1, *self.speech, self.speech[-1] + 1], np.cumsum([0, *shares]) / sum(shares)
        return np.interp(frames, knots, [-1, *along, 2])

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape[1:])


@dataclass(frozen=True)
class Batch:
    features: Tensor  # [B, T, ...]; there is no padding to mask, because a face at rest fills the shorter ones
    texts: list[str]
    position: Tensor  # [B, T] where each frame lies in the guessed speech: 0 at its start and 1 at its end


def load_examples(
    rows: Sequence[Row], settings: Settings, hints: Hints, progress: ProgressCallback, stop: StopCriteria | None = None
) -> list[Example]:
    """Read the rows in a fixed random order, so that those that a `budget` leaves time for are a fair sample."""
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    load, examples, room = partial(load_example, settings=settings), list[Example](), HELD_BYTES
    if distributed.size() > 1:  # each process fills a part of the cache, and all must end with the same rows
        list(each_row(shuffled[distributed.rank() :: distributed.size()], load, hints))
        distributed.wait()
        stop = None
    for _, example in usable_rows(shuffled, load, hints, progress):
        room -= 2 * int(np.prod(example.stored.shape))
        examples.append(replace(example, stored=example.array) if room > 0 else example)
        late = stop and stop.spent_s > _PREPARING_SHARE * stop.seconds
        if late and _ENOUGH_TO_START <= len(examples) < len(rows):
            progress.notice(f"Time to read only {len(examples)} of {len(rows)} recordings. Give more --minutes.")
            break
    distributed.check_same("recordings", [(each.fingerprint, each.row.text, each.row.speaker) for each in examples])
    return examples


def load_example(source: Source, row: Row, settings: Settings) -> Example:
    sensor, times_s = lip_sensor(source.sensor), [time_s - row.start_s for time_s in row.word_times_s if row.text]
    cut = _only_utterance(source, row, settings, times_s) if sensor.trains_on_utterances else None
    features, file, start_s = cut or (*cache_entry(source, row, settings), 0)
    example, rate_hz = Example.of(row, source.fingerprint(row), features, file), sensor.rate_hz(settings)
    speech = tuple((time_s - start_s) * rate_hz for time_s in times_s)
    if example.length > MAX_SECONDS * rate_hz:
        raise MouthedError(f"is longer than the {MAX_SECONDS} s allowed in training. Cut it with start_s and end_s.")
    return replace(example, speech=speech or example.speech)


def _only_utterance(
    source: Source, row: Row, settings: Settings, times_s: Sequence[float]
) -> tuple[Features, Path | None, float] | None:
    """Return a take's features as it will be read, their file and their start, if one utterance holds all its words."""
    if len(entries := utterance_entries(source, row, settings)) != 1:
        return None
    [(found, file)] = entries
    holds = all(found.start_s <= time_s <= (found.end_s or time_s) for time_s in times_s)
    return (found.features, file, found.start_s) if holds else None


def epoch(examples: Sequence[Example], batch_frames: int, rng: np.random.Generator) -> list[list[Example]]:
    """Return every example once, in random groups of similar length that hold about `batch_frames` frames."""
    order = rng.permutation(len(examples)).tolist()
    groups: list[list[Example]] = [[]]
    for first in range(0, len(order), _SORTED_TOGETHER):
        pool = [examples[index] for index in order[first : first + _SORTED_TOGETHER]]
        for example in sorted(pool, key=lambda example: example.length // 20):
            if groups[-1] and (len(groups[-1]) + 1) * max(example.length, groups[-1][-1].length) > batch_frames:
                groups.append([])
            groups[-1].append(example)
    return [groups[index] for index in rng.permutation(len(groups))]


def make_batch(examples: Sequence[Example], plan: TrainingPlan, config: AugmentationConfig, views: int = 1) -> Batch:
    """Its randomness comes from PyTorch's generator, so one seed decides a whole step."""
    rng, sensor, settings = np.random.default_rng(torch.randint(2**62, (2,)).tolist()), plan.sensor, plan.front_end
    draws, tempo = rng.uniform(-1, 1, len(examples)), np.exp(rng.uniform(*np.log(config.tempo)))
    paces = tempo * (1 + config.stretch * draws) * 2 ** (config.octaves * draws)
    longest = max(example.length / pace for example, pace in zip(examples, paces, strict=True))
    step = 4 if config.tempo[0] == config.tempo[1] else 8  # few distinct shapes, so that the kernels' plans are reused
    length = step * int(longest // step + 1)
    features, positions, texts = [], [], []
    for example, pace in zip(examples, paces, strict=True):
        times, frames = warped_times(example.length, length, pace, config, rng), example.frames.float().numpy()
        if rng.random() < config.non_speech:
            features.append(sensor.non_speech(frames, example.speech, length, settings, rng))
            texts.append("")
        else:
            features.append(sensor.resample(frames, times, settings))
            texts.append(example.row.text)
        positions.append(example.position(times))
    varied = np.ascontiguousarray(sensor.augment(np.stack(features * views), settings, config, rng), np.float32)
    return Batch(torch.from_numpy(varied).to(plan.device), texts * views, torch.from_numpy(np.stack(positions * views)))
