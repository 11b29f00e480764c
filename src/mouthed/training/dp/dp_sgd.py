"""Speaker-level DP-SGD: Poisson samples of speakers, each one's whole gradient clipped, and Gaussian noise.

The guarantee holds only while a speaker's loss is computed from that speaker's recordings and the network alone,
and leaves no trace but its gradient. So nothing here batches two speakers together or updates a buffer.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from mouthed.core.errors import MouthedError
from mouthed.core.ledger import Spend
from mouthed.privacy import entropy
from mouthed.privacy.accounting import DELTA_RANGE, EPSILON_RANGE, NOISE_RANGE, check_range, noise_for
from mouthed.privacy.mechanisms import separation_for
from mouthed.sensors.augmentation import AugmentationConfig
from mouthed.training import distributed
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.compression.pruning import settle_gates
from mouthed.training.dp.safeguards import refuse_leaks
from mouthed.training.examples import Example, make_batch
from mouthed.training.loop import StepHook, TrainingLoop
from mouthed.training.models.recognizer import RecognizerNetwork
from mouthed.training.objective import training_loss
from mouthed.training.plan import TrainingPlan, alphabet_of
from mouthed.training.stop_criteria import StopCriteria

DEFAULT_DELTA = 1e-5
_COUNT_SHARE = 0.2  # of the run's signal, which costs the gradients 2% of theirs
# A run's signal is how many standard deviations of its noise the speakers would move it by, if they all agreed.
_LEAST_SIGNAL = 3.0
_AMPLE_SIGNAL = 60.0  # with less, steps shrink in proportion, so that the noise does not undo the public model
_ALWAYS_VARIED = {"mirror", "non_speech", "familiar", "audio_noise"}  # without these, the model would unlearn something
_MAX_THREADS = 4  # each spends part of its time holding the interpreter's lock


@dataclass(frozen=True)
class Budget:
    """What one run spends. The model records it, so it follows from the settings alone and not from the speakers."""

    delta: float
    count: Spend  # a noisy count of the speakers, which sets the size of the steps
    gradients: Spend

    @property
    def spends(self) -> tuple[Spend, Spend]:
        return self.count, self.gradients


def plan_budget(plan: TrainingPlan, speakers: int, epsilon: float, delta: float | None, steps: int | None) -> Budget:
    """Charge a whole run in advance. The number of speakers only decides whether it is refused."""
    refuse_leaks(plan)
    delta, private = DEFAULT_DELTA if delta is None else delta, plan.recipe.private
    check_range("--epsilon", epsilon, *EPSILON_RANGE)
    check_range("--delta", delta, *DELTA_RANGE)
    if delta > 0.1 / speakers:
        cause = f"--delta {delta:g} is too large for {speakers} speakers: it would allow one to be given away whole"
        raise MouthedError(f"{cause}. Give a power of ten below {0.1 / speakers:.2g}.")
    separation, steps = separation_for(epsilon, delta), steps or private.steps
    if speakers < (needed := max(int(_LEAST_SIGNAL / separation) + 1, 2)):
        cause = f"at epsilon {epsilon:g}, noise would drown all that {speakers} speakers can teach"
        raise MouthedError(f"{cause}. Record at least {needed}; hundreds are needed to gain much.")
    count = Spend(1.0, min(max(1 / (_COUNT_SHARE * separation), NOISE_RANGE[0]), NOISE_RANGE[1]), 1)
    sampling_rate = min(private.epochs / steps, 1.0)
    return Budget(delta, count, Spend(sampling_rate, noise_for(epsilon, delta, sampling_rate, steps, count), steps))


def noisy_count(examples: Sequence[Example], count: Spend, checkpoint: Checkpoint | None) -> float:
    """Return the number of speakers by the Gaussian mechanism. A resumed run keeps its draw, as another would spend."""
    drawn = len({example.row.speaker for example in examples}) + count.noise_multiplier * entropy.normal(1)[0]
    earlier = checkpoint.stored("speakers") if checkpoint and distributed.is_rank_zero() else None
    distributed.broadcast(shared := torch.tensor([earlier or max(drawn, 1)], dtype=torch.float64))
    return float(shared)


def private_gradient(
    parameters: Sequence[Tensor],
    losses: Iterable[Callable[[], Tensor]],
    clip_norm: float,
    noise_multiplier: float,
    divisor: float,
) -> None:
    """Set each parameter's `grad` from one loss for each sampled speaker. `divisor` must not depend on the sample.

    Under `torchrun`, each rank gives the losses of its own speakers. Rank 0 adds the noise, once, and gets the result.
    """

    def gradient_of(loss: Callable[[], Tensor]) -> Tensor:
        parts = torch.autograd.grad(loss(), parameters, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    sizes = [parameter.numel() for parameter in parameters]
    total = parameters[0].new_zeros(sum(sizes), dtype=torch.float64)
    with _a_speaker_per_thread() as pool:
        for gradient in pool.map(gradient_of, losses):
            if (norm := gradient.norm(dtype=torch.float64)).isfinite():
                total.add_(gradient, alpha=clip_norm / max(float(norm), clip_norm))
    distributed.collect(total)
    if distributed.is_rank_zero():
        total += torch.from_numpy(entropy.normal(sum(sizes)) * (noise_multiplier * clip_norm)).to(total)
    for parameter, part in zip(parameters, (total / divisor).split(sizes), strict=True):
        parameter.grad = part.view_as(parameter).to(parameter.dtype)


@contextmanager
def _a_speaker_per_thread() -> Iterator[ThreadPoolExecutor]:
    """One speaker's tensors are too small for several threads to share well."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(min(threads, _MAX_THREADS)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


