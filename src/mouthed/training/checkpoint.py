"""The state of an unfinished run, kept beside its output so that the same command can go on after a kill."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import safe_open
from torch import Tensor

from mouthed.core.errors import about, parsing
from mouthed.core.files import atomic_file

Tensors = dict[str, dict[str, Tensor]]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str  # of the data and settings; another run's state is never resumed
    notes: dict[str, Any] = field(default_factory=dict)  # JSON values, stored in the header ahead of the weights

    def save(self, tensors: Tensors, facts: dict[str, Any]) -> None:
        flat = {f"{group}/{name}": t.cpu().contiguous() for group in tensors for name, t in tensors[group].items()}
        header = {"job": self.fingerprint, "facts": json.dumps(facts)}
        header |= {name: json.dumps(note) for name, note in self.notes.items()}
        with about(self.path), atomic_file(self.path) as file:
            file.write(safetensors.torch.save(flat, header))

    def load(self) -> tuple[Tensors, dict[str, Any]] | None:
        if not (facts := self.stored("facts")):
            return None
        with self._opened() as file:
            tensors: Tensors = {}
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, name = key.split("/")
                tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return tensors, facts

    def stored(self, name: str) -> Any:
        """Return a note from the header, or None unless this very run has left a checkpoint."""
        if not self.path.exists():
            return None
        with self._opened() as file:
            return json.loads(file.metadata()[name]) if file.metadata()["job"] == self.fingerprint else None

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with about(self.path), parsing("checkpoint", "Delete it to start again."), safe_open(self.path, "pt") as file:
            yield file
