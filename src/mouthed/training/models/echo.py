"""The network's stem for sonar echoes.

Its filter banks are fixed. They lie inside the network so that augmentation can act on the raw complex echo.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

SAMPLES, RATE_HZ = 16, 400  # in a frame, and in a second
_DECIMATION = 4  # lips need a quarter of that rate
_DOPPLER_BINS, _DOPPLER_HZ, _WINDOWS_S = 29, 130, (0.025, 0.06)
_LOUDNESS, _EVEN_FROM_HZ = 12.0, 15.0
_CHANNELS = 16
_FILTERS, _FILTER_TAPS = 32, 21  # complex ones, over slow samples
_DOPPLER_STRETCH = 0.08  # of the Doppler axis, in training: people move further or less far in the same time
_LAGS = (0, 1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 22)  # slow samples, to each side


def _gaussian(width: float, reach: int) -> Tensor:
    weights = torch.exp(-0.5 * (torch.arange(-reach, reach + 1) / width) ** 2)
    return weights / weights.sum()


def _doppler_bank() -> Tensor:
    """Return complex filters as [2 * filters, 2, taps]. Above 10 Hz they are evenly spaced in ratio."""
    reach = round(2.5 * max(_WINDOWS_S) * RATE_HZ)
    hz = 10 * torch.sinh(torch.linspace(-1, 1, _DOPPLER_BINS) * math.asinh(_DOPPLER_HZ / 10))
    angles = 2 * math.pi * hz[:, None] * torch.arange(-reach, reach + 1) / RATE_HZ
    # A window is shortened where the bins are far apart, so that no frequency falls between two.
    widths = [(1 / (1 / seconds**2 + (0.6 * hz) ** 2) ** 0.5) * RATE_HZ for seconds in _WINDOWS_S]
    windows = torch.stack([_gaussian(float(width), reach) for each in widths for width in each])
    # De-emphasis: differencing the echo raised the high frequencies, noise included.
    windows *= (_LOUDNESS * (1 + (hz / _EVEN_FROM_HZ) ** 2) ** -0.5).repeat(len(_WINDOWS_S))[:, None]
    cos, sin = (windows * wave(angles).repeat(len(_WINDOWS_S), 1) for wave in (torch.cos, torch.sin))
    return torch.cat([torch.stack([cos, sin], 1), torch.stack([-sin, cos], 1)])


def _filtered(signals: Tensor, taps: Tensor, stride: int = 1) -> Tensor:
    """Filter signals [B, C, N] alike."""
    flat = functional.conv1d(signals.flatten(0, 1)[:, None], taps[None, None], stride=stride, padding=len(taps) // 2)
    return flat.reshape(signals.shape[0], int(signals.shape[1]), -1)


def _stretch_doppler(spectra: Tensor) -> Tensor:
    bins, middle = torch.arange(_DOPPLER_BINS).to(spectra), _DOPPLER_BINS // 2
    zooms = 1 + _DOPPLER_STRETCH * torch.randn(len(spectra), 1, 1, 1).to(spectra)
    return spectra @ (1 - (((bins - middle) * zooms + middle).clamp(0, 2 * middle) - bins[:, None]).abs()).clamp(min=0)


class SweepFeatures(nn.Module):
    """What the sweep adds. A face is some centimetres deep, so its echo ripples as the frequency rises and falls.

    Not knowing the sweep, a network must take that ripple for motion. Knowing it, it can cancel the ripple, and read
    the face's depth from it.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.randn(2, _FILTERS, 6, _FILTER_TAPS) * (6 * _FILTER_TAPS) ** -0.5)
        self.out = nn.Linear(3 * _FILTERS + 2 * features, width, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, path: Tensor, sweep: Tensor, features: Tensor) -> Tensor:
        """Take the echo's changes and path [B, 4, N], the sweep [B, 1, N], and the stem's own features [B, T, D]."""
        padded = torch.cat([sweep[..., :1], sweep, sweep[..., -1:]], 2)
        slope = (3 * (padded[..., 2:] - padded[..., :-2])).clamp(-2, 2)
        mixed = torch.cat([path, path * sweep, path * slope], 1)  # real and imaginary parts take turns
        real, imaginary = self.filters
        bank = torch.cat([torch.stack(pair, 2).flatten(1, 2) for pair in ((real, -imaginary), (imaginary, real))])
        x, y = functional.conv1d(mixed, bank, stride=_DECIMATION, padding=_FILTER_TAPS // 2).chunk(2, 1)
        # Powers, and products of neighbouring filters: neither depends on the echo's absolute phase.
        power = x * x + y * y
        x, y = (each * (power + 0.3) ** -0.25 for each in (x, y))
        u, v = (torch.cat([each[:, 1:], each[:, :1]], 1) for each in (x, y))
        learned = torch.cat([torch.log1p(power), x * u + y * v, y * u - x * v], 1).transpose(1, 2)
        gated = (features * each[..., ::_DECIMATION].transpose(1, 2) for each in (sweep, slope))
        return self.out(torch.cat([learned, *gated], 2))


class EchoStem(nn.Module):
    """An echo's changes [B, T, 16, parts], real and imaginary and perhaps the sweep, to frames [B, T, width].

    It joins three kinds of features: the Doppler spectrogram; lag products (the instantaneous autocorrelation), which
    do not depend on the echo's absolute phase; and the echo's path in the IQ plane.
    """

    bank: Tensor
    slow: Tensor
    smooth: Tensor
    path: Tensor

    def __init__(self, parts: int, width: int) -> None:
        super().__init__()
        settled = _gaussian(30, 75).cumsum(0)
        path = 0.25 * (settled - (torch.arange(151) > 75).float())  # a running sum, less its slow part
        fixed = {"bank": _doppler_bank(), "slow": _gaussian(_DECIMATION, 10), "smooth": _gaussian(1.5, 4), "path": path}
        for name, taps in fixed.items():
            self.register_buffer(name, taps, persistent=False)
        self.strokes = nn.Sequential(
            nn.Conv2d(len(_WINDOWS_S), _CHANNELS, 5, stride=(1, 2), padding=2),
            nn.ReLU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, 3, stride=(1, 2), padding=(2, 1), dilation=(2, 1)),
            nn.ReLU(),
        )
        self.out = nn.Linear(len(self.bank) // 2 + _CHANNELS * math.ceil(_DOPPLER_BINS / 4) + 2 * len(_LAGS) + 8, width)
        self.sweep = SweepFeatures(self.out.in_features, width) if parts > 2 else None

    def forward(self, changes: Tensor) -> Tensor:
        samples = changes.flatten(1, 2).transpose(1, 2)
        fast = samples[:, :2]
        real, imaginary = functional.conv1d(fast, self.bank, stride=SAMPLES, padding=self.bank.shape[2] // 2).chunk(
            2, 1
        )
        spectrum = 0.7 * torch.log1p(real * real + imaginary * imaginary) - 0.5
        slow = _filtered(fast, self.slow, _DECIMATION)
        path = torch.cat([slow, _filtered(slow, self.path)], 1)
        others = (
            _filtered(self._lag_products(slow), self.smooth, _DECIMATION),
            path[..., ::_DECIMATION],
            path[..., 2::_DECIMATION],
        )
        spectra = spectrum.reshape(fast.shape[0], len(_WINDOWS_S), _DOPPLER_BINS, -1).transpose(2, 3)
        spectra = (_stretch_doppler(spectra) if self.training else spectra).contiguous(
            memory_format=torch.channels_last
        )
        pictures = (picture.permute(0, 2, 3, 1).flatten(2) for picture in (spectra, self.strokes(spectra)))
        features = torch.cat([*pictures, torch.cat(others, 1).transpose(1, 2)], 2)
        frames = self.out(features)
        return frames + self.sweep(path, samples[:, 2:, ::_DECIMATION], features) if self.sweep else frames

    def _lag_products(self, slow: Tensor) -> Tensor:
        reach = _LAGS[-1] + 1
        even = slow * ((slow * slow).sum(1, keepdim=True).sqrt() + 0.3).rsqrt()
        padded = functional.pad(even, (reach, reach))
        (a, b), (c, d) = (
            torch.stack([padded[..., reach + side * lag : side * lag - reach] for lag in _LAGS], 2).unbind(1)
            for side in (1, -1)
        )
        return torch.cat([a * c + b * d, b * c - a * d], 1)
