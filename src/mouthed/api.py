"""The Python API. Each command is one call of a function here, which imports what it needs when it is called."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mouthed.core.errors import MouthedError, about, require
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from torch import nn

    from mouthed.audit.report import AuditReport
    from mouthed.data.dataset import Data, Dataset
    from mouthed.metrics.evaluation import Evaluation, PairedComparison
    from mouthed.recognition.evaluation import Condition
    from mouthed.recognition.metadata import RecognizerInfo
    from mouthed.recognition.recognizer import Readable, Recognizer
    from mouthed.sensors.base import Hints, Inspection, Recording, Sensor
    from mouthed.sensors.registry import ModelName
    from mouthed.text.language import Language
    from mouthed.text.transcript import Transcript

type AnyPath = str | PathLike[str]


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
        return _recognizer(self.folder)

    def transcribe(self, recording: Readable, **options: Any) -> Transcript:
        return self.recognizer.transcribe(recording, **options)


@dataclass(frozen=True, repr=False)
class TaughtModel(Model):
    phrases: list[str]
    examples: int
    right: float  # the share of the examples that the others get right
    too_alike: list[tuple[str, str]]  # pairs of phrases that will be taken for each other, the worst first

    def to_json(self) -> dict[str, Any]:
        return {"phrases": self.phrases, "examples": self.examples, "right": self.right, "too_alike": self.too_alike}


def read(path: AnyPath, *, hints: Hints | None = None) -> Recording:
    """Open a recording of any sensor. Its samples stay on disk until they are used."""
    from mouthed.data.loading import Source
    from mouthed.data.manifest import Row

    with about(file := Path(path)):
        return Source(file, _hints(hints)).recording(Row(file))


def check(
    subject: Data | Recording,
    *,
    plot: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Inspection:
    """Say what a recording, a manifest or a dataset holds, and what is wrong with it."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.checking import check_corpus, check_recording
    from mouthed.data.dataset import Dataset, as_dataset
    from mouthed.data.manifest import Row, is_manifest

    if picture := _path(plot):
        refuse_existing(picture, overwrite)
    if not isinstance(subject, str | PathLike | Dataset):
        return check_recording(Row(Path("the recording"), recording=subject), _hints(hints), picture)
    if isinstance(subject, Dataset) or is_manifest(Path(subject)):
        rows = as_dataset(subject, need_text=False)
        return check_corpus(rows, hints or rows.hints, picture, progress)
    return check_recording(Row(Path(subject)), _hints(hints), picture)


def simulate(
    sensor: str | Sensor,
    out: AnyPath,
    *,
    speakers: int = 8,
    takes: int = 10,
    seed: int = 0,
    prompts: AnyPath | Sequence[str] | None = None,
    dialect: int = 0,
    progress: ProgressCallback = NO_PROGRESS,
    **options: Any,
) -> Dataset:
    """Write a corpus of simulated people into a new folder. `options` are the sensor's own, named as its flags are."""
    from mouthed.data.dataset import as_dataset, read_manifest
    from mouthed.data.simulation import recorded_motion, simulate_corpus
    from mouthed.sensors.registry import sensor_named
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.text.language import read_prompts
    from mouthed.text.normalize import normalize

    if min(speakers, takes) < 1:
        raise MouthedError("nobody would be simulated. Give at least one speaker and one take.")
    if (motion := options.pop("motion", None)) is not None:
        options["motion"] = recorded_motion(as_dataset(motion))
    texts = read_prompts(Path(prompts)) if isinstance(prompts, str | PathLike) else list(map(normalize, prompts or ()))
    config = SimulationConfig(speakers, takes, seed, texts, dialect, options)
    return read_manifest(simulate_corpus(sensor_named(sensor), Path(out), config, progress))


def prepare_grid(folder: AnyPath, *, out: AnyPath, seed: int = 0) -> dict[str, Dataset]:
    """Write the literature's splits of the GRID corpus into a new folder, and return them by their manifests' names."""
    from mouthed.data.dataset import read_manifest
    from mouthed.data.grid import write_splits

    return {name: read_manifest(Path(out) / name) for name in write_splits(Path(folder), Path(out), seed)}


