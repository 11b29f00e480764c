"""Augmenting echoes [B, T, samples, 2] as the signals that they are: a change of pace moves their Doppler too."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from mouthed.training.config import AugmentationConfig

_WOBBLE_FRAMES, _GAIN_FRAMES = 3, 10


def resample_echo(frames: Tensor, times: Tensor) -> Tensor:
    """Return frames [T, samples, 2] at other times, given in frames. Where time stands still, nothing moves."""
    count, samples = frames.shape[:2]
    ends = torch.cat([times, 2 * times[-1:] - times[-2:-1]])
    places = functional.interpolate(ends[None, None], len(times) * samples + 1, mode="linear", align_corners=True)[0, 0]
    grid = torch.stack([2 * places[:-1] * samples / (count * samples - 1) - 1, torch.zeros(len(places) - 1)], 1)
    signal = frames.float().flatten(0, 1).T[None, :, None]
    moved = functional.grid_sample(signal, grid[None, None].to(signal), "bicubic", "border", align_corners=True)[
        0, :, 0
    ]
    return (moved * (places.diff() > 0).to(moved)).T.unflatten(0, (-1, samples))


def vary_echoes(batch: Tensor, settings: AugmentationConfig) -> Tensor:
    size, frames, samples, _ = batch.shape
    echoes = torch.view_as_complex(batch.contiguous()).flatten(1)

    def wander(every: int) -> Tensor:
        return functional.interpolate(torch.randn(size, 1, frames // every + 2), frames * samples, mode="linear")[:, 0]

    if settings.crosstalk:
        shares = torch.polar(settings.crosstalk * torch.randn(size, 1).abs(), 2 * math.pi * torch.rand(size, 1))
        echoes = echoes + echoes.roll(1, 0).flip(1) * shares.to(echoes)
    if settings.noise:
        loudness = settings.noise * (2 * torch.rand(size, 1)).to(batch)
        echoes = echoes + loudness * torch.randn(frames * samples, dtype=echoes.dtype, device=batch.device)
    log_gains = settings.gain * torch.randn(size, 1) + settings.uneven_gain * wander(_GAIN_FRAMES)
    angles = settings.turn * torch.randn(size, 1) + settings.wobble * wander(_WOBBLE_FRAMES)
    return torch.view_as_real(echoes * torch.polar(log_gains.exp(), angles).to(echoes)).unflatten(1, (frames, samples))
