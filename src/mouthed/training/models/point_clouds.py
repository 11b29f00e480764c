"""Stems for sequences of point clouds: PointNet, point 4D convolution with a T-Net, and point-voxel convolution."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from mouthed.training.models.config import PointNetStem, PointStem, VoxelStem
from mouthed.training.models.gates import Gate
from mouthed.training.models.temporal import length_of

_SIDE = 6
SLOTS = _SIDE**2
CLOUD_CHANNELS = 8
_SAMPLED = 32  # the first points of a farthest-point sample already cover the surface
_LONG_FRAMES = 250  # beyond this the window in time takes every second frame
_LOW, _HIGH = (-1.2, -0.9, -0.5), (1.2, 1.5, 1.0)  # the mouth's box, in a cloud's units
_KEPT = 64  # every point fills the voxels, and the first of them read the result back


def squared_distances(these: Tensor, those: Tensor) -> Tensor:
    return (these[:, :, None] - those[:, None]).square().sum(-1)


def pool_to_grid(features: Tensor, places: Tensor) -> Tensor:
    """Pool features [B, T, N, channels] of points at `places` [B, N, 3] onto a grid: [B, T, SLOTS * channels].

    Points differ between recordings. Fixed places on the mouth give their features an order.
    """
    side = torch.linspace(-1, 1, _SIDE, device=places.device)
    slots = torch.stack(torch.meshgrid(side, side + 0.3, indexing="ij"), -1).reshape(1, SLOTS, 2)
    shares = (-squared_distances(slots, places[..., :2]) / 0.06).softmax(-1)
    return mix_points(shares, features).flatten(2)


def mix_points(shares: Tensor, features: Tensor) -> Tensor:
    """Apply shares [B, M, N] to each frame of features [B, T, N, channels], in one product for each recording."""
    columns = shares @ features.transpose(1, 2).flatten(2)
    return columns.reshape(shares.shape[0], int(shares.shape[1]), -1, int(features.shape[3])).transpose(1, 2)


def mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())))


class PointNet(nn.Module):
    """PointNet, from clouds [B, T, N, 8] to frames [B, T, width]: a shared MLP on every point, then max pooling.

    It reads only the first points, which in farthest-point order already cover the surface.
    """

    def __init__(self, stem: PointNetStem, width: int) -> None:
        super().__init__()
        self.sampled = stem.sampled
        self.per_point = mlp(CLOUD_CHANNELS, *stem.widths)[:-1]  # a last ReLU would change few maxima
        self.out = nn.Linear(stem.widths[-1], width)
        for layer in self.per_point.children():
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, clouds: Tensor) -> Tensor:
        pooled = self.per_point(clouds[:, :, : self.sampled]).max(2).values
        return self.out(pooled - pooled.mean(1, keepdim=True))  # what never changes is the face, and not the words


class TNet(nn.Module):
    """T-Net: a learned 6 x 6 transform of each frame's positions and normals."""

    def __init__(self, widths: tuple[int, ...], hidden: tuple[int, ...]) -> None:
        super().__init__()
        hidden = hidden or widths[-1:]
        self.per_point = mlp(6, *widths)
        self.hidden = nn.Sequential(nn.LayerNorm(widths[-1]), *mlp(widths[-1], *hidden))
        self.entries = nn.Linear(hidden[-1], 36, bias=False)
        nn.init.zeros_(self.entries.weight)  # it starts as the identity

    def forward(self, clouds: Tensor) -> Tensor:
        """Return the transforms [B, T, 6, 6] of clouds [B, T, N, 6 or more]."""
        summary = self.per_point(clouds[:, :, :_SAMPLED, :6]).max(2).values
        change = self.entries(self.hidden(summary)).reshape(clouds.shape[0], -1, 6, 6)
        return torch.eye(6, device=clouds.device) + 0.1 * change


