"""mouthed auth train, calibrate and evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mouthed.api.arguments import require_training
from mouthed.cli import auth_options as shared
from mouthed.cli import options
from mouthed.cli.output import complain, notice, plain, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from mouthed.verification.calibration import Calibration

_PEOPLE = "CSV or JSON Lines with path and speaker."
_FIGURES = {
    "eer": "EER of the voice",
    "min_dcf": "minDCF of the voice",
    "tpr": "TPR",
    "tnr": "TNR",
    "balanced_accuracy": "balanced accuracy",
    "voice_tpr": "TPR of the voice alone",
    "face_pass_rate": "TPR of the face check alone",
}


def train(
    manifest: Annotated[Path, Argument(help=f"{_PEOPLE} At least 20 people.")],
    out: shared.Out,
    preset: Annotated[str, Option(metavar="NAME", help="default, small or paper.")] = "default",
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    rate: shared.Rate = 0.01,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Changes to the preset.")] = None,
    seed: options.Seed = 0,
    units: shared.Units = None,
    fps: shared.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a verifier, and set its threshold on people held out. After a kill, the same command resumes."""
    from mouthed.training.stop_criteria import StopCriteria

    stop = StopCriteria(minutes, steps)  # its clock runs while PyTorch loads
    require_training()
    from mouthed.training.verification import train as training

    settings = training.VerifierTrainingOptions(
        manifest, out, preset, config, stop, rate, shared.log_hints(units, fps), seed, overwrite
    )
    with progress_bar() as progress:
        info = training.train(settings, progress)
    print("Trained on {recordings} logs of {speakers} people, for {steps:,} steps.".format(**vars(info.training)))
    _print_written(out, info.inference.calibration)


def calibrate(
    model: shared.Model,
    out: shared.Out,
    manifest: Annotated[
        Path | None, Argument(help="At least 20 people whom the model never heard. Default: those of its last setting.")
    ] = None,
    rate: shared.Rate = 0.01,
    units: shared.Units = None,
    fps: shared.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Set the threshold for another rate or device. Enrolled users stay enrolled."""
    from mouthed.core.model import check_destination
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.recalibration import calibrate_on, write_calibrated

    check_destination(out, overwrite)
    loaded, hints = VerificationModel(model), shared.log_hints(units, fps)
    with progress_bar() as progress:
        calibration = calibrate_on(loaded, manifest, rate, hints, progress) if manifest else loaded.calibration.at(rate)
    write_calibrated(loaded, calibration, out, overwrite)
    _print_written(out, calibration)


def evaluate(
    model: shared.Model,
    enroll_manifest: Annotated[Path, Argument(help=_PEOPLE)],
    test_manifest: Annotated[Path, Argument(help="Each log is tried against everyone enrolled.")],
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Also score each group of this column.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the DET curves.")] = None,
    units: shared.Units = None,
    fps: shared.Fps = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure a model's error rates. It uses no store, and locks nobody out."""
    from mouthed.core.files import refuse_existing
    from mouthed.data.manifest import known_columns
    from mouthed.verification.evaluation import Evaluation, hear
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.takes import named_rows

    if plot:
        refuse_existing(plot, overwrite)
    loaded, manifests = VerificationModel(model), (named_rows(enroll_manifest), named_rows(test_manifest))
    columns = known_columns(manifests[1], by or ())
    with progress_bar() as progress:
        enrolment, tests = (hear(loaded, rows, shared.log_hints(units, fps), progress) for rows in manifests)
    result = Evaluation(loaded, enrolment, tests)
    for failure in filter(None, (one.failure for one in (*enrolment, *tests))):
        complain(failure)
    for text in result.notices:
        notice(text)
    figures = result.to_json(columns)
    (print_json if as_json else print_figures)(figures)
    if plot:
        from mouthed.core.figures import picture
        from mouthed.metrics.det_curve import draw_det

        with picture(plot) as figure:
            draw_det(figure, result.curves(columns), (1 - figures["tnr"], 1 - figures["tpr"]))


def print_figures(figures: dict[str, Any]) -> None:
    groups = {f"{column} = {v}": rates for column, values in figures["groups"].items() for v, rates in values.items()}
    columns = {"all (95% interval)": figures, **groups}
    print("{recordings} test logs ({failed} unusable) against {people} enrolled people.\n".format(**figures))
    lines = [(label, *(_with_interval(rates, name) for rates in columns.values())) for name, label in _FIGURES.items()]
    print_table([("", *columns), *lines])
    sizes = ", ".join(f"{size}: {eer:.1%}" for size, eer in figures["eer_by_enrolment_size"].items())
    silence = "too few pauses" if figures["silence_eer"] is None else f"{figures['silence_eer']:.1%} (chance is 50%)"
    print(f"\nEER by logs enrolled: {sizes}\nEER of the silence alone: {silence}")
    for kind, found in figures["attacks"].items():
        print(f"Attack '{plain(kind)}': {found['rejected']:.1%} of {found['attempts']} rejected")


def _with_interval(rates: dict[str, Any], name: str) -> str:
    form = "{:.3f} ({:.3f} to {:.3f})" if name == "min_dcf" else "{:.1%} ({:.1%} to {:.1%})"
    return form.format(rates[name], *rates["intervals"][name])


def _print_written(out: Path, calibration: Calibration) -> None:
    from mouthed.verification.card import SIMULATED, describe

    if calibration.simulated:
        notice(SIMULATED)
    print(f"Wrote {plain(out)}, with a threshold {describe(calibration)}.")
