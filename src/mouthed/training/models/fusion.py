"""Audio-visual fusion: a branch for the audio and one for the lips, if any, concatenated in every frame."""

import torch
from torch import Tensor, nn

from mouthed.sensors.audio.features import VOICE_VALUES
from mouthed.training.models.temporal import ConvolutionBlock, DeltaFeatures


class Fusion(nn.Module):
    """Frames [B, T, lips + voice] to [B, T, width]."""

    def __init__(self, values: int, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.sizes = [size for size in (values - VOICE_VALUES, VOICE_VALUES) if size]
        self.branches = nn.ModuleList(
            nn.Sequential(nn.Linear(size, width), DeltaFeatures(width), ConvolutionBlock(width, kernel, 2, dropout))
            for size in self.sizes
        )
        self.out = nn.Linear(len(self.sizes) * width, width)

    def forward(self, frames: Tensor) -> Tensor:
        changes = frames - frames.mean(1, keepdim=True)  # the steady part is the microphone, the room and the noise
        parts = zip(self.branches, changes.split(self.sizes, -1), strict=True)
        return self.out(torch.cat([branch(part) for branch, part in parts], -1))
