"""Recognition without privacy, as a task for the training loop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import nn

from mouthed.data.splits import hold_out
from mouthed.metrics.error_rates import Outcome
from mouthed.sensors.augmentation import AugmentationConfig
from mouthed.text.confidence import Evidence
from mouthed.training import distributed
from mouthed.training.adaptation import ENOUGH_TO_RELEARN, amplify_added, false_alarms, without_amplification
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.compression.pruning import settle_gates
from mouthed.training.examples import Example, epoch, make_batch
from mouthed.training.loop import StepHook, TrainingLoop
from mouthed.training.models.familiarity import FamiliarityStem
from mouthed.training.models.recognizer import Head, RecognizerNetwork
from mouthed.training.objective import Network, training_loss
from mouthed.training.plan import TrainingPlan
from mouthed.training.stop_criteria import StopCriteria

REJOIN_AT = 0.7
_ENOUGH_TO_KNOW = 500  # recordings, for a face to be familiar
_NO_ANSWER = (0.0,) * (1 + len(Evidence._fields))
_PRIOR_RATE = 0.05
_STEPS_FOR_NEGATIVES = 500  # a new network that cannot yet tell them from speech learns only the blank
Pool = tuple[float, Sequence[Example]]
"""Synthetic examples, and the share of each epoch that is drawn from them."""


@dataclass(frozen=True)
class MicroBatch:
    """One batch of a step. It has a seed of its own, so that it is the same whichever process computes it."""

    examples: list[Example]
    augmentation: AugmentationConfig
    seed: int


@dataclass(frozen=True)
class Recognition:
    plan: TrainingPlan
    train: Sequence[Example]
    valid: Sequence[Example] = ()
    rejoin: bool = False  # `valid` was taken from the training manifest, and goes back to it for the end of the run
    learn_priors: bool = True
    pools: Sequence[Pool] = ()
    seed: int = 0
    negatives: bool = True  # whether `augmentation.non_speech` applies

    def epoch(self, done: float) -> Iterator[list[MicroBatch]]:
        recipe, rng = self.plan.recipe, np.random.default_rng([self.seed, int(done * 2**52)])
        recorded = [*self.train, *self.valid] if self._rejoined(done) else self.train
        alone = recorded[0].row.speaker and len({example.row.speaker for example in recorded}) == 1
        augmentation = recipe.augmentation.for_one_speaker() if alone else recipe.augmentation
        augmentation = augmentation if self.negatives else augmentation.model_copy(update={"non_speech": 0})
        total = len(recorded) / (1 - sum(share for share, _ in self.pools))
        drawn = [pool[at] for share, pool in self.pools for at in rng.integers(len(pool), size=round(share * total))]
        groups = epoch([*recorded, *drawn], recipe.schedule.batch_frames // self._views, rng)
        each_step = -(-recipe.schedule.batches_per_step // distributed.size()) * distributed.size()
        for first in range(0, len(groups), each_step):
            step = (groups[(first + at) % len(groups)] for at in range(each_step))
            parts = [MicroBatch(group, augmentation, int(rng.integers(2**63))) for group in step]
            yield parts[distributed.rank() :: distributed.size()]

    def backward(self, network: Network, parts: list[MicroBatch], done: float) -> float:
        settle_gates(network, self.plan.recipe.pruning, done)
        count, usages, total = len(parts) * distributed.size(), [], 0.0
        for part in parts:
            _seed(part.seed, self.plan.device)
            batch = make_batch(part.examples, self.plan, part.augmentation, self._views)
            loss, usage = training_loss(network, batch, self.plan, done)
            if known_parts := self.plan.known_parts:
                loss = loss + false_alarms(cast(RecognizerNetwork, network), batch.features, known_parts)
            (loss / count).backward()
            usages.append(usage)
            total += loss.item()
        means = [torch.stack(each).sum(0) / count for each in zip(*usages, strict=True)]
        distributed.collect(*(each.grad for each in network.parameters() if each.grad is not None), *means)
        heads = (head for head in network.children() if isinstance(head, Head))
        for head, mean in zip(heads, means, strict=True):
            head.prior.lerp_(mean, _PRIOR_RATE * self.learn_priors)
        return total / len(parts)

    def validate(self, network: nn.Module, done: float) -> np.ndarray | None:
        return word_errors(network, self.plan, self.valid) if self.valid and not self._rejoined(done) else None

    @property
    def _views(self) -> int:
        return 2 if self.plan.recipe.schedule.consistency else 1

    def _rejoined(self, done: float) -> bool:
        return self.rejoin and done >= REJOIN_AT


def _seed(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` visits every kind of device, which takes too long for each step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@torch.no_grad()
def word_errors(network: nn.Module, plan: TrainingPlan, examples: Sequence[Example]) -> np.ndarray:
    """Return for each example its word errors, its words, and the evidence for its answer if it has one."""
    counts = []
    for example in examples:
        log_probs = network(example.frames[None].to(plan.device, torch.float32))[0][0].cpu().numpy()
        said = plan.search.judge(reading := plan.search.read(log_probs))
        evidence = (reading.word_margin, *reading.evidence) if reading and said.words else _NO_ANSWER
        counts.append((*Outcome("", example.row.text, said.text).counts[0], *evidence))
    return np.array(counts)


def fit(
    plan: TrainingPlan,
    examples: Sequence[Example],
    stop: StopCriteria,
    on_step: StepHook,
    checkpoint: Checkpoint | None = None,
    valid: Sequence[Example] = (),
    synthesize: Callable[[Sequence[Example]], list[Pool]] = lambda examples: [],
) -> nn.Module:
    """Without `valid`, some of the examples are held out for most of the run."""
    rows, seed = [example.row for example in examples], torch.initial_seed()
    held = set() if valid else hold_out(rows, np.random.default_rng(seed))
    kept = [example for index, example in enumerate(examples) if index not in held]
    share = min(len(examples) / ENOUGH_TO_RELEARN, 1) if plan.adapting else 1
    rates = {name: share * getattr(plan.recipe.schedule, name) for name in ("learning_rate", "weight_decay")}
    network, valid = plan.network(examples[0].frame_shape), valid or [examples[index] for index in sorted(held)]
    _fit_familiarity(network, examples if plan.recipe.augmentation.familiar else [])
    negatives = plan.adapting or not stop.steps or stop.steps >= _STEPS_FOR_NEGATIVES
    task = Recognition(plan, kept, valid, bool(held), share == 1, synthesize(kept), seed, negatives)
    if adding := plan.known_parts:
        amplify_added(cast(RecognizerNetwork, network), adding, 1 / share)
    trained = TrainingLoop(network, task, plan.recipe.schedule.model_copy(update=rates), checkpoint).run(stop, on_step)
    return without_amplification(cast(RecognizerNetwork, trained)) if adding else trained


def _fit_familiarity(network: nn.Module, examples: Sequence[Example]) -> None:
    """Beside real faces, simulated ones would only blur the line between those and a stranger's."""
    faces = [example for example in examples if not example.row.simulated] or examples
    distinct = list({example.fingerprint: example for example in faces}.values())[:_ENOUGH_TO_KNOW]
    for stem in (module for module in network.modules() if isinstance(module, FamiliarityStem)):
        stem.fit([example.array for example in distinct])
