"""AugmentationConfig. Every change here is a small matrix product, so it costs less than the network does."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from mouthed.sensors.audio.augmentation import in_noise
from mouthed.sensors.audio.features import LIPS_SHAPE, VOICE_VALUES
from mouthed.sensors.depth.features import CLOUD_UNIT_MM
from mouthed.sensors.sonar.augmentation import resample_echo, vary_echoes
from mouthed.training.config import AugmentationConfig

_CLOUD_SPAN = 2.4  # the width of the mouth's box in a cloud's units
_HIDDEN_FRAMES = (5, 18)


def retime(frames: Tensor, length: int, pace: float, settings: AugmentationConfig) -> tuple[Tensor, Tensor]:
    """Play frames [T, ...] at about `pace` into `length` frames, holding the first and last to fill the rest.

    Return the new frames, and the time in the old ones that each shows.
    """
    count = len(frames)
    spare = max(length - 1 - (count - 1) / pace, 0)
    times = (torch.arange(length) - spare * torch.rand(())) * pace
    for spread, every in ((settings.warp_frames, 10), (settings.sway_frames, 25)):
        if spread:
            times += (
                spread * functional.interpolate(torch.randn(1, 1, length // every + 2), length, mode="linear")[0, 0]
            )
    times = times.clamp(0, count - 1)
    if _are_echoes(frames):
        return resample_echo(frames, times), times
    weights = _resampler(times, count).to(frames.device)
    return (weights @ frames.flatten(1).float()).unflatten(1, frames.shape[1:]), times


def vary(batch: Tensor, settings: AugmentationConfig) -> Tensor:
    """Vary maps [B, T, channels, H, W], clouds [B, T, N, 8], echoes [B, T, samples, 2] or audio [B, T, values]."""
    if batch.ndim == 3:
        lips, voices = batch[..., :-VOICE_VALUES], in_noise(batch[..., -VOICE_VALUES:], settings.audio_noise)
        if not lips.numel():
            return voices
        return torch.cat([_vary_maps(lips.unflatten(2, LIPS_SHAPE), settings).flatten(2), voices], -1)
    if _are_echoes(batch[0]):
        return _occluded(vary_echoes(batch, settings), batch.new_zeros(1, 1, 2), settings)
    return _vary_maps(batch, settings) if batch.ndim == 5 else _vary_clouds(batch, settings)


def _are_echoes(frames: Tensor) -> bool:
    return frames.ndim == 3 and frames.shape[2] == 2


def _vary_maps(maps: Tensor, settings: AugmentationConfig) -> Tensor:
    batch, _, channels, height, width = maps.shape
    across, down = _warp(batch, width, settings, settings.mirror).to(maps), _warp(batch, height, settings).to(maps)
    warped = (maps.reshape(batch, -1, width) @ across.mT).reshape(batch, -1, height, width)
    warped = (down[:, None] @ warped).reshape(maps.shape)
    uneven = functional.interpolate(torch.randn(batch, channels, 8, 3), (height, width), mode="bilinear")
    log_gain = settings.gain * torch.randn(batch, channels, 1, 1) + settings.uneven_gain * uneven
    warped = _vary_motion(warped, log_gain.exp()[:, None].to(maps), settings)
    if settings.occlusion:
        places = torch.cartesian_prod(torch.linspace(-1, 1, height), torch.linspace(-1, 1, width)).to(maps)
        warped = _occluded(warped.flatten(3).mT, places[None], settings).mT.reshape(maps.shape)
    return warped


def _vary_clouds(clouds: Tensor, settings: AugmentationConfig) -> Tensor:
    batch = len(clouds)
    scale, shift = torch.ones(batch, 1, 1, 8), torch.zeros(batch, 1, 1, 8)
    scale[..., :2] += settings.zoom * torch.randn(batch, 1, 1, 2)
    shift[..., :3] = settings.shift * _CLOUD_SPAN * torch.randn(batch, 1, 1, 3)
    scale[..., [0, 3]] *= _sides(batch, settings.mirror)[..., None, None]
    clouds = torch.addcmul(shift.to(clouds), clouds, scale.to(clouds))
    gain = (settings.gain * torch.randn(batch, 1, 1, 2)).exp().to(clouds)
    clouds[..., 6:] = _occluded(_vary_motion(clouds[..., 6:], gain, settings), clouds[:, 0, :, :2], settings)
    if settings.roll_degrees:
        angles = math.radians(settings.roll_degrees) * torch.randn(batch, 1, 1).to(clouds)
        turns = torch.stack([angles.cos(), angles.sin(), -angles.sin(), angles.cos()], -1).reshape(batch, 1, 2, 2)
        for pair in (slice(0, 2), slice(3, 5)):
            clouds[..., pair] = clouds[..., pair] @ turns
    if settings.jitter_mm:
        clouds[..., :3] += settings.jitter_mm / CLOUD_UNIT_MM * torch.randn_like(clouds[0, ..., :3])
    return clouds


def _occluded(motion: Tensor, places: Tensor, settings: AugmentationConfig) -> Tensor:
    """Hide a disc of motion [B, T, N, channels] for a while: to the front end, what it cannot see is at rest.

    `places` [B or 1, N or 1, 2] span about -1 to 1.
    """
    if not settings.occlusion:
        return motion
    batch, frames = motion.shape[:2]
    near = (places - 0.5 * torch.randn(batch, 1, 2).to(places)).norm(dim=-1) < 0.8
    since = torch.arange(frames) - torch.randint(frames, (batch, 1))
    during = (since >= 0) & (since < torch.randint(*_HIDDEN_FRAMES, (batch, 1)))
    during &= torch.rand(batch, 1) < settings.occlusion
    return motion.masked_fill((during.to(near)[:, :, None] & near[:, None])[..., None], 0)


def _vary_motion(motion: Tensor, gain: Tensor, settings: AugmentationConfig) -> Tensor:
    if settings.crosstalk:
        shares = settings.crosstalk * torch.randn(len(motion), *[1] * (motion.ndim - 1)).to(motion)
        motion.addcmul_(motion.roll(1, 0), shares)
    if settings.noise:  # one draw serves the whole batch: random numbers cost more than all the rest
        motion.add_(torch.randn(motion.shape[1:], device=motion.device), alpha=settings.noise)
    return motion.mul_(gain)


def _warp(batch: int, cells: int, settings: AugmentationConfig, mirror: bool = False) -> Tensor:
    """Return matrices [B, cells, cells] that shift and zoom one axis."""
    middle = (cells - 1) / 2
    places = (torch.arange(cells) - middle) * (1 + settings.zoom * torch.randn(batch, 1)) * _sides(batch, mirror)
    places += cells * settings.shift * torch.randn(batch, 1)
    return _resampler((places + middle).clamp(0, cells - 1), cells)


def _sides(batch: int, mirror: bool) -> Tensor:
    return torch.randn(batch, 1).sign() if mirror else torch.ones(batch, 1)


def _resampler(places: Tensor, count: int) -> Tensor:
    """Cubic (Catmull-Rom) weights [..., places, count]. Linear ones would blur what is trained on."""
    gap = (places[..., None] - torch.arange(count)).abs().clamp(max=2)
    weights = torch.where(gap < 1, (1.5 * gap - 2.5) * gap * gap + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2)
    return weights / weights.sum(-1, keepdim=True)
