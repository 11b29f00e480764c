"""Recognition without privacy, as a task for the training loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from mouthed.corpus.splits import hold_out
from mouthed.nets.recognizer import RecognizerNetwork
from mouthed.nets.silentmatch import SilentMatch
from mouthed.scoring.errors import Outcome
from mouthed.training.budget import Budget
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.examples import Batch, Example, epoch, make_batch
from mouthed.training.loop import Loop, Report
from mouthed.training.objective import recognition_loss, window_loss
from mouthed.training.plan import Plan

REJOIN_AT = 0.7
_ENOUGH_TO_RELEARN = 400  # recordings


@dataclass(frozen=True)
class Recognition:
    plan: Plan
    train: Sequence[Example]
    valid: Sequence[Example] = ()
    rejoin: bool = False  # `valid` was taken from the training manifest, and goes back to it for the end of the run
    learn_priors: bool = True

    def epoch(self, done: float) -> Iterator[Batch]:
        recipe = self.plan.recipe
        examples = [*self.train, *self.valid] if self._rejoined(done) else self.train
        alone = examples[0].row.speaker and len({example.row.speaker for example in examples}) == 1
        augmentation = recipe.augmentation.for_one_speaker() if alone else recipe.augmentation
        views = 2 if recipe.schedule.consistency else 1
        for group in epoch(examples, recipe.schedule.batch_frames // views):
            yield make_batch(group, augmentation, self.plan.device, views)

    def backward(self, network: RecognizerNetwork | SilentMatch, batch: Batch, done: float) -> None:
        if isinstance(network, SilentMatch):
            window_loss(network, batch, self.plan).backward()
        else:
            recognition_loss(network, batch, self.plan, done, self.learn_priors).backward()

    def validate(self, network: nn.Module, done: float) -> np.ndarray | None:
        return word_errors(network, self.plan, self.valid) if self.valid and not self._rejoined(done) else None

    def _rejoined(self, done: float) -> bool:
        return self.rejoin and done >= REJOIN_AT


@torch.no_grad()
def word_errors(network: nn.Module, plan: Plan, examples: Sequence[Example]) -> np.ndarray:
    """Return (errors, words) for each example [N, 2]."""
    counts = []
    for example in examples:
        log_probs = network(example.frames[None].to(plan.device, torch.float32))[0][0].cpu().numpy()
        counts.append(Outcome("", example.row.text, plan.decoder.decode(log_probs).text).counts[0])
    return np.array(counts)


def fit(
    plan: Plan,
    examples: Sequence[Example],
    budget: Budget,
    report: Report,
    checkpoint: Checkpoint | None = None,
    valid: Sequence[Example] = (),
) -> nn.Module:
    """Without `valid`, some of the examples are held out for most of the run."""
    rows, rng = [example.row for example in examples], np.random.default_rng(torch.initial_seed())
    held = set() if valid else hold_out(rows, rng)
    kept = [example for index, example in enumerate(examples) if index not in held]
    # A model that already knows every word has more to forget than a few recordings can teach it.
    share = min(len(examples) / _ENOUGH_TO_RELEARN, 1) if plan.adapting else 1
    rates = {name: share * getattr(plan.recipe.schedule, name) for name in ("learning_rate", "weight_decay")}
    task = Recognition(plan, kept, valid or [examples[index] for index in sorted(held)], bool(held), share == 1)
    return Loop(
        plan.network(examples[0].frame_shape), task, plan.recipe.schedule.model_copy(update=rates), checkpoint
    ).run(budget, report)
