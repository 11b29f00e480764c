"""The recogniser's network, from a configuration or the user's own module, with its CTC heads and feature noise."""

import math
from collections import OrderedDict
from functools import partial

import torch
from torch import Tensor, nn

from mouthed.core.errors import MouthedError
from mouthed.privacy.mechanisms import GaussianMechanism
from mouthed.training.models.config import NetworkConfig
from mouthed.training.models.echo import EchoStem
from mouthed.training.models.familiarity import FamiliarityStem
from mouthed.training.models.fusion import Fusion
from mouthed.training.models.gates import Gate
from mouthed.training.models.mobilenet import MobileNet
from mouthed.training.models.point_clouds import P4DConv, PointNet, PVConv
from mouthed.training.models.temporal import BiGRU, ConformerBlock, ConvolutionBlock, DeltaFeatures, RecurrentBlock

_DILATIONS = 4  # a temporal convolutional network's dilation doubles this often, and then starts again


def _stem(config: NetworkConfig, frame_shape: tuple[int, ...]) -> nn.Module:
    if config.points:
        return P4DConv(config.points, config.width)
    if config.pointnet:
        return PointNet(config.pointnet, config.width)
    if config.pvconv:
        return PVConv(config.pvconv, config.width)
    if config.mobilenet:
        return MobileNet(config.mobilenet, frame_shape, config.width)
    if config.fusion:
        return Fusion(frame_shape[0], config.width, config.kernel, config.dropout)
    if config.details:
        return FamiliarityStem(frame_shape[0], config.details, config.width)
    if config.echoes:
        return EchoStem(frame_shape[-1], config.width)
    return nn.Sequential(nn.Flatten(2), nn.Linear(math.prod(frame_shape), config.width))


def _block(config: NetworkConfig, index: int) -> nn.Module:
    match kind := config.blocks[index]:
        case "conformer":
            return ConformerBlock(config.width, config.kernel, config.heads, config.expansion, config.dropout)
        case "recurrent":
            return RecurrentBlock(config.width, config.dropout)
        case "retired":  # it holds the place, so that the other blocks' weights keep their names
            return nn.Identity()
    dilation = 2 ** (index % _DILATIONS) if kind == "dilated" else 1
    return ConvolutionBlock(config.width, config.kernel, config.expansion, config.dropout, dilation)


def _width_of(module: nn.Module, frame_shape: tuple[int, ...]) -> int:
    frames = torch.zeros(2, 24, *frame_shape)
    given = ", ".join(map(str, frame_shape))
    wanted = f"the network must turn features [batch, frames, {given}] into [batch, frames, width]"
    try:
        with torch.no_grad():
            found = module.eval()(frames)
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        raise MouthedError(f"{wanted}, and it failed: {error}") from error
    if not isinstance(found, Tensor) or found.ndim != 3 or found.shape[:2] != frames.shape[:2]:
        raise MouthedError(f"{wanted}. Keep every frame, and return one tensor.")
    module.train()
    return found.shape[2]


class Blocks(nn.ModuleList):
    """The layers along time, each behind a gate."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(_block(config, index) for index in range(len(config.blocks)))
        for block in self:
            block.gate = Gate(block)

    def forward(self, frames: Tensor) -> Tensor:
        for block in self:
            frames = block.get_submodule("gate")(partial(block, frames), frames.contiguous)
        return frames


class Head(nn.Module):
    """Predicts one kind of unit, `rate` times a frame."""

    prior: Tensor

    def __init__(self, width: int, units: int, rate: int, prior_power: float) -> None:
        super().__init__()
        self.prior_power = prior_power
        self.weight = nn.Parameter(torch.randn(units, rate, width) * 0.5 * width**-0.5)
        self.bias = nn.Parameter(torch.zeros(units, rate))
        self.register_buffer("prior", torch.full((units,), 1 / units))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Return log-probabilities [B, T * rate, units]."""
        logits = nn.functional.linear(embeddings, self.weight.transpose(0, 1).flatten(0, 1), self.bias.T.flatten())
        return logits.float().reshape(embeddings.shape[0], -1, int(self.prior.shape[0])).log_softmax(-1)

    def over_prior(self, log_probs: Tensor) -> Tensor:
        """Favour the rare units. Without this, CTC settles on the blank wherever a word is hard."""
        return log_probs - self.prior_power * (self.prior + 1e-6).log()


class RecognizerNetwork(nn.Module):
    """Any noise in the design goes on what enters the encoder ("points") and leaves it ("features")."""

    def __init__(
        self, config: NetworkConfig, frame_shape: tuple[int, ...], units: tuple[int, int], own: nn.Module | None = None
    ) -> None:
        super().__init__()
        if own is None:
            width = config.width
            layers = {"stem": _stem(config, frame_shape), "velocity": DeltaFeatures(width), "blocks": Blocks(config)}
        else:
            width, layers = _width_of(own, frame_shape), {"stem": own}
        self.encoder = nn.Sequential(OrderedDict(layers))
        self.noise = nn.ModuleDict({stage: ClipAndNoise(each) for stage, each in config.noise.mechanisms().items()})
        widths = [width, *(2 * hidden for hidden in config.grus)]
        grus = (BiGRU(inputs, hidden, config.dropout) for inputs, hidden in zip(widths, config.grus, strict=False))
        self.decoder = nn.Sequential(*grus, nn.LayerNorm(widths[-1]), nn.Dropout(config.dropout))
        self.letters = Head(widths[-1], units[0], config.upsample, config.prior_power)
        self.parts = Head(widths[-1], units[1], 1, config.prior_power)
        self.upsample = config.upsample
        self.draws = {f"{stage}_noise": frame_shape if stage == "points" else (width,) for stage in self.noise}

    def embed(self, frames: Tensor, *draws: Tensor) -> Tensor:
        """Return [B, T, width]. `draws` are standard normal numbers for each stage that has noise."""
        given = dict(zip(self.noise, draws, strict=False))
        for stage, layers in (("points", self.encoder), ("features", self.decoder)):
            frames = layers(self.noise[stage](frames, given.get(stage)) if stage in self.noise else frames)
        return frames

    def forward(self, features: Tensor, *draws: Tensor) -> tuple[Tensor, Tensor]:
        """Return log-probabilities [B, T * upsample, letters + parts] and embeddings [B, T, width]."""
        embeddings = self.embed(features, *draws)
        letters, parts = (head.over_prior(head(embeddings)).log_softmax(-1) for head in (self.letters, self.parts))
        return torch.cat([letters, torch.stack([parts] * self.upsample, 2).flatten(1, 2)], -1), embeddings

    def instability(self, features: Tensor) -> Tensor:
        """Return how far the noise on points moves the T-Net's transforms; zero without either."""
        if "points" not in self.noise or not isinstance(stem := self.encoder.stem, P4DConv) or not stem.tnet:
            return features.new_zeros(())
        noisy, clean = (stem.tnet(self.noise["points"](features, draw)) for draw in (None, torch.zeros_like(features)))
        return (noisy - clean).square().sum((2, 3)).mean()


class ClipAndNoise(nn.Module):
    """The Gaussian mechanism on a whole utterance, in training and at inference alike.

    An exported graph is given its `draw` by the operating system.
    """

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
