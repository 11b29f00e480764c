"""What ablations share: training one variant of a preset through the command line, and measuring it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import fastest_ms
from mouthed.core.onnx import open_graph

_FRAMES = 125  # five seconds


@dataclass(frozen=True)
class Variant:
    name: str
    preset: str = "default"
    config: str = ""
    flags: tuple[object, ...] = ()
    program: tuple[str, ...] = ("-m", "mouthed")

    def run(self, work: Path, *arguments: object) -> str:
        """Another program may make other features, so it gets caches of its own."""
        caches = {name: str(work / "other-cache") for name in ("MOUTHED_CACHE", "NUMBA_CACHE_DIR")}
        environment = os.environ | ({} if self.program == Variant.program else caches)
        return subprocess.check_output(
            [sys.executable, *self.program, *map(str, arguments)], text=True, env=environment
        )

    def model(self, work: Path, train: Path, valid: Path, grammar: Path, *limit: object) -> Path:
        """Train it, unless that is done. A run of one step first fills the cache, so that all get the same time."""
        model = work / self.name.replace(" ", "-")
        if not model.exists():
            work.mkdir(parents=True, exist_ok=True)
            (config := model.with_name(f"{model.name}.toml")).write_text(self.config)
            flags = "--valid", valid, "--grammar", grammar, "--preset", self.preset, "--config", config, *self.flags
            if "--minutes" in limit:
                self.run(work, "train", train, *flags, "--out", f"{model}.first", "--steps", 1, "--overwrite")
            self.run(work, "train", train, *flags, "--out", model, *limit)
        return model

    def evaluate(self, model: Path, manifest: Path, *flags: object) -> dict[str, Any]:
        return json.loads(self.run(model.parent, "evaluate", model, manifest, "--always-answer", "--json", *flags))


def training_info(model: Path) -> dict[str, Any]:
    return json.loads((model / "model.json").read_text("utf-8"))["training"]


def latency_ms(graph: Path | bytes) -> float:
    """Of the network alone, on one thread, for five seconds of speech."""
    session = open_graph(graph)
    frames = np.random.default_rng(0).standard_normal((1, _FRAMES, *session.get_inputs()[0].shape[2:]), np.float32)
    return fastest_ms(lambda: session.run(None, {"features": frames}), 20)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
