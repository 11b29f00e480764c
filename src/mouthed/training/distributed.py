"""The processes of one `torchrun`. All compute gradients; the leader alone steps, adds noise, validates and writes.

Outside `joined`, and without `torchrun`, the team is this one process and nothing here does anything.
"""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import torch
from torch import Tensor
from torch import distributed as dist

from mouthed.core.errors import MouthedError
from mouthed.core.model import fingerprint

_PATIENCE = timedelta(hours=12)  # one machine may take that much longer to read a large corpus


def launched() -> bool:
    return dist.is_available() and dist.is_torchelastic_launched()


def rank() -> int:
    return int(os.environ["RANK"]) if launched() else 0


def size() -> int:
    return dist.get_world_size() if launched() and dist.is_initialized() else 1


def leads() -> bool:
    return size() == 1 or rank() == 0


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    if not launched() or dist.is_initialized():
        yield
        return
    if os.environ["LOCAL_WORLD_SIZE"] == os.environ["WORLD_SIZE"]:  # one machine: no gradient need reach a network
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        for backend in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{backend}_SOCKET_IFNAME", loopback)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield
    finally:
        dist.destroy_process_group()


def share(*tensors: Tensor) -> None:
    """Give everyone the leader's values."""
    _exchange(tensors, partial(dist.broadcast, src=0))


def collect(*tensors: Tensor) -> None:
    """Give the leader the sum of everyone's values. The others' are left undefined."""
    _exchange(tensors, partial(dist.reduce, dst=0))


def wait() -> None:
    _exchange([torch.zeros(1)], dist.all_reduce)


def check_same(what: str, *parts: object) -> None:
    """Work is dealt out by position, so processes that differ would repeat some of it, and leave some undone."""
    if size() == 1:
        return
    ours = torch.tensor([int(fingerprint(*parts)[:15], 16)])
    share(leaders := ours.clone())
    differing = (ours != leaders).long()
    _exchange([differing], dist.all_reduce)
    if differing:
        raise MouthedError(f"the processes do not have the same {what}. Give every machine the same files and options.")


@torch.no_grad()
def _exchange(tensors: Sequence[Tensor], operation: Callable[[Tensor], object]) -> None:
    if size() > 1:
        operation(flat := torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))
