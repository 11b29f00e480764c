"""MobileNetV3's inverted residuals on each frame's maps. There is no BatchNorm, which would mix speakers."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

_EXPANSION = 2


class InvertedResidual(nn.Module):
    """Expand, filter each channel, squeeze and excite, project. One that changes the channels halves the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        inner, self.residual = _EXPANSION * inputs, inputs == outputs
        depthwise = nn.Conv2d(inner, inner, 3, 1 if self.residual else 2, 1, groups=inner)
        self.filter = nn.Sequential(nn.Conv2d(inputs, inner, 1), nn.Hardswish(), depthwise, nn.Hardswish())
        self.excite = nn.Sequential(nn.Linear(inner, inputs), nn.ReLU(), nn.Linear(inputs, inner), nn.Hardsigmoid())
        self.project = nn.Conv2d(inner, outputs, 1)

    def forward(self, images: Tensor) -> Tensor:
        inner = self.filter(images)
        out = self.project(inner * self.excite(inner.mean((2, 3)))[..., None, None])
        return images + out if self.residual else out


class MobileNet(nn.Module):
    """Maps [B, T, channels, H, W] to frames [B, T, width]. Nothing is pooled: where the mouth moves matters."""

    def __init__(self, channels: tuple[int, ...], frame_shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        stages = (InvertedResidual(*pair) for pair in pairwise(channels))
        self.layers = nn.Sequential(nn.Conv2d(frame_shape[0], channels[0], 3, 2, 1), nn.Hardswish(), *stages)
        for layer in self.layers.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.out = nn.Linear(math.prod(self.layers(torch.zeros(1, *frame_shape)).shape), width)

    def forward(self, maps: Tensor) -> Tensor:
        images = self.layers(maps.flatten(0, 1).contiguous(memory_format=torch.channels_last))
        return self.out(images.permute(0, 2, 3, 1).reshape(maps.shape[0], -1, self.out.in_features))
