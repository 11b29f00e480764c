"""Models on disk, and teaching them."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mouthed.api.arguments import AnyPath, as_recognizer, listed
from mouthed.core.errors import MouthedError
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from mouthed.data.dataset import Data
    from mouthed.recognition.decoders.few_shot import FewShotClassifier
    from mouthed.recognition.metadata import RecognizerInfo
    from mouthed.recognition.recognizer import Readable, Recognizer
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName
    from mouthed.text.transcript import Transcript


@dataclass(frozen=True, repr=False)
class Model:
    """A model on disk. It can be given wherever a model's folder can."""

    folder: Path
    info: RecognizerInfo  # its settings, seed, versions and ledger

    @staticmethod
    def load(model: ModelName) -> Model:
        """Open a folder that `train` or `teach` wrote, or a starter. Its network is loaded when it is first used."""
        from mouthed.recognition.metadata import read_info
        from mouthed.sensors.registry import locate

        return Model(locate(model), read_info(model))

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Model of {self.info.training.parameters:,} parameters for {self.info.sensor}, in {self.folder}>"

    @property
    def curve(self) -> list[dict[str, Any]]:
        """For `pandas.DataFrame`: `step`, `loss` and `valid_wer` through the run. A private run records none."""
        return [asdict(point) for point in self.info.training.curve or ()]

    @cached_property
    def recognizer(self) -> Recognizer:
        return as_recognizer(self.folder)

    def transcribe(self, recording: Readable, **options: Any) -> Transcript:
        return self.recognizer.transcribe(recording, **options)


@dataclass(frozen=True, repr=False)
class TaughtModel(Model):
    phrases: list[str]
    examples: int
    right: float  # the share of the examples that the others get right
    too_alike: list[tuple[str, str]]  # pairs of phrases that will be taken for each other, the worst first
    need_takes: list[str]  # phrases with few examples, or with examples that differ much
    negatives: int  # of the examples, those that are not a phrase

    @classmethod
    def of(cls, recognizer: Recognizer) -> Self:
        """Describe a taught model that is already loaded."""
        from mouthed.recognition.decoders.few_shot import FewShotDecoder

        if not isinstance(recognizer.decoder, FewShotDecoder):
            raise MouthedError(f"{recognizer.name}: has no taught phrases. Give a model from `teach`.")
        return cls._of(recognizer.folder, recognizer.info, recognizer.decoder.classifier)

    @classmethod
    def _of(cls, folder: Path, info: RecognizerInfo, fit: FewShotClassifier) -> Self:
        advice = fit.too_alike(), fit.need_takes()
        return cls(folder, info, fit.names, len(fit.phrases), fit.held_out_right, *advice, fit.phrases.count(""))

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)[len(fields(Model)) :]}


def teach(
    model: ModelName,
    data: Data | None = None,
    *,
    out: AnyPath,
    remove: Sequence[str] = (),
    forget: Collection[str] = (),
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> TaughtModel:
    """Make a few-shot model of your own phrases, in seconds and without PyTorch. Teaching a taught model adds to it.

    A row without text is an example of what is not a phrase. A recording that is taught again takes its new text.
    `forget` holds fingerprints of recordings, as `info.inference.taught.recordings` lists them.
    """
    from mouthed.data.dataset import Dataset, as_dataset
    from mouthed.recognition import teaching
    from mouthed.recognition.metadata import read_info

    if data is None and not remove and not forget:
        raise MouthedError("there is nothing to do. Give a manifest, or --remove.")
    rows = Dataset(()) if data is None else as_dataset(data)
    fit = teaching.teach(
        model, rows, Path(out), remove=listed(remove), forget=set(forget), overwrite=overwrite,
        hints=hints or rows.hints, progress=progress,
    )  # fmt: skip
    return TaughtModel._of(Path(out), read_info(out), fit)
