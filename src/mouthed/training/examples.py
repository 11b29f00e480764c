"""From a manifest's rows to batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from mouthed.core.errors import MouthedError
from mouthed.core.sensor import Hints, Settings
from mouthed.corpus.batch import Reporter, Source, usable_rows
from mouthed.corpus.cache import cached_features
from mouthed.corpus.manifest import Row
from mouthed.corpus.sensors import lip_sensor
from mouthed.training.augment import retime, vary
from mouthed.training.budget import Budget
from mouthed.training.recipe import Augmentation

MAX_SECONDS = 60
WORD_OVERHEAD = 3  # a word takes about as long as this many letters more than it has
_SORTED_TOGETHER = 128
_PREPARING_SHARE = 0.6  # of the time, after which training starts with the recordings that are ready
_ENOUGH_TO_START = 32


@dataclass(frozen=True)
class Example:
    row: Row
    fingerprint: str
    frames: Tensor  # [T, ...] float16
    speech: tuple[float, ...]  # the frames around each word or, as a first guess, around them all

    def progress(self, frames: Tensor) -> Tensor:
        """Return where frames lie in the speech: 0 at its start and 1 at its end, with longer words taking more."""
        shares = [len(word) + WORD_OVERHEAD for word in self.row.text.split()] if len(self.speech) > 2 else [1]
        knots, along = [self.speech[0] - 1, *self.speech, self.speech[-1] + 1], np.cumsum([0, *shares]) / sum(shares)
        return torch.from_numpy(np.interp(frames.numpy(), knots, [-1, *along, 2]))

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(self.frames.shape[1:])


@dataclass(frozen=True)
class Batch:
    features: Tensor  # [B, T, ...]; there is no padding to mask, because a face at rest fills the shorter ones
    texts: list[str]
    progress: Tensor  # [B, T] where each frame lies in the guessed speech: 0 at its start and 1 at its end


def load_examples(
    rows: Sequence[Row], settings: Settings, hints: Hints, reporter: Reporter, budget: Budget | None = None
) -> list[Example]:
    """Read the rows in a fixed random order, so that those that a `budget` leaves time for are a fair sample."""
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    examples = []
    for _, example in usable_rows(shuffled, partial(load_example, settings=settings), hints, reporter):
        examples.append(example)
        late = budget and budget.spent_s > _PREPARING_SHARE * budget.seconds
        if late and _ENOUGH_TO_START <= len(examples) < len(rows):
            reporter.notice(f"Time to read only {len(examples)} of {len(rows)} recordings. Give more --minutes.")
            break
    return examples


def load_example(source: Source, row: Row, settings: Settings) -> Example:
    features = cached_features(source, row, settings)
    frames, rate_hz = features.frames, lip_sensor(source.sensor.name).rate_hz(settings)
    speech = tuple((time_s - row.start_s) * rate_hz for time_s in row.word_times_s if row.text) or features.span
    if len(frames) > MAX_SECONDS * rate_hz:
        raise MouthedError(f"is longer than the {MAX_SECONDS} s allowed in training. Cut it with start_s and end_s.")
    return Example(row, source.fingerprint(row), torch.from_numpy(frames).half(), speech)


def epoch(examples: Sequence[Example], batch_frames: int) -> Iterator[list[Example]]:
    """Yield every example once, in random groups of similar length that hold about `batch_frames` frames."""
    order = torch.randperm(len(examples)).tolist()
    groups: list[list[Example]] = [[]]
    for first in range(0, len(order), _SORTED_TOGETHER):
        pool = [examples[index] for index in order[first : first + _SORTED_TOGETHER]]
        for example in sorted(pool, key=lambda example: len(example.frames) // 20):
            if (
                groups[-1]
                and (len(groups[-1]) + 1) * max(len(example.frames), len(groups[-1][-1].frames)) > batch_frames
            ):
                groups.append([])
            groups[-1].append(example)
    return (groups[index] for index in torch.randperm(len(groups)).tolist())


def make_batch(examples: Sequence[Example], settings: Augmentation, device: torch.device, views: int = 1) -> Batch:
    draws = 2 * torch.rand(len(examples)) - 1
    paces = ((1 + settings.stretch * draws) * 2 ** (settings.octaves * draws)).tolist()
    longest = max(len(example.frames) / pace for example, pace in zip(examples, paces, strict=True))
    length = 4 * int(longest // 4 + 1)  # few distinct shapes, so that the convolutions' plans are reused
    features, progress = [], []
    for example, pace in zip(examples, paces, strict=True):
        frames, times = retime(example.frames.to(device), length, pace, settings)
        features.append(frames)
        progress.append(example.progress(times))
    return Batch(
        vary(torch.stack(features * views), settings),
        [e.row.text for e in examples] * views,
        torch.stack(progress * views),
    )
