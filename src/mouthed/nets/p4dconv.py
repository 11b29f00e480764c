"""Point 4D convolution: each anchor pools its neighbours in space, over a window in time."""

import torch
from torch import Tensor, nn

from mouthed.nets.conformer import length_of
from mouthed.nets.design import PointStem
from mouthed.nets.tnet import TNet

_LONG_FRAMES = 250  # beyond this the window in time takes every second frame
_SLOTS = 6  # along each side of the mouth


class P4DConv(nn.Module):
    """Clouds [B, T, N, 8] to frames [B, T, width], through a T-Net.

    The points come in farthest-point order, so the first are the anchors. Each is followed through time, so one search
    for neighbours serves all frames.
    """

    slots: Tensor

    def __init__(self, stem: PointStem, width: int) -> None:
        super().__init__()
        self.anchors, self.neighbours = stem.anchors, stem.neighbours
        self.tnet = TNet(stem.tnet_widths)
        self.geometry = nn.Parameter(0.1 * torch.randn(6, stem.channels))
        self.motion = nn.Parameter(0.5 * torch.randn(2, stem.channels))
        self.window = nn.Sequential(nn.Linear(3 * stem.channels, stem.channels), nn.GELU())
        self.out = nn.Linear(_SLOTS**2 * stem.channels, width)
        side = torch.linspace(-1, 1, _SLOTS)
        self.register_buffer("slots", torch.cartesian_prod(side, side + 0.3), persistent=False)

    def forward(self, clouds: Tensor) -> Tensor:
        batch, frames = clouds.shape[:2]
        # The T-Net's transform and the 1 x 1 convolution are both linear, so one product applies the two.
        geometry = self.tnet(clouds) @ self.geometry
        weights = torch.cat([geometry, self.motion.expand(batch, frames, -1, -1)], 2)
        points = (clouds @ weights).transpose(1, 2)  # [B, N, T, channels]
        origins = clouds[:, :, : self.anchors, :3] @ geometry[:, :, :3]  # makes positions relative to the anchor

        places = clouds[:, 0, :, :3]
        nearest = _squared_distances(places[:, : self.anchors], places).topk(self.neighbours, largest=False).indices
        nearest = nearest + places.shape[1] * torch.arange(batch, device=clouds.device)[:, None, None]
        groups = points.flatten(0, 1).index_select(0, nearest.flatten())
        pooled = groups.reshape(batch, self.anchors, self.neighbours, frames, -1).max(2).values
        pooled = pooled.transpose(1, 2) - origins  # [B, T, anchors, channels]

        stride, now = 1 + (length_of(clouds) > _LONG_FRAMES).long(), torch.arange(frames, device=clouds.device)
        before, after = (pooled.index_select(1, (now + step).clamp(0, frames - 1)) for step in (-stride, stride))
        anchors = self.window(torch.cat([before, pooled, after], -1))
        # Anchors differ between recordings. Fixed places on the mouth give them an order.
        shares = (-_squared_distances(self.slots[None], places[:, : self.anchors, :2]) / 0.06).softmax(-1)
        return self.out((shares[:, None] @ anchors).flatten(2))


def _squared_distances(these: Tensor, those: Tensor) -> Tensor:
    return (these[:, :, None] - those[:, None]).square().sum(-1)
