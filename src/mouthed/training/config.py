"""Recipes: everything about a training run that a preset or a --config file can set."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError, model_validator

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import read_text
from mouthed.training.models.config import NetworkConfig, Share, Strict

_PRESETS = Path(__file__).parents[1] / "sensors"


class AugmentationConfig(Strict):
    """Standard deviations, unless a comment says otherwise."""

    stretch: Share = 0  # the largest change of pace, as a share
    octaves: Annotated[float, Field(ge=0, le=2)] = 0  # the same, as a power of two
    warp_frames: NonNegativeFloat = 0
    sway_frames: NonNegativeFloat = 0  # the same, changing only once a second
    shift: NonNegativeFloat = 0  # as a share of the mouth's box
    zoom: NonNegativeFloat = 0
    gain: NonNegativeFloat = 0
    uneven_gain: NonNegativeFloat = 0
    noise: NonNegativeFloat = 0
    crosstalk: NonNegativeFloat = 0  # how much of another recording's motion is added
    turn: NonNegativeFloat = 0  # of an echo's phase, in radians
    wobble: NonNegativeFloat = 0  # the same, changing several times a second
    mirror: bool = False
    occlusion: Share = 0  # the share of recordings in which a part of the mouth is hidden for a while
    roll_degrees: NonNegativeFloat = 0  # of a cloud, about the camera's axis
    jitter_mm: NonNegativeFloat = 0  # of each point of a cloud, in each frame
    audio_noise: Share = 0  # the share of recordings whose audio gets noise

    def for_one_speaker(self) -> Self:
        """One face does not change its shape or its sides, and how lopsided it is helps to read it."""
        halved = {name: getattr(self, name) / 2 for name in ("shift", "zoom", "uneven_gain")}
        return self.model_copy(update=halved | {"mirror": False})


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
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # auto is bfloat16 on a GPU that has it


class Private(Strict):
    """For --epsilon. None of these may be chosen by looking at the private data."""

    steps: PositiveInt = 80
    speakers_per_step: PositiveFloat = 100  # on average
    recordings_per_speaker: PositiveInt = 8  # in one step, drawn at random from a speaker who has more
    clip_norm: PositiveFloat = 0.3
    learning_rate: PositiveFloat = 0.003
    frozen: tuple[str, ...] = ()  # the starts of the names of weights that keep the public model's values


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


def preset(sensor: str, name: str) -> dict[str, Any]:
    files = {file.stem: file for file in sorted((_PRESETS / sensor / "presets").glob("*.toml"))}
    if name not in files:
        raise MouthedError(f"there is no {sensor} preset named '{name}'. Choose from: {', '.join(files)}.")
    return tomllib.loads(read_text(files[name]))


def make_recipe(base: dict[str, Any], config: Path | None) -> TrainingConfig:
    return configured(TrainingConfig, base, config)


def configured[Settings: Strict](kind: type[Settings], base: dict[str, Any], config: Path | None) -> Settings:
    """Return `base` with what a TOML file changes."""
    with about(config or "the recipe"), parsing("TOML file", "Fix that line."):
        try:
            return kind.model_validate(_merged(base, tomllib.loads(read_text(config)) if config else {}))
        except ValidationError as error:
            fault = error.errors()[0]
            raise MouthedError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}. See docs/training.md.") from error


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
