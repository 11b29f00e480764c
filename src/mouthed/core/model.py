"""The model folder: ONNX graphs, safetensors weights, one JSON file and a card. Nothing in it is ever unpickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import atomic_file, atomic_folder, read_text, refuse_existing, set_aside, write_text
from mouthed.core.ledger import Ledger
from mouthed.core.migrations import from_format_1
from mouthed.core.provenance import Provenance, Seen

FORMAT_VERSION = 2
INFO, WEIGHTS, CARD = "model.json", "weights.safetensors", "README.md"
TAUGHT = "taught.safetensors"
RECOGNIZE, VERIFY = "recognize", "verify"
_OTHER_TASK = {
    RECOGNIZE: "tells who speaks, and not what they say. Use `mouthed auth`.",
    VERIFY: "does not verify people. Give a folder from `mouthed auth train`.",
}


@dataclass(frozen=True)
class CurvePoint:
    step: int
    loss: float  # the mean since the point before
    valid_wer: float | None = None


@dataclass(frozen=True, kw_only=True)
class TrainingInfo:
    """How a model was made. Of a private run it holds nothing that was computed from the recordings."""

    parameters: int
    started_from: str | None = None
    distilled: bool = False
    has_private_runs: bool = False
    device: str | None = None
    seed: int | None = None
    versions: dict[str, str] | None = None  # of Python and the libraries
    recordings: int | None = None
    speakers: int | None = None
    simulated: bool | None = None  # it has only ever seen simulated people
    credit: str | None = None  # whose data a bundled model has seen
    steps: int | None = None
    minutes: float | None = None
    valid_wer: float | None = None
    curve: list[CurvePoint] | None = None
    face_passes: float | None = None  # the share of genuine logs that a verifier's liveness detector accepts


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """The content of model.json. Each task's subclass adds `inference`: what it needs beside the graphs."""

    task: str
    sensor: str
    front_end_version: int
    front_end: dict[str, Any]  # its settings, which the sensor defines
    recipe: dict[str, Any]  # the whole training configuration, which also rebuilds the network around its weights
    training: TrainingInfo
    provenance: Provenance = field(default_factory=Provenance)
    format_version: int = FORMAT_VERSION

    @property
    def seen(self) -> Seen:
        return self.provenance.seen

    @property
    def ledger(self) -> Ledger | None:
        """Without one, nothing is guaranteed about the training data."""
        return self.provenance.ledger

    def to_json(self) -> dict[str, Any]:
        """`seen` and `ledger` are written for other programs. They are never read back, but derived again."""
        stated = asdict(self, dict_factory=lambda fields: {name: value for name, value in fields if value is not None})
        return stated | {"seen": asdict(self.seen), "ledger": self.ledger and asdict(self.ledger)}


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def model_folder(path: Path) -> Path:
    for folder in (path, set_aside(path)):
        if (folder / INFO).is_file():
            return folder
    raise MouthedError(
        f"{path}: not a model, as it has no {INFO}. Give a folder from `mouthed train`, or starter:video."
    )


def read_metadata[Info: ModelInfo](folder: Path, kind: type[Info], task: str | None = None) -> Info:
    with about(folder), parsing("model"):
        content = json.loads(read_text(folder / INFO))
        if content["format_version"] > FORMAT_VERSION:
            raise MouthedError(f"has format version {content['format_version']}, which is newer. Upgrade mouthed.")
        if task and content["task"] != task:
            raise MouthedError(_OTHER_TASK[task])
        if content["format_version"] == 1:
            content = from_format_1(content, fingerprint(content))
        return msgspec.convert(content | {"format_version": FORMAT_VERSION}, kind)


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
        write_text(draft / INFO, json.dumps(info.to_json(), indent=1, ensure_ascii=False) + "\n")
        files = {WEIGHTS: weights} | {f"{name}.onnx": graph for name, graph in graphs.items()}
        for name, content in (files | ({TAUGHT: taught} if taught else {})).items():
            with atomic_file(draft / name) as file:
                file.write(content)
        write_text(draft / CARD, card)