class P4DConv(nn.Module):
    """Point 4D convolution after a T-Net, from clouds [B, T, N, 8] to frames [B, T, width].

    Each anchor pools its neighbours in space, over a window in time. The points come in farthest-point order, so the
    first are the anchors. Each is followed through time, so one search for neighbours serves all frames.
    """

    def __init__(self, stem: PointStem, width: int) -> None:
        super().__init__()
        self.anchors, self.neighbours, channels = stem.anchors, stem.neighbours, stem.channels
        self.tnet = TNet(stem.tnet_widths, stem.tnet_hidden) if stem.tnet_widths else None
        self.geometry = nn.Parameter(0.1 * torch.randn(6, channels))
        self.motion = nn.Parameter(0.5 * torch.randn(2, channels))
        self.window = nn.Sequential(nn.Linear(3 * channels, channels), nn.GELU()) if stem.convolution else None
        self.out = nn.Linear(SLOTS * channels, width)
        self.tnet_gate, self.window_gate = (Gate(*filter(None, [part])) for part in (self.tnet, self.window))

    def forward(self, clouds: Tensor) -> Tensor:
        # The T-Net's transform and the 1 x 1 convolution are both linear, so one product applies the two.
        geometry = self._transforms(clouds) @ self.geometry
        weights = torch.cat([geometry, self.motion.expand(*clouds.shape[:2], -1, -1)], 2)
        own, places = clouds[:, :, : self.anchors], clouds[:, 0, :, :3]
        origins = own[..., :3] @ geometry[:, :, :3]  # makes positions relative to the anchor

        def alone() -> Tensor:
            return own @ weights - origins

        def together() -> Tensor:
            return self._over_time(self._pooled(clouds @ weights, places) - origins)

        return self.out(
            pool_to_grid(self.window_gate(together, alone) if self.window else alone(), places[:, : self.anchors])
        )

    def _transforms(self, clouds: Tensor) -> Tensor:
        same, tnet = torch.eye(6, device=clouds.device).expand(*clouds.shape[:2], 6, 6), self.tnet
        return self.tnet_gate(lambda: tnet(clouds), lambda: same) if tnet else same

    def _pooled(self, points: Tensor, places: Tensor) -> Tensor:
        """Return the largest of each anchor's neighbours [B, T, anchors, channels], from [B, T, N, channels]."""
        batch, frames = points.shape[:2]
        nearest = squared_distances(places[:, : self.anchors], places).topk(self.neighbours, largest=False).indices
        nearest = nearest + places.shape[1] * torch.arange(batch, device=points.device)[:, None, None]
        groups = points.transpose(1, 2).flatten(0, 1).index_select(0, nearest.flatten())
        return groups.reshape(batch, self.anchors, self.neighbours, frames, -1).max(2).values.transpose(1, 2)

    def _over_time(self, pooled: Tensor) -> Tensor:
        frames = pooled.shape[1]
        stride, now = 1 + (length_of(pooled) > _LONG_FRAMES).long(), torch.arange(frames, device=pooled.device)
        before, after = (pooled.index_select(1, (now + step).clamp(0, frames - 1)) for step in (-stride, stride))
        return self.window(torch.cat([before, pooled, after], -1))  # type: ignore[misc]


class PVConv(nn.Module):
    """Point-voxel convolution, from clouds [B, T, N, 8] to frames [B, T, width].

    A coarse convolution over voxels runs beside a fine path for each point. A point keeps the voxels of its mean
    position through the whole recording.
    """

    def __init__(self, stem: VoxelStem, width: int) -> None:
        super().__init__()
        self.cells, self.layers = stem.cells, stem.layers
        # With few layers in depth, a 3D kernel spans them all: they become channels of a much faster 2D one.
        self.voxels = nn.Conv2d(stem.layers * CLOUD_CHANNELS, stem.layers * stem.channels, 3, padding=1)
        self.points = nn.Linear(CLOUD_CHANNELS, stem.channels)
        self.out = nn.Linear(SLOTS * stem.channels, width)

    def forward(self, clouds: Tensor) -> Tensor:
        rest = clouds.mean(1)
        changes, shares = clouds - rest[:, None], self._trilinear(rest[..., :3])
        filled = mix_points((shares / (shares.sum(1, keepdim=True) + 0.1)).transpose(1, 2), changes)
        grid = filled.reshape(-1, self.cells, self.cells, self.voxels.in_channels).permute(0, 3, 1, 2)
        voxels = self.voxels(grid).permute(0, 2, 3, 1)
        voxels = voxels.reshape(clouds.shape[0], -1, self.cells**2 * self.layers, self.points.out_features)
        points = functional.gelu(mix_points(shares[:, :_KEPT], voxels) + self.points(changes[:, :, :_KEPT]))
        return self.out(pool_to_grid(points, rest[:, :_KEPT, :3]))

    def _trilinear(self, places: Tensor) -> Tensor:
        """Return each point's share in each voxel, [B, N, voxels]."""
        axes = []
        for axis, count in enumerate((self.cells, self.cells, self.layers)):
            cell = ((places[..., axis, None] - _LOW[axis]) / (_HIGH[axis] - _LOW[axis])).clamp(0, 1) * (count - 1)
            axes.append((1 - (cell - torch.arange(count, device=places.device)).abs()).clamp(min=0))
        x, y, z = axes
        return (x[..., :, None, None] * y[..., None, :, None] * z[..., None, None, :]).flatten(2)
