"""What model.json holds for a recogniser."""

from dataclasses import dataclass
from pathlib import Path

from mouthed.core.model import RECOGNIZE, ModelInfo, read_metadata
from mouthed.sensors.registry import ModelName, locate
from mouthed.text.alphabet import Alphabet
from mouthed.text.confidence import Calibration
from mouthed.text.language import Language
from mouthed.text.normalize import words_of

GRAPH = "recognizer"


@dataclass(frozen=True)
class WindowSettings:
    """Of SilentMatch's sliding windows, and the CRF that corrects them."""

    hop_s: float
    word_s: float
    crf: dict[str, float]


@dataclass(frozen=True)
class NoiseStage:
    clip_norm: float
    sigma: float
    epsilon: float


@dataclass(frozen=True)
class NoiseSettings:
    stages: dict[str, NoiseStage]  # "points", "features" or both
    delta: float
    guesses: bool  # the noise leaves no words


@dataclass(frozen=True)
class HeadSettings:
    commands: list[str]
    weights: list[list[float]]  # [commands, summary + 1], the last being a bias
    label_epsilon: float | None = None
    answer_epsilon: float | None = None
    guesses: bool = False


@dataclass(frozen=True)
class TaughtExamples:
    phrases: list[str]  # of each example, as typed; empty for one that is not a phrase
    recordings: list[str]  # their fingerprints


@dataclass(frozen=True, kw_only=True)
class Inference:
    characters: str
    words: tuple[str, ...]
    by_script: bool | None = None  # as in `Alphabet`; where it is not stated, the characters tell
    frame_s: float  # of the network's output
    language: Language
    kinds: list[str] | None = None  # of input that it has learned from, as in `Features`; where not stated, any is read
    calibration: Calibration | None = None  # from validation data; else the default serves
    windows: WindowSettings | None = None
    noise: NoiseSettings | None = None
    head: HeadSettings | None = None
    taught: TaughtExamples | None = None

    @property
    def alphabet(self) -> Alphabet:
        either_way = words_of(f"a{self.characters}") == [f"a{self.characters}"]
        return Alphabet(self.characters, self.words, either_way if self.by_script is None else self.by_script)


@dataclass(frozen=True, kw_only=True)
class RecognizerInfo(ModelInfo):
    task: str = RECOGNIZE
    inference: Inference


def read_info(model: ModelName) -> RecognizerInfo:
    return read_metadata(locate(model), RecognizerInfo, RECOGNIZE)


def graph_path(folder: Path) -> Path:
    return folder / f"{GRAPH}.onnx"
