"""The recogniser's network, built from a design."""

import math

import torch
from torch import Tensor, nn

from mouthed.nets.conformer import ConformerBlock
from mouthed.nets.design import Design
from mouthed.nets.p4dconv import P4DConv
from mouthed.nets.temporal import BiGRU, ConvolutionBlock, WithVelocity

_BLOCKS = {"convolution": ConvolutionBlock, "conformer": ConformerBlock}
_PRIOR_POWER = 0.25


class Head(nn.Module):
    """Predicts one kind of unit, `rate` times a frame."""

    prior: Tensor

    def __init__(self, width: int, units: int, rate: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(units, rate, width) * 0.5 * width**-0.5)
        self.bias = nn.Parameter(torch.zeros(units, rate))
        self.register_buffer("prior", torch.full((units,), 1 / units))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Return log-probabilities [B, T * rate, units]."""
        logits = nn.functional.linear(embeddings, self.weight.transpose(0, 1).flatten(0, 1), self.bias.T.flatten())
        return logits.reshape(embeddings.shape[0], -1, int(self.prior.shape[0])).log_softmax(-1)

    def over_prior(self, log_probs: Tensor) -> Tensor:
        """Favour the rare units. Without this, CTC settles on the blank wherever a word is hard."""
        return log_probs - _PRIOR_POWER * (self.prior + 1e-6).log()


class RecognizerNetwork(nn.Module):
    def __init__(self, design: Design, frame_shape: tuple[int, ...], units: tuple[int, int]) -> None:
        super().__init__()
        width = design.width
        if design.points:
            layers: list[nn.Module] = [P4DConv(design.points, width)]
        else:
            layers = [nn.Flatten(2), nn.Linear(math.prod(frame_shape), width)]
        layers += [
            WithVelocity(width),
            *(_BLOCKS[kind](width, design.kernel, design.dropout) for kind in design.blocks),
        ]
        for hidden in design.grus:
            layers.append(BiGRU(width, hidden, design.dropout))
            width = 2 * hidden
        self.encoder = nn.Sequential(*layers, nn.LayerNorm(width), nn.Dropout(design.dropout))
        self.letters, self.parts = Head(width, units[0], design.upsample), Head(width, units[1], 1)
        self.upsample = design.upsample

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return log-probabilities [B, T * upsample, letters + parts] and embeddings [B, T, width]."""
        embeddings = self.encoder(features)
        letters, parts = (head.over_prior(head(embeddings)).log_softmax(-1) for head in (self.letters, self.parts))
        return torch.cat([letters, torch.stack([parts] * self.upsample, 2).flatten(1, 2)], -1), embeddings

    @torch.no_grad()
    def adopt(self, weights: dict[str, Tensor]) -> None:
        """Take an earlier model's weights. Units that the alphabet has gained since keep their fresh values."""
        for name, tensor in self.state_dict().items():
            tensor[: len(weights[name])] = weights[name]
