"""The model folder: ONNX graphs, safetensors weights, one JSON file and a card. Nothing in it is ever unpickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file, atomic_folder, read_text, refuse_existing, set_aside, write_text
from mouthed.core.ledger import Ledger

FORMAT_VERSION = 1
INFO, WEIGHTS, CARD = "model.json", "weights.safetensors", "README.md"
TAUGHT = "taught.safetensors"
_STARTERS = Path(__file__).parents[1] / "sensors"


@dataclass(frozen=True)
class ModelInfo:
    """The content of model.json."""

    task: str  # what the graphs do: "recognize"
    sensor: str
    front_end_version: int
    front_end: dict[str, Any]  # its settings
    inference: dict[str, Any]  # what the task needs beside the graphs, such as an alphabet and a grammar
    recipe: dict[str, Any]  # what rebuilds the network around its weights
    training: dict[str, Any] = field(default_factory=dict)  # how it went
    seen: dict[str, list[str]] = field(default_factory=dict)  # fingerprints of the speakers and recordings trained on
    ledger: Ledger | None = None  # without one, nothing is guaranteed about the training data
    format_version: int = FORMAT_VERSION


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def locate(model: Path | str) -> Path:
    """Return the folder of a path, or of a name such as starter:depth."""
    if str(model).startswith("starter:"):
        starters = {f"starter:{folder.parent.name}": folder for folder in _STARTERS.glob("*/starter")}
        if str(model) not in starters:
            raise MouthedError(f"{model}: there is no such starter. This version has: {', '.join(starters)}.")
        return starters[str(model)]
    for folder in (Path(model), set_aside(Path(model))):
        if (folder / INFO).is_file():
            return folder
    raise MouthedError(
        f"{model}: not a model, as it has no {INFO}. Give a folder from `mouthed train`, or starter:depth."
    )


def read_info(folder: Path) -> ModelInfo:
    with about(folder), parsing("model"):
        content = json.loads(read_text(folder / INFO))
        if content["format_version"] > FORMAT_VERSION:
            raise MouthedError(f"has format version {content['format_version']}, which is newer. Upgrade mouthed.")
        return ModelInfo(**content | {"ledger": content["ledger"] and Ledger.from_json(content["ledger"])})


def check_destination(folder: Path, overwrite: bool) -> None:
    """Raise unless a model can be written to `folder`. Even when asked to, only a model is ever replaced."""
    with about(folder):
        refuse_existing(folder, overwrite)
        for file in folder.iterdir() if folder.exists() else ():
            if not (folder / INFO).exists() or not (
                file.name in (INFO, WEIGHTS, CARD, TAUGHT) or file.suffix == ".onnx"
            ):
                raise MouthedError(
                    f"holds {file.name}, which is not part of a model. Move it, or choose another folder."
                )


def write_model(
    folder: Path, info: ModelInfo, graphs: Mapping[str, bytes], weights: bytes, card: str, taught: bytes | None = None
) -> None:
    with about(folder), atomic_folder(folder) as draft:
        # First, so that even a draft never holds weights without their ledger.
        write_text(draft / INFO, json.dumps(asdict(info), indent=1, ensure_ascii=False) + "\n")
        files = {WEIGHTS: weights} | {f"{name}.onnx": graph for name, graph in graphs.items()}
        for name, content in (files | ({TAUGHT: taught} if taught else {})).items():
            with atomic_file(draft / name) as file:
                file.write(content)
        write_text(draft / CARD, card)