def train(
    data: Data,
    *,
    out: AnyPath,
    valid: Data | None = None,
    grammar: AnyPath | Language | None = None,
    preset: str | None = None,
    config: AnyPath | dict[str, Any] | None = None,
    network: nn.Module | None = None,
    start_from: ModelName | None = None,
    teacher: ModelName | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    seed: int = 0,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Model:
    """Train a recogniser, and write it to `out`. With `epsilon` it is differentially private for each speaker.

    `network` is a module of your own, from features [batch, frames, ...] to [batch, frames, width]. A copy of it is
    trained, under the usual CTC heads.
    """
    from mouthed.data.dataset import as_dataset
    from mouthed.training.stop_criteria import StopCriteria

    stop = StopCriteria(minutes, steps)  # its clock runs while PyTorch loads
    require_training()
    from mouthed.training import train as training
    from mouthed.training.plan import TrainingOptions

    rows = as_dataset(data)
    options = TrainingOptions(
        data=rows, out=Path(out), valid=None if valid is None else as_dataset(valid), grammar=_grammar(grammar),
        preset=preset, config=config if isinstance(config, dict) else _path(config), network=network,
        start_from=start_from, teacher=teacher, stop=stop, epsilon=epsilon, delta=delta, hints=hints or rows.hints,
        device=device, seed=seed, overwrite=overwrite,
    )  # fmt: skip
    return Model(Path(out), training.train(options, progress))


def teach(
    model: ModelName,
    data: Data | None = None,
    *,
    out: AnyPath,
    remove: Sequence[str] = (),
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> TaughtModel:
    """Make a few-shot model of your own phrases, in seconds and without PyTorch. Teaching a taught model adds to it."""
    from mouthed.data.dataset import Dataset, as_dataset
    from mouthed.recognition import teaching
    from mouthed.recognition.metadata import read_info

    if data is None and not remove:
        raise MouthedError("there is nothing to do. Give a manifest, or --remove.")
    rows = Dataset(()) if data is None else as_dataset(data)
    fit = teaching.teach(
        model, rows, Path(out), remove=_names(remove), overwrite=overwrite, hints=hints or rows.hints, progress=progress
    )
    return TaughtModel(Path(out), read_info(out), fit.names, len(fit.phrases), fit.held_out_right, fit.too_alike())


def evaluate(
    model: ModelName,
    data: Data,
    *,
    by: str | Sequence[str] = (),
    grammar: AnyPath | Language | None = None,
    always_answer: bool = False,
    snr: Sequence[float] = (),
    noise: AnyPath | None = None,
    attack: str | Sequence[str] = (),
    radius: Sequence[float] = (),
    report: AnyPath | None = None,
    sclite: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Evaluation:
    """Measure word, character and sentence error rates. `model` may be a `Recognizer`, with its way of decoding."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset
    from mouthed.metrics.sclite import FILES, write_sclite
    from mouthed.recognition import evaluation

    for path in filter(None, [_path(report), *(Path(sclite, name) for name in FILES if sclite)]):
        refuse_existing(path, overwrite)
    rows, recognizer = as_dataset(data), _recognizer(model)
    recognizer = recognizer.under(language) if (language := _grammar(grammar)) else recognizer
    result = evaluation.evaluate(
        recognizer, rows, by=_names(by), under=_conditions(recognizer, snr, _path(noise), _names(attack), radius),
        always_answer=always_answer, hints=hints or rows.hints, progress=progress,
    )  # fmt: skip
    if report:
        from mouthed.metrics.report import write_report

        write_report(Path(report), result, f"{recognizer.name} on {Path(rows.name).name}")
    if sclite:
        write_sclite(Path(sclite), result.outcomes)
    return result


def compare(
    first: ModelName | Evaluation, second: ModelName | Evaluation, data: Data | None = None, **options: Any
) -> PairedComparison:
    """Compare two models on one test set, with the `options` of `evaluate`; or two evaluations that you have."""
    from mouthed.metrics.evaluation import Evaluation, PairedComparison

    def scored(subject: ModelName | Evaluation) -> Evaluation:
        if isinstance(subject, Evaluation):
            return subject
        if data is None:
            raise MouthedError("models are compared on a test set. Give one.")
        return evaluate(subject, data, **options)

    return PairedComparison(scored(first), scored(second))


def crossval(
    data: Data,
    *,
    hold_out: str | Sequence[str],
    within: str | None = None,
    folds: int = 5,
    teach: ModelName | None = None,
    by: str | Sequence[str] = (),
    out: AnyPath | None = None,
    report: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
    **training: Any,
) -> Evaluation:
    """Train a model for each fold with the options of `train`, or `teach` one, and score it on what it has not seen."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset
    from mouthed.data.manifest import Row, known_columns
    from mouthed.data.splits import make_folds
    from mouthed.recognition import crossval as validation
    from mouthed.recognition import teaching

    if teach and any(value is not None for name, value in training.items() if name not in ("seed", "device")):
        raise MouthedError("--teach trains nothing, and makes nothing private. Leave out the options of training.")
    rows, columns = as_dataset(data), _names(hold_out)
    for path in filter(None, map(_path, (out, report))):
        refuse_existing(path, overwrite and path.resolve() != Path(rows.name).resolve())
    with about(rows.name):
        planned, groups = make_folds(rows, columns, folds, within), known_columns(rows, _names(by))

    def learn(some: Sequence[Row], model: Path, progress: ProgressCallback) -> object:
        if teach:
            return teaching.teach(teach, some, model, hints=hints or rows.hints, progress=progress)
        return train(replace(rows, rows=tuple(some)), out=model, hints=hints, progress=progress, **training)

    if training.get("epsilon") is not None:
        progress.notice("Each fold's model is private, and is deleted. The scores and the table are not private.")
    result = validation.crossval(planned, learn, _path(out), groups, hints or rows.hints, progress)
    if report:
        from mouthed.metrics.report import write_report

        write_report(Path(report), result, f"{Path(rows.name).name}, holding out {' and '.join(columns)}")
    return result


def anonymize(
    data: Data,
    *,
    out: AnyPath,
    keep: str | Sequence[str] = (),
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> Dataset:
    """Put the motion of each depth recording on one neutral face, in a new folder. Habits of speech remain."""
    from mouthed.data.dataset import as_dataset, read_manifest
    from mouthed.privacy.anonymization import anonymize_corpus

    rows = as_dataset(data, need_text=False)
    anonymize_corpus(rows, Path(out), _names(keep), hints or rows.hints, progress)
    return read_manifest(Path(out, "manifest.csv"))


def privacy_audit(
    model: ModelName,
    *,
    members: Data,
    others: Data,
    attributes: str | Sequence[str] = (),
    start_from: ModelName | None = None,
    retrain: bool = False,
    epsilons: Sequence[float] = (),
    minutes: float = 5.0,
    report: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> AuditReport:
    """Attack a model: membership inference, re-identification, attribute inference and inversion."""
    require_training()
    from mouthed.audit.audit import SWEEP, AuditOptions, audit
    from mouthed.audit.report import AuditReport, write_audit
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset

    if page := _path(report):
        refuse_existing(page, overwrite)
    inside = as_dataset(members)
    options = AuditOptions(
        model=model, members=inside, others=as_dataset(others), attributes=_names(attributes), start_from=start_from,
        retrain=retrain, epsilons=epsilons or SWEEP, minutes=minutes, hints=hints or inside.hints,
    )  # fmt: skip
    findings = audit(options, progress)
    if page:
        write_audit(page, findings, f"Privacy audit of {Path(model).name}")
    return AuditReport(findings)


def require_training() -> None:
    for module in ("torch", "onnx", "pydantic"):
        require(module, "train")


def _conditions(
    model: ModelName, snrs_db: Sequence[float], noise: Path | None, attacks: Sequence[str], radii: Sequence[float]
) -> dict[str, Condition]:
    from mouthed.recognition.evaluation import in_noise

    if (noise and not snrs_db) or (radii and not attacks):
        raise MouthedError("--noise goes with --snr, and --radius with --attack. Give both.")
    conditions = in_noise(snrs_db, noise) if snrs_db else {}
    if attacks:
        require_training()
        from mouthed.audit.adversarial import RADIUS, attack

        conditions |= {f"{kind} {size:g}": attack(model, kind, size) for kind in attacks for size in radii or [RADIUS]}
    return conditions


def _recognizer(model: ModelName) -> Recognizer:
    from mouthed.recognition.recognizer import Recognizer

    return model if isinstance(model, Recognizer) else Recognizer.load(model)


def _grammar(grammar: AnyPath | Language | None) -> Language | None:
    from mouthed.text.language import Language

    return Language.read("grammar", Path(grammar)) if isinstance(grammar, str | PathLike) else grammar


def _hints(hints: Hints | None) -> Hints:
    from mouthed.sensors.base import Hints

    return hints or Hints()


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
