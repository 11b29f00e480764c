"""Everything about a verifier that a preset or a --config file can set."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mouthed.core.config import Share, Strict
from mouthed.sensors.vibration.motion_removal import CUTOFF_HZ, STEPS
from mouthed.training.config import Optimization
from mouthed.training.models.safari import HEADS

Batch = Annotated[int, Field(ge=2)]


class FrontEnd(Strict):
    motion: Literal["highpass", "diffusion"]
    cutoff_hz: PositiveFloat = CUTOFF_HZ
    steps: Annotated[int, Field(ge=1, le=100)] = STEPS


class Harmonics(Strict):
    view: Literal["harmonics", "detailed"]
    members: Annotated[int, Field(ge=1, le=16)]  # of the ensemble; each holds out other speakers
    width: PositiveInt
    layers: PositiveInt
    features: PositiveInt
    embedding: PositiveInt | None = None  # of each member: its principal components after whitening. Default: all.
    cohort: NonNegativeInt = 0  # embeddings against which scores are normalised
    batch: Batch
    frames: Batch  # in one example
    margin: Share
    # Speaker augmentation: each speed, and each of `turns` rotations of the phase, counts as a new speaker.
    speeds: Annotated[tuple[Annotated[float, Field(ge=0.5, le=2)], ...], Field(min_length=1)]
    turns: PositiveInt
    # Channel augmentation: standard deviations of the gain, the phase and the log-pitch between one speaker's logs.
    colour_db: NonNegativeFloat
    colour_rad: NonNegativeFloat
    detune: Share


class Visemes(Strict):
    view: Literal["visemes"]
    members: Literal[1] = 1
    width: Annotated[int, Field(gt=0, multiple_of=HEADS)]
    layers: PositiveInt
    reliability_width: PositiveInt
    batch: Batch
    anchors: PositiveInt


class Face(Strict):
    width: PositiveInt
    pairs: PositiveInt  # of a genuine and a spoofed example, in one step
    forgeries: Annotated[int, Field(ge=200)]  # that the threshold is set on


class VerifierConfig(Strict):
    front_end: FrontEnd
    voice: Annotated[Harmonics | Visemes, Field(discriminator="view")]
    face: Face
    schedule: Optimization
