"""What the API takes, made into what the layers beneath it take."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mouthed.core.errors import require

if TYPE_CHECKING:
    from mouthed.recognition.recognizer import Recognizer
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName
    from mouthed.text.language import Language

type AnyPath = str | PathLike[str]


def require_training() -> None:
    for module in ("torch", "onnx", "pydantic"):
        require(module, "train")


def as_recognizer(model: ModelName) -> Recognizer:
    from mouthed.recognition.recognizer import Recognizer

    return model if isinstance(model, Recognizer) else Recognizer.load(model)


def as_grammar(grammar: AnyPath | Language | None) -> Language | None:
    from mouthed.text.language import Language

    return Language.read("grammar", Path(grammar)) if isinstance(grammar, str | PathLike) else grammar


def as_hints(hints: Hints | None) -> Hints:
    from mouthed.sensors.base import Hints

    return hints or Hints()


def optional_path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
