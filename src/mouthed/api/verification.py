"""Speaker verification: a function for each `mouthed auth` command."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mouthed.api.arguments import AnyPath, as_hints, listed, optional_path, require_training
from mouthed.core.errors import MouthedError, about
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from mouthed.data.dataset import Data
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName
    from mouthed.verification.calibration import Calibration
    from mouthed.verification.decision import Decision
    from mouthed.verification.evaluation import VerifierEvaluation
    from mouthed.verification.model import VerifierInfo
    from mouthed.verification.store import User
    from mouthed.verification.vectors import Stage
    from mouthed.verification.verifier import Log

type Secret = str | bytes | None
_ADVISED_LOGS = 4


@dataclass(frozen=True)
class VerifierModel:
    """A verifier's folder. It can be given wherever a model's path can."""

    folder: Path
    info: VerifierInfo = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def calibration(self) -> Calibration:
        return self.info.inference.calibration


@dataclass(frozen=True)
class Enrolled:
    user: str
    logs: int
    live: int  # how many of them pass liveness detection
    store: Path


def train_verifier(
    data: Data,
    *,
    out: AnyPath,
    preset: str | None = None,
    config: AnyPath | dict[str, Any] | None = None,
    start_from: ModelName | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    rate: float = 0.01,
    seed: int = 0,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> VerifierModel:
    """Train a verifier, and set its threshold for the false accept `rate` on people held out."""
    from mouthed.training.stop_criteria import StopCriteria

    stop = StopCriteria(minutes, steps)  # its clock runs while PyTorch loads
    require_training()
    from mouthed.training.verification import train as training
    from mouthed.verification.takes import named_rows

    people, changes = named_rows(data), config if isinstance(config, dict) else optional_path(config)
    options = training.VerifierTrainingOptions(
        people, Path(out), preset, changes, start_from, stop, rate, hints or people.hints, seed, overwrite
    )
    return VerifierModel(Path(out), training.train(options, progress))


def calibrate_verifier(
    model: ModelName,
    data: Data | None = None,
    *,
    out: AnyPath,
    rate: float = 0.01,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> VerifierModel:
    """Write a copy of a model with a threshold for another `rate`, or for the device that `data` was logged on."""
    from mouthed.core.model import check_destination
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.recalibration import at_rate, calibrated_on, write_calibrated
    from mouthed.verification.takes import named_rows

    check_destination(Path(out), overwrite)
    loaded, people = VerificationModel(model), None if data is None else named_rows(data)
    info = calibrated_on(loaded, people, rate, hints or people.hints, progress) if people else at_rate(loaded, rate)
    check_destination(Path(out), overwrite)
    write_calibrated(loaded, info, Path(out))
    return VerifierModel(Path(out), info)


def evaluate_verifier(
    model: ModelName,
    enrolment: Data,
    tests: Data,
    *,
    by: str | Sequence[str] = (),
    plot: AnyPath | None = None,
    report: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> VerifierEvaluation:
    """Try every test log against everyone enrolled. This uses no store, and locks nobody out."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.manifest import known_columns
    from mouthed.verification.evaluation import VerifierEvaluation, hear
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.takes import named_rows

    loaded, parts = VerificationModel(model), (named_rows(enrolment), named_rows(tests))
    for path in filter(None, map(optional_path, (plot, report))):
        refuse_existing(path, overwrite and all(path.resolve() != Path(part.name).resolve() for part in parts))
    columns = known_columns(parts[1], listed(by))
    enrolled, tried = (hear(loaded, rows, hints or rows.hints, progress) for rows in parts)
    result = VerifierEvaluation(loaded, enrolled, tried, columns)
    if plot:
        from mouthed.core.figures import picture
        from mouthed.verification.report import draw_curves

        with picture(Path(plot)) as figure:
            draw_curves(figure, result)
    if report:
        from mouthed.verification.report import write_report

        write_report(Path(report), result, f"{Path(model).name} on {Path(parts[1].name).name}")
    return result


def enroll(
    model: ModelName,
    logs: Sequence[Log],
    *,
    user: str,
    store: AnyPath | None = None,
    secret: Secret = None,
    replace: bool = False,
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> Enrolled:
    """Add a user to a store. `secret` is as for `Verifier.load`."""
    from mouthed.verification.verifier import Verifier, listed_logs

    verifier, count = Verifier.load(model, store, secret=secret), len(listed_logs(logs))
    live = verifier.enroll(user, logs, replace=replace, hints=hints)
    if count < _ADVISED_LOGS:
        progress.notice(f"With under {_ADVISED_LOGS} sentences, this user will be rejected more often.")
    if 2 * live < count:
        progress.notice(f"The face was felt to move in only {live} of {count} logs. `verify` rejects the others.")
    return Enrolled(user, count, live, verifier.store.folder)


def verify(
    model: ModelName,
    log: Log,
    *,
    user: str | None = None,
    store: AnyPath | None = None,
    secret: Secret = None,
    score: bool = False,
    hints: Hints | None = None,
) -> Decision:
    """Decide on one command. It never raises. For many, keep a `Verifier`, which loads the model and the key once."""
    from mouthed.verification.decision import Decision
    from mouthed.verification.verifier import Verifier

    try:
        verifier = Verifier.load(model, store, secret=secret)
    except (MouthedError, OSError) as error:
        return Decision(False, user, "bad_input", str(error))
    return verifier.verify(log, user, score=score, hints=hints)


def verify_lines(
    model: ModelName,
    lines: Iterable[str],
    *,
    user: str | None = None,
    store: AnyPath | None = None,
    secret: Secret = None,
    score: bool = False,
    hints: Hints | None = None,
) -> Iterator[Decision]:
    """Yield a decision on each command in a log's lines, as a logger writes them. For arrays, see `Verifier.stream`."""
    from mouthed.sensors.vibration.formats import TableStream
    from mouthed.verification.verifier import Verifier

    verifier = Verifier.load(model, store, secret=secret)
    verifier.store.users()  # a wrong key shows now, and not at the first command
    with about(getattr(lines, "name", "the stream")):
        table = TableStream.of(lines, as_hints(hints).fps)
        stream = verifier.stream(user, rate_hz=table.rate_hz, score=score, simulated=table.simulated)
        for samples, times_s in table.blocks:
            yield from stream.push(samples, times_s)
        yield from stream.flush()


def list_users(*, store: AnyPath | None = None, secret: Secret = None) -> list[User]:
    from mouthed.verification.store import Store

    return Store(store, secret).users()


def revoke(user: str, *, store: AnyPath | None = None, secret: Secret = None) -> None:
    """Delete a user's template."""
    from mouthed.verification.store import Store

    Store(store, secret).revoke(user)


def write_test_vectors(
    model: ModelName, logs: Sequence[Log] = (), *, out: AnyPath, hints: Hints | None = None
) -> list[Stage]:
    """Write the output of each stage to a new folder. The last log is tried against the others.

    Without logs it takes simulated ones, so that the folder holds nothing of any user.
    """
    from mouthed.core.files import new_folder
    from mouthed.verification import vectors
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.verifier import listed_logs, read_log, read_utterance

    loaded, given = VerificationModel(model), listed_logs(logs) or vectors.simulated_logs()
    found = vectors.stages(loaded, read_log(given[-1], hints), [read_utterance(loaded, log, hints) for log in given])
    new_folder(Path(out))
    vectors.write_stages(Path(out), loaded, found)
    return found
