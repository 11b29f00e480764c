"""The training configuration: everything about a run that a preset or a --config file can set."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError, model_validator

from mouthed.core.config import Share, Strict
from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.sensors.augmentation import AugmentationConfig
from mouthed.sensors.base import Sensor
from mouthed.training.dp.config import Private
from mouthed.training.models.config import NetworkConfig

type Changes = Path | dict[str, Any] | None
"""To a preset: a TOML file, or its tables."""


class Optimization(Strict):
    """What the loop needs, whatever the task."""

    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    max_epochs: PositiveInt  # ends a run on a small corpus before its minutes are up
    optimizer: Literal["adamw", "sgd"] = "adamw"


class Schedule(Optimization):
    batch_frames: PositiveInt
    flat_start: Share  # the share of the run that learns from evenly spread words
    timed_start: Share = 0  # a longer one, for a manifest in which every row has word_times_s
    letter_weight: NonNegativeFloat
    consistency: NonNegativeFloat = 0  # above 0, each batch holds two views of its recordings, which must agree
    batches_per_step: Annotated[int, Field(ge=1, le=4096)] = 1  # rounded up so that each process has as many
    precision: Literal["auto", "native", "float32", "bfloat16"] = "auto"  # see `TrainingPlan.mixed_precision`


class Pruning(Strict):
    gates: bool = False
    size: NonNegativeFloat = 0.3  # the cost of keeping every parameter
    entropy: NonNegativeFloat = 0.05
    settle: Annotated[float, Field(gt=0, le=0.9)] = 0.35  # the share of the run after which the gates are fixed


class Distillation(Strict):
    """For --teacher."""

    weight: NonNegativeFloat = 8.0
    temperature: Annotated[float, Field(ge=0.1, le=100)] = 1.5


class Adversary(Strict):
    radius: NonNegativeFloat = 0  # the most that any feature is changed
    steps: Annotated[int, Field(ge=1, le=100)] = 1  # FGSM; more are PGD
    share: Annotated[float, Field(gt=0, le=1)] = 0.5  # of the recordings


class Synthetic(Strict):
    """Shares of each epoch."""

    simulated: Share = 0
    flow: Share = 0
    recordings: Annotated[int, Field(ge=2, le=10_000)] = 200  # that are made of each kind

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.simulated + self.flow > 0.95:
            raise ValueError("simulated and flow may add up to 0.95 at most")
        return self


class Export(Strict):
    int8: bool = False


class TrainingConfig(Strict):
    front_end: dict[str, int] = Field(default_factory=dict)
    network: NetworkConfig
    augmentation: AugmentationConfig
    schedule: Schedule
    private: Private = Private()
    pruning: Pruning = Pruning()
    distillation: Distillation = Distillation()
    adversary: Adversary = Adversary()
    synthetic: Synthetic = Synthetic()
    export: Export = Export()


def preset(sensor: Sensor, name: str) -> dict[str, Any]:
    files = {file.stem: file for file in sorted(sensor.presets.glob("*.toml"))}
    if name not in files:
        raise MouthedError(f"there is no {sensor.name} preset named '{name}'. Choose from: {', '.join(files)}.")
    return tomllib.loads(read_text(files[name]))


def make_recipe(base: dict[str, Any], changes: Changes) -> TrainingConfig:
    return configured(TrainingConfig, base, changes)


def configured[Config: Strict](kind: type[Config], base: dict[str, Any], changes: Changes) -> Config:
    """Return `base` with the changes."""
    with about(changes if isinstance(changes, Path) else "the configuration"), parsing("TOML file", "Fix that line."):
        try:
            tables = tomllib.loads(read_text(changes)) if isinstance(changes, Path) else changes
            return kind.model_validate(_merged(base, tables or {}))
        except ValidationError as error:
            fault = error.errors()[0]
            raise MouthedError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}. See docs/training.md.") from error


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
