"""A network as data: a stem that turns each frame into a vector, then layers along time."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from mouthed.core.config import Share, Strict
from mouthed.privacy.mechanisms import GaussianMechanism

Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(max_length=16)]
Block = Literal["convolution", "dilated", "conformer", "recurrent", "retired"]


class PointStem(Strict):
    tnet_widths: Widths  # for each point; without any there is no T-Net
    tnet_hidden: Widths = ()  # after pooling; by default one layer, as wide as the last
    anchors: PositiveInt
    neighbours: PositiveInt
    channels: Width
    convolution: bool = True  # without it, an anchor sees only itself, in one frame


class PointNetStem(Strict):
    sampled: PositiveInt
    widths: Annotated[Widths, Field(min_length=1)]


class VoxelStem(Strict):
    cells: Annotated[int, Field(ge=2, le=32)]  # across and down
    layers: Annotated[int, Field(ge=2, le=32)]  # in depth
    channels: Width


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


class NetworkConfig(Strict):
    width: Annotated[int, Field(gt=0, le=4096, multiple_of=4)]
    dropout: Share
    # At most one stem. Without any, frames are flattened and projected.
    points: PointStem | None = None
    pointnet: PointNetStem | None = None
    pvconv: VoxelStem | None = None
    mobilenet: Widths = ()  # the channels of each stage
    fusion: bool = False  # of audio, with motion maps or alone
    echoes: bool = False
    details: Widths = ()  # the sizes of the groups that end each frame, and that count only on a familiar face
    windows: Windows | None = None
    blocks: Annotated[tuple[Block, ...], Field(max_length=64)] = ()
    kernel: Annotated[int, Field(ge=1, le=255)] = 5  # frames; an even number counts as the next odd one
    heads: PositiveInt = 4  # of a Conformer's attention
    expansion: Annotated[int, Field(ge=1, le=16)] = 2  # of the feed-forward layers
    grus: Widths = ()  # hidden units in each direction
    upsample: Annotated[int, Field(ge=1, le=8)] = 2  # output frames for each input frame
    prior_power: Annotated[float, Field(ge=0, le=1)] = 0.25  # how strongly rare units are favoured over the blank
    noise: Noise = Noise()
    custom: bool = False  # the user's own module takes the place of the stem and the layers along time

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        names = "points", "pointnet", "pvconv", "mobilenet", "fusion", "echoes", "details", "windows"
        if len(stems := [name for name in names if getattr(self, name)]) > 1:
            raise ValueError(f"{stems[0]} and {stems[1]} are both stems, and a network has one")
        if "conformer" in self.blocks and self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    @property
    def takes_clouds(self) -> bool:
        return bool(self.points or self.pointnet or self.pvconv)
