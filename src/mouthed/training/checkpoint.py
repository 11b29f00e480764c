"""The state of an unfinished run, kept beside its output so that the same command can go on after a kill."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import safe_open
from torch import Tensor

from mouthed.core.errors import about, parsing
from mouthed.core.files import atomic_file
from mouthed.core.ledger import Ledger

Tensors = dict[str, dict[str, Tensor]]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str  # of the data and settings; another run's state is never resumed
    ledger: Ledger | None = None  # stored ahead of the weights, in the file's header

    def save(self, tensors: Tensors, facts: dict[str, Any]) -> None:
        flat = {f"{group}/{name}": t.cpu().contiguous() for group in tensors for name, t in tensors[group].items()}
        header = {
            "job": self.fingerprint,
            "facts": json.dumps(facts),
            "ledger": json.dumps(self.ledger and asdict(self.ledger)),
        }
        with about(self.path), atomic_file(self.path) as file:
            file.write(safetensors.torch.save(flat, header))

    def load(self) -> tuple[Tensors, dict[str, Any]] | None:
        if not self.path.exists():
            return None
        with about(self.path), parsing("checkpoint", "Delete it to start again."), safe_open(self.path, "pt") as file:
            if file.metadata()["job"] != self.fingerprint:
                return None
            tensors: Tensors = {}
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, name = key.split("/")
                tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return tensors, json.loads(file.metadata()["facts"])
