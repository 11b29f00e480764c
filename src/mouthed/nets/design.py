"""A network as data: a stem that turns each frame into a vector, then layers along time."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from mouthed.privacy.gaussian import GaussianMechanism

Share = Annotated[float, Field(ge=0, lt=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PointStem(Strict):
    tnet_widths: tuple[PositiveInt, ...]
    anchors: PositiveInt
    neighbours: PositiveInt
    channels: PositiveInt


class Windows(Strict):
    """SilentMatch, in place of the stem and the blocks."""

    frames: Annotated[int, Field(ge=1, le=100)]
    hop_frames: Annotated[float, Field(ge=1, le=100)]
    blocks: Annotated[int, Field(ge=1, le=32)]


class Gaussian(Strict):
    clip_norm: Annotated[float, Field(ge=1e-6, le=1e6)]  # of a whole utterance; `privacy norms` measures it
    epsilon: Annotated[float, Field(ge=0.01, le=1e9)] | None = None
    sigma: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.epsilon is None) == (self.sigma is None):
            raise ValueError("give either epsilon or sigma")
        return self

    def mechanism(self, delta: float) -> GaussianMechanism:
        if self.epsilon:
            return GaussianMechanism.calibrated(self.clip_norm, self.epsilon, delta)
        return GaussianMechanism(self.clip_norm, self.sigma or 0)


class Noise(Strict):
    points: Gaussian | None = None
    features: Gaussian | None = None
    delta: Annotated[float, Field(ge=1e-10, le=0.5)] = 1e-5
    stability: Annotated[float, Field(ge=0)] = 0.1  # how much a T-Net pays for changing under the noise on points
    allow_guessing: bool = False

    def mechanisms(self) -> dict[str, GaussianMechanism]:
        stages = {"points": self.points, "features": self.features}
        return {name: stage.mechanism(self.delta) for name, stage in stages.items() if stage}


class Design(Strict):
    width: Annotated[int, Field(gt=0, le=4096, multiple_of=4)]
    dropout: Share
    points: PointStem | None = None  # without a stem, frames are flattened and projected
    echoes: bool = False  # the stem for sonar
    windows: Windows | None = None
    blocks: tuple[Literal["convolution", "conformer", "recurrent"], ...] = ()
    kernel: PositiveInt = 5  # frames; an even number counts as the next odd one
    grus: tuple[PositiveInt, ...] = ()  # hidden units in each direction
    upsample: Annotated[int, Field(ge=1, le=8)] = 2  # output frames for each input frame
    prior_power: Annotated[float, Field(ge=0, le=1)] = 0.25  # how strongly rare units are favoured over the blank
    noise: Noise = Noise()
