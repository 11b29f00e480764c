"""The one training loop. What is learned, and from what, is the task's business."""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mouthed.core.errors import MouthedError
from mouthed.metrics.bootstrap import ratio
from mouthed.training import distributed
from mouthed.training.checkpoint import Checkpoint
from mouthed.training.config import Optimization
from mouthed.training.stop_criteria import StopCriteria

_WARM_UP = 0.03
_VALIDATIONS = 20
_EMA_DECAY = 0.995
_SAVE_EVERY_S = 30.0
_MIN_STEPS = 20  # however short the time
_EXPORT_S = 6.0
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, betas=(0.9, 0.98), fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9, fused=True),
}


class Task(Protocol):
    def epoch(self, done: float) -> Iterator[Any]:
        """Yield one pass of batches. `done` is the share of the run that has passed."""

    def backward(self, network: Any, batch: Any, done: float) -> float | None:
        """Set the gradients of the network's parameters. Return the loss, unless it may not be recorded."""

    def validate(self, network: Any, done: float) -> np.ndarray | None:
        """Return (errors, total) and any further values for each validation recording, or None if there are none."""


@dataclass
class TrainingState:
    steps: int = 0
    epochs: int = 0
    done: float = 0.0  # the share of the run, by whichever limit is nearest
    spent_s: float = 0.0
    validated_at: float = 0.0
    latest: list[list[float]] = field(default_factory=list)  # as `Task.validate` returns
    best: list[list[float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the last point of the curve
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)  # step, loss, validation error

    @property
    def error_rate(self) -> float | None:
        words = sum(total for _, total, *_ in self.latest)
        return sum(errors for errors, *_ in self.latest) / words if words else None


StepHook = Callable[[TrainingState], None]


def _weights(network: nn.Module) -> list[torch.Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


class TrainingLoop:
    """Trains, and keeps an exponential moving average (EMA) of the weights, which is what is validated and returned."""

    def __init__(self, network: nn.Module, task: Task, schedule: Optimization, checkpoint: Checkpoint | None) -> None:
        self.state = TrainingState()
        self._task, self._schedule, self._checkpoint = task, schedule, checkpoint
        self._network, self._average, self._best = network, copy.deepcopy(network).eval(), copy.deepcopy(network).eval()
        self._optimizer = _OPTIMIZERS[schedule.optimizer](network.parameters(), weight_decay=schedule.weight_decay)
        self._trained, self._averaged = _weights(network), _weights(self._average)
        if distributed.is_rank_zero():
            self._resume()

    def run(self, stop: StopCriteria, on_step: StepHook) -> nn.Module:
        if distributed.is_rank_zero():
            self._run_rank_zero(stop, on_step)
        else:
            self._run_other_rank()
        chosen = self._select()
        distributed.broadcast(*_weights(chosen))
        return chosen

    def _run_other_rank(self) -> None:
        batches = self._batches()
        while self._synchronize():
            batch = next(batches)
            self._network.zero_grad()
            self._task.backward(self._network, batch, self.state.done)

    def _synchronize(self, going_on: bool = True) -> bool:
        """Pass rank 0's weights and progress to the other processes. Say whether there is another step."""
        if distributed.size() > 1:
            distributed.broadcast(news := torch.tensor([going_on, self.state.done], dtype=torch.float64))
            distributed.broadcast(*self._trained)
            going_on, self.state.done = bool(news[0]), float(news[1])
        return going_on

    def _run_rank_zero(self, stop: StopCriteria, on_step: StepHook) -> None:
        state, saved = self.state, time.monotonic()
        earlier_s, earlier_done, began_s = state.spent_s, state.done, stop.spent_s
        available_s = max(stop.seconds - earlier_s - began_s - min(_EXPORT_S, 0.15 * stop.seconds), 1e-3)
        on_step(state)
        batches, going_on = self._batches(), True
        while self._synchronize(going_on):
            self._step(next(batches))
            used = (stop.spent_s - began_s) / available_s
            by_time = min(earlier_done + (1 - earlier_done) * used, state.steps / _MIN_STEPS)
            by_count = state.steps / stop.steps if stop.steps else state.epochs / self._schedule.max_epochs
            state.done = min(max(by_time * stop.paced_by_time, by_count), 1)
            state.spent_s = earlier_s + stop.spent_s
            due = state.done >= min(state.validated_at + 1 / _VALIDATIONS, 1)
            if due:
                self._record(self._validate() if state.done == 1 or state.steps > 5 * _MIN_STEPS else None)
            state.validated_at = state.done if due else state.validated_at
            on_step(state)
            going_on = state.done < 1 and (used < 1 or stop.paced_by_time)
            if going_on and self._checkpoint and (due or time.monotonic() - saved > _SAVE_EVERY_S):
                self._save(self._checkpoint)
                saved = time.monotonic()

    def _batches(self) -> Iterator[Any]:
        while True:
            yield from self._task.epoch(self.state.done)
            self.state.epochs += 1

    def _step(self, batch: Any) -> None:
        done = self.state.done
        for group in self._optimizer.param_groups:
            group["lr"] = self._schedule.learning_rate * min(0.05 + done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        self._optimizer.zero_grad()
        if (loss := self._task.backward(self._network, batch, done)) is not None:
            self.state.losses.append(loss)
        if not nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True).isfinite():
            raise MouthedError("training diverged. Lower schedule.learning_rate with --config.")
        self._optimizer.step()
        self.state.steps += 1
        decay = min(_EMA_DECAY, 1 - 10 / (9 + self.state.steps))
        get_ema_multi_avg_fn(decay)(self._averaged, self._trained, None)

    def _record(self, error_rate: float | None) -> None:
        if losses := self.state.losses:
            self.state.curve.append((self.state.steps, round(sum(losses) / len(losses), 5), error_rate))
            losses.clear()

    def _validate(self) -> float | None:
        with torch.no_grad():
            counts = self._task.validate(self._average, self.state.done)
        if counts is not None:
            self.state.latest = counts.tolist()
            if not self.state.best or counts[:, 0].sum() <= sum(errors for errors, *_ in self.state.best):
                self.state.best = counts.tolist()
                self._best.load_state_dict(self._average.state_dict())
        return None if counts is None else self.state.error_rate

    def _select(self) -> nn.Module:
        """Go back to earlier weights only if they validated better by more than chance would give."""
        latest, best = np.array(self.state.latest), np.array(self.state.best)
        if len(best) and best.shape == latest.shape and ratio(latest[:, 0] - best[:, 0], best[:, 1]).low > 0:
            self.state.latest = self.state.best
            return self._best
        return self._average

    def _networks(self) -> dict[str, nn.Module]:
        return {"network": self._network, "average": self._average, "best": self._best}

    def _save(self, checkpoint: Checkpoint) -> None:
        tensors = {name: network.state_dict() for name, network in self._networks().items()}
        tensors |= {str(index): state for index, state in self._optimizer.state_dict()["state"].items()}
        checkpoint.save(tensors | {"random": {"cpu": torch.get_rng_state()}}, asdict(self.state))

    def _resume(self) -> None:
        if self._checkpoint and (stored := self._checkpoint.load()):
            tensors, facts = stored
            for name, network in self._networks().items():
                network.load_state_dict(tensors.pop(name))
            torch.set_rng_state(tensors.pop("random")["cpu"])
            moments = {int(index): state for index, state in tensors.items()}
            self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
            self.state = TrainingState(**facts)
