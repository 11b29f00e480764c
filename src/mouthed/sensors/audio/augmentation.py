"""Noise for audio, added to its mel powers, where it costs next to nothing."""

import torch
from torch import Tensor
from torch.nn import functional

from mouthed.sensors.audio.features import BANDS, FLOOR, SPREAD

_SNR_DB = (-8.0, 25.0)


def in_noise(voices: Tensor, share: float) -> Tensor:
    """Put about `share` of the voices [B, T, values] into a mix of hiss and of the batch's own voices, backward."""
    batch = len(voices)
    power = (SPREAD * voices.clamp(min=0)).expm1().reshape(batch, -1, BANDS)
    colour = functional.interpolate(1.5 * torch.randn(batch, 2, 5), BANDS, mode="linear").exp().to(power)
    hiss = (0.5 * torch.randn_like(power)).exp() * colour[:, :1]
    delays = torch.randint(power.shape[1], (3,)).tolist()
    babble = torch.stack([power.roll((other, delay), (0, 1)) for other, delay in enumerate(delays, 1)]).sum(0).flip(1)
    noise = _level(hiss).lerp(_level(babble * colour[:, 1:].sqrt()), torch.rand(batch, 1, 1).to(power))
    loudness = 10 ** (-torch.empty(batch, 1, 1).uniform_(*_SNR_DB) / 10) * (torch.rand(batch, 1, 1) < share)
    return ((_level(_level(power) + loudness.to(power) * noise) / FLOOR).log1p() / SPREAD).reshape(voices.shape)


def _level(power: Tensor) -> Tensor:
    return power / (power.mean((1, 2), keepdim=True) + 1e-9)
