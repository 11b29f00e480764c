"""Data-parallel training under `torchrun`, as with DDP, except that gradients are reduced to rank 0.

Rank 0 alone steps, validates, writes and adds DP-SGD's noise, which is thereby added once. It broadcasts the new
weights. Outside `process_group`, or without `torchrun`, the world is this one process and the collectives do nothing.
"""

import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import torch
from torch import Tensor
from torch import distributed as dist

from mouthed.core.errors import MouthedError
from mouthed.core.model import fingerprint

_TIMEOUT = timedelta(hours=12)  # one machine may take that much longer to read a large corpus


def launched() -> bool:
    return dist.is_available() and dist.is_torchelastic_launched()


def spans_machines() -> bool:
    return launched() and os.environ["LOCAL_WORLD_SIZE"] != os.environ["WORLD_SIZE"]


def rank() -> int:
    return int(os.environ["RANK"]) if launched() else 0


def size() -> int:
    return dist.get_world_size() if launched() and dist.is_initialized() else 1


def is_rank_zero() -> bool:
    return size() == 1 or rank() == 0


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if not launched() or dist.is_initialized():
        yield
        return
    if sys.platform == "win32":
        raise MouthedError("torchrun is not supported on Windows. Train in one process, or under WSL.")
    if not spans_machines():  # no gradient need reach a network
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        for backend in ("GLOO", "NCCL"):
            os.environ[f"{backend}_SOCKET_IFNAME"] = loopback
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_TIMEOUT)
    try:
        yield
    finally:
        dist.destroy_process_group()


def broadcast(*tensors: Tensor) -> None:
    """Give every rank the values of rank 0."""
    _exchange(tensors, partial(dist.broadcast, src=0))


def collect(*tensors: Tensor) -> None:
    """Reduce: give rank 0 the sum over all ranks. The others' values are left undefined."""
    _exchange(tensors, partial(dist.reduce, dst=0))


def wait() -> None:
    _exchange([torch.zeros(1)], dist.all_reduce)


def check_same(what: str, *parts: object) -> None:
    """Work is dealt out by position, so processes that differ would repeat some of it, and leave some undone."""
    if size() == 1:
        return
    ours = torch.tensor([int(fingerprint(*parts)[:15], 16)])
    broadcast(of_rank_zero := ours.clone())
    differing = (ours != of_rank_zero).long()
    _exchange([differing], dist.all_reduce)
    if differing:
        raise MouthedError(f"the processes do not have the same {what}. Give every machine the same files and options.")


@torch.no_grad()
def _exchange(tensors: Sequence[Tensor], operation: Callable[[Tensor], object]) -> None:
    if size() > 1:
        operation(flat := torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))