class PrivateRecognition:
    """Recognition as a task for the training loop, with nothing validated and nothing selected."""

    def __init__(self, plan: TrainingPlan, examples: Sequence[Example], spend: Spend, count: float) -> None:
        """`count` is the noisy one. Sampling at less than the rate of `spend` only strengthens the guarantee."""
        self._plan, self._spend = plan, spend
        self._expected = min(spend.sampling_rate * count, plan.recipe.private.speakers_per_step)
        self._rate = self._expected / count
        speakers = defaultdict(list)
        for example in examples:
            speakers[example.row.speaker].append(example)
        self._speakers = list(speakers.values())

    def epoch(self, done: float) -> Iterator[list[list[Example]]]:
        distributed.broadcast(draws := torch.from_numpy(entropy.uniform(len(self._speakers))))
        chosen = (draws < self._rate).nonzero().flatten().tolist()
        yield [self._speakers[index] for index in chosen[distributed.rank() :: distributed.size()]]

    def backward(self, network: RecognizerNetwork, speakers: list[list[Example]], done: float) -> None:
        settle_gates(network, self._plan.recipe.pruning, done)
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        losses = (partial(self._loss, network, speaker, done) for speaker in speakers)
        # Under a known seed, how many numbers one speaker's augmentation used would show in the next one's gradient.
        with torch.random.fork_rng([]):
            torch.manual_seed(secrets.randbits(63))
            clip_norm = self._plan.recipe.private.clip_norm
            private_gradient(trained, losses, clip_norm, self._spend.noise_multiplier, self._expected)

    def validate(self, network: RecognizerNetwork, done: float) -> None:
        return None

    def _loss(self, network: RecognizerNetwork, speaker: list[Example], done: float) -> Tensor:
        recipe = self._plan.recipe
        chosen = torch.randperm(len(speaker))[: recipe.private.recordings_per_speaker].tolist()
        batch = make_batch([speaker[index] for index in chosen], self._plan, recipe.augmentation)
        return training_loss(network, batch, self._plan, done)[0]


def private_plan(plan: TrainingPlan, learning_rate: float) -> TrainingPlan:
    """The noise regularises enough. Dropout would only add to each gradient's norm, and so to what is clipped away."""
    recipe = plan.recipe
    schedule = recipe.schedule.model_copy(update={"learning_rate": learning_rate, "weight_decay": 0, "consistency": 0})
    design = recipe.network.model_copy(update={"dropout": 0})
    varied = recipe.augmentation
    if plan.base and not recipe.private.augment:
        varied = AugmentationConfig(**varied.model_dump(include=_ALWAYS_VARIED))
    changes = {"schedule": schedule, "network": design, "augmentation": varied}
    return replace(plan, recipe=recipe.model_copy(update=changes))


def freeze(network: nn.Module, plan: TrainingPlan) -> None:
    """Only what the public model has learned is frozen: not a head that has gained units, nor a gate that prunes."""
    known, ours = alphabet_of(plan.base), plan.alphabet
    gained = {"letters": {*ours.characters} - {*known.characters}, "parts": {*ours.words} - {*known.words}}
    for name, parameter in network.named_parameters():
        learned = plan.base and not gained.get(name.partition(".")[0]) and "gate" not in name
        parameter.requires_grad &= not (learned and name.startswith(plan.recipe.private.frozen))
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise MouthedError("private.frozen leaves nothing to train. Shorten it.")


def fit_privately(
    plan: TrainingPlan,
    examples: Sequence[Example],
    budget: Budget,
    stop: StopCriteria,
    on_step: StepHook,
    checkpoint: Checkpoint | None = None,
) -> nn.Module:
    """Take the steps of the budget. The minutes of `stop` can only stop them early."""
    spend, recipe, count = budget.gradients, plan.recipe, noisy_count(examples, budget.count, checkpoint)
    checkpoint = checkpoint and replace(checkpoint, notes=checkpoint.notes | {"speakers": count})
    sampled = min(spend.sampling_rate * count, recipe.private.speakers_per_step)
    signal = sampled * spend.steps**0.5 / spend.noise_multiplier
    rate = recipe.private.learning_rate * (min(signal / _AMPLE_SIGNAL, 1) if plan.base else 1)
    plan = private_plan(plan, rate)
    network = plan.network(examples[0].frame_shape)
    freeze(network, plan)
    loop = TrainingLoop(network, PrivateRecognition(plan, examples, spend, count), plan.recipe.schedule, checkpoint)
    return loop.run(replace(stop, steps=spend.steps, paced_by_time=False), on_step)
