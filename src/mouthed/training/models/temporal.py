"""Temporal layers: depthwise convolution, LSTM, GRU, self-attention and the Conformer block.

All work on [B, T, width], and none mixes the recordings of a batch, which DP-SGD relies on.
"""

from contextlib import nullcontext
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

_FRAMES_PER_TAP = 16


def depthwise(frames: Tensor, weight: Tensor, dilation: int = 1) -> Tensor:
    """Convolve each channel over time with its own kernel [width, K]. In two dimensions this needs no copy."""
    columns = frames.transpose(1, 2)[:, :, None]
    padding = (0, int(weight.shape[1]) // 2 * dilation)
    out = functional.conv2d(columns, weight[:, None, None], None, 1, padding, (1, dilation), int(weight.shape[0]))
    return out[:, :, 0].transpose(1, 2)


def depthwise_kernel(width: int, kernel: int) -> nn.Parameter:
    return nn.Parameter((2 * torch.rand(width, kernel | 1) - 1) * kernel**-0.5)


def feed_forward(width: int, expansion: int, dropout: float) -> nn.Module:
    inner = expansion * width
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width), nn.Dropout(dropout)
    )


@cache
def cpu_has_bfloat16() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def recurrent(layer: nn.RNNBase, frames: Tensor) -> Tensor:
    """Run an LSTM or GRU in float32, except on a CPU that has bfloat16: on any other, oneDNN has no such kernel.

    Under autocast, cuDNN's take float16 even where bfloat16 was asked for. No loss is scaled here, so their small
    gradients would vanish.
    """
    device = frames.device.type
    with nullcontext() if device == "cpu" and cpu_has_bfloat16() else torch.autocast(device, enabled=False):
        return layer(frames.float())[0]


class DeltaFeatures(nn.Module):
    """Delta features: mixes each frame with its difference from the last, which is small but tells sounds apart."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(2 * width, width)

    def forward(self, frames: Tensor) -> Tensor:
        previous = torch.cat([frames[:, :1], frames[:, :-1]], 1)
        return self.mix(torch.cat([frames, 3 * (frames - previous)], -1))


class ConvolutionBlock(nn.Module):
    """A residual depthwise convolution and feed-forward. Its short receptive field limits overfitting."""

    def __init__(self, width: int, kernel: int, expansion: int, dropout: float, dilation: int = 1) -> None:
        super().__init__()
        self.kernel, self.dilation = depthwise_kernel(width, kernel), dilation
        self.feed_forward = feed_forward(width, expansion, dropout)

    def forward(self, frames: Tensor) -> Tensor:
        return frames + self.feed_forward(depthwise(frames, self.kernel, self.dilation))


class RecurrentBlock(nn.Module):
    """A bidirectional LSTM, for echoes: each frame says little by itself. On a CPU it trains faster than a GRU."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.gain = nn.Parameter(torch.zeros(width))  # starts at zero, so the convolutions learn first

    def forward(self, frames: Tensor) -> Tensor:
        return frames + 8 * self.gain * self.dropout(recurrent(self.lstm, self.norm(frames)))


class BiGRU(nn.Module):
    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.gru = nn.GRU(inputs, hidden, batch_first=True, bidirectional=True)

    def forward(self, frames: Tensor) -> Tensor:
        return recurrent(self.gru, self.dropout(frames))


class SelfAttention(nn.Module):
    """Written out, because nn.MultiheadAttention exports at one fixed length."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.heads = heads, width // heads

    def forward(self, frames: Tensor) -> Tensor:
        heads = self.project(frames).reshape(frames.shape[0], -1, 3, *self.heads).permute(2, 0, 3, 1, 4)
        return self.out(functional.scaled_dot_product_attention(*heads.unbind()).transpose(1, 2).flatten(2))


class AdaptiveConvolution(nn.Module):
    """The convolution module. Its kernel has 5 taps for a short utterance, and widens with length up to `kernel`."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.kernel = depthwise_kernel(width, kernel)
        self.out = nn.Sequential(nn.LayerNorm(width), nn.SiLU(), nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, frames: Tensor) -> Tensor:
        taps = int(self.kernel.shape[1])
        reach = (length_of(frames) / (2 * _FRAMES_PER_TAP)).clamp(min=2)
        # The outermost taps fade in, so that one more frame never changes the result abruptly.
        opening = (reach + 1 - (torch.arange(taps, device=frames.device) - taps // 2).abs()).clamp(0, 1)
        return self.out(depthwise(self.gate(frames), self.kernel * opening))


class ConformerBlock(nn.Module):
    """The Conformer block: half a feed-forward, self-attention, convolution, and the other half."""

    def __init__(self, width: int, kernel: int, heads: int, expansion: int, dropout: float) -> None:
        super().__init__()
        self.before, self.after = (feed_forward(width, expansion, dropout) for _ in range(2))
        self.attention = SelfAttention(width, heads, dropout)
        self.convolution = AdaptiveConvolution(width, kernel, dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, frames: Tensor) -> Tensor:
        frames = frames + 0.5 * self.before(frames)
        frames = frames + self.attention(frames)
        frames = frames + self.convolution(frames)
        return self.norm(frames + 0.5 * self.after(frames))


def length_of(frames: Tensor) -> Tensor:
    """Return T as a tensor, so that an exported graph follows its input's length."""
    return torch.ones_like(frames[0].flatten(1)[:, 0]).float().sum()
