"""mouthed crossval"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from mouthed.cli import options
from mouthed.cli.output import notice, progress_bar
from mouthed.cli.scores import print_evaluation
from mouthed.core.errors import MouthedError, about


def crossval(
    manifest: options.Manifest,
    hold_out: Annotated[list[str], Option(metavar="COLUMN", help="Such as speaker or device, or else `recording`.")],
    within: Annotated[str | None, Option(metavar="COLUMN", help="Take each value of this by itself.")] = None,
    folds: Annotated[int, Option(min=2, help="The most folds for each column.")] = 5,
    teach: Annotated[str | None, Option(metavar="MODEL", help="Teach this model, in place of training.")] = None,
    out: Annotated[Path, Option(metavar="FILE.csv", help="Gets a row for each recording.")] = Path("crossval.csv"),
    by: options.By = None,
    report: options.Report = None,
    grammar: options.Grammar = None,
    preset: options.Preset = None,
    start_from: options.StartFrom = None,
    teacher: options.Teacher = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    config: options.Config = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    probe: options.Probe = None,
    played: options.Played = None,
    sensor: options.Sensor = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Train or teach a model for each fold, and score it on what it has not seen. --minutes is for each fold."""
    from mouthed.core.files import refuse_existing
    from mouthed.core.progress import ProgressCallback
    from mouthed.data.manifest import Row, known_columns, read_manifest
    from mouthed.data.splits import make_folds
    from mouthed.metrics.report import write_report
    from mouthed.recognition import crossval as validation
    from mouthed.recognition import teaching

    if teach and any(o is not None for o in (grammar, preset, start_from, teacher, minutes, steps, epsilon, config)):
        raise MouthedError("--teach trains nothing, and makes nothing private. Leave out the options of training.")
    for path in filter(None, (out, report)):
        refuse_existing(path, overwrite and path.resolve() != manifest.resolve())
    rows = read_manifest(manifest)
    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played, sensor=sensor)
    with about(manifest):
        planned, by = make_folds(rows, hold_out, folds, within), known_columns(rows, by or ())

    def learn(some: Sequence[Row], model: Path, progress: ProgressCallback) -> object:
        if teach:
            return teaching.teach(teach, some, model, hints=hints, progress=progress)
        budget = options.start_training(minutes, steps)
        from mouthed.training.train import TrainingOptions, train

        job = TrainingOptions(
            manifest=manifest, out=model, grammar=grammar, preset=preset, config=config, start_from=start_from,
            teacher=teacher, stop=budget, epsilon=epsilon, delta=delta, hints=hints, device=device, seed=seed,
        )  # fmt: skip
        return train(job, progress, some)

    if epsilon is not None:
        notice("Each fold's model is private, and is deleted. The scores and the table are not private.")
    with progress_bar() as progress:
        result = validation.crossval(planned, learn, out, by, hints, progress)
    print_evaluation(result, as_json)
    if report:
        write_report(report, result, f"{manifest.name}, holding out {' and '.join(hold_out)}")
