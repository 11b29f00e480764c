"""A network as data: a stem that turns each frame into a vector, then layers along time."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

Share = Annotated[float, Field(ge=0, lt=1)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PointStem(Strict):
    tnet_widths: tuple[PositiveInt, ...]
    anchors: PositiveInt
    neighbours: PositiveInt
    channels: PositiveInt


class Design(Strict):
    width: Annotated[int, Field(gt=0, le=4096, multiple_of=4)]
    dropout: Share
    points: PointStem | None = None  # without it, frames are flattened and projected
    blocks: tuple[Literal["convolution", "conformer"], ...] = ()
    kernel: PositiveInt = 5  # frames; an even number counts as the next odd one
    grus: tuple[PositiveInt, ...] = ()  # hidden units in each direction
    upsample: Annotated[int, Field(ge=1, le=8)] = 2  # output frames for each input frame
