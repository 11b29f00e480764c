"""Training the gates of DAD, and building the smaller network that they leave."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mouthed.training.config import Pruning
from mouthed.training.models.config import NetworkConfig
from mouthed.training.models.gates import gates_of


def gate_cost(network: nn.Module, settings: Pruning, done: float) -> Tensor | float:
    """Charge for the parameters that are likely to stay and, more as time passes, for gates that are undecided."""
    if not settings.gates or done >= settings.settle:
        return 0.0
    gates, total = gates_of(network).values(), sum(parameter.numel() for parameter in network.parameters())
    logits = torch.cat([gate.logit for gate in gates])
    entropy = functional.softplus(logits) - logits * logits.sigmoid()
    kept = logits.sigmoid() @ logits.new_tensor([gate.size / total for gate in gates])
    return (settings.size * kept + settings.entropy * entropy.mean()) * done / settings.settle


def settle_gates(network: nn.Module, settings: Pruning, done: float) -> None:
    """For the rest of the run, only what will be exported is trained."""
    if settings.gates and done >= settings.settle:
        for gate in gates_of(network).values():
            gate.settle()


def surviving(design: NetworkConfig, network: nn.Module) -> NetworkConfig:
    """Return the design without what the network's gates have retired."""
    shut = {name.removeprefix("encoder.") for name, gate in gates_of(network).items() if not gate.is_open}
    blocks = tuple("retired" if f"blocks.{at}.gate" in shut else kind for at, kind in enumerate(design.blocks))
    changes: dict[str, object] = {"tnet_widths": (), "tnet_hidden": ()} if "stem.tnet_gate" in shut else {}
    changes |= {"convolution": False} if "stem.window_gate" in shut else {}
    points = design.points and design.points.model_copy(update=changes)
    return design.model_copy(update={"blocks": blocks, "points": points})
