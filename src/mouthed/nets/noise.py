"""The depth paper's mechanism as a layer: clip a whole utterance, then add Gaussian noise."""

import torch
from torch import Tensor, nn

from mouthed.privacy.gaussian import GaussianMechanism


class ClipAndNoise(nn.Module):
    """On in training and at inference alike. An exported graph is given its `draw` by the operating system."""

    def __init__(self, mechanism: GaussianMechanism) -> None:
        super().__init__()
        self.mechanism = mechanism

    def forward(self, frames: Tensor, draw: Tensor | None = None) -> Tensor:
        """Take [B, T, ...], and standard normal numbers of the same shape."""
        clip_norm, sigma, axes = self.mechanism.clip_norm, self.mechanism.sigma, list(range(1, frames.ndim))
        norm = (frames.square().sum(axes, keepdim=True) + 1e-12).sqrt()
        noised = frames * (clip_norm / norm).clamp(max=1) + sigma * (torch.randn_like(frames) if draw is None else draw)
        # Back to a size that the next layer expects. The factor depends on the length alone, which is not hidden.
        return noised * (clip_norm**2 / torch.ones_like(frames).sum(axes, keepdim=True) + sigma**2).rsqrt()
