"""mouthed auth train, calibrate, evaluate and vectors"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mouthed.api import verification as api
from mouthed.cli import auth_options as shared
from mouthed.cli import options
from mouthed.cli.output import complain, notice, plain, print_json, print_table, progress_bar

_PEOPLE = "CSV or JSON Lines with path and speaker."


def train(
    manifest: Annotated[Path, Argument(help=f"{_PEOPLE} At least 20 people.")],
    out: shared.Out,
    preset: Annotated[str | None, Option(metavar="NAME", help="default, small or paper.")] = None,
    start_from: options.StartFrom = None,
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
    with progress_bar() as progress:
        model = api.train_verifier(
            manifest, out=out, preset=preset, config=config, start_from=start_from, minutes=minutes, steps=steps,
            rate=rate, seed=seed, hints=shared.log_hints(units, fps), overwrite=overwrite, progress=progress,
        )  # fmt: skip
    facts = vars(model.info.training)
    print("Trained on {recordings} logs of {speakers} people, for {steps:,} steps.".format(**facts))
    _print_written(model)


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
    hints = shared.log_hints(units, fps)
    with progress_bar() as progress:
        written = api.calibrate_verifier(
            model, manifest, out=out, rate=rate, hints=hints, overwrite=overwrite, progress=progress
        )
    _print_written(written)


def evaluate(
    model: shared.Model,
    enroll_manifest: Annotated[Path, Argument(help=_PEOPLE)],
    test_manifest: Annotated[Path, Argument(help="Each log is tried against everyone enrolled.")],
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Also score each group of this column.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the DET curves.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page to choose a threshold by.")] = None,
    units: shared.Units = None,
    fps: shared.Fps = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure a model's error rates. It uses no store, and locks nobody out."""
    with progress_bar() as progress:
        result = api.evaluate_verifier(
            model, enroll_manifest, test_manifest, by=by or (), plot=plot, report=report,
            hints=shared.log_hints(units, fps), overwrite=overwrite, progress=progress,
        )  # fmt: skip
    for failure in result.failures:
        complain(failure)
    for text in result.notices:
        notice(text)
    figures = result.to_json()
    if as_json:
        print_json(figures)
        return
    print("{recordings} test logs ({failed} unusable) against {people} enrolled people.\n".format(**figures))
    print_table(result.table())
    sizes = ", ".join(f"{size}: {eer:.1%}" for size, eer in figures["eer_by_enrolment_size"].items())
    silence = "too few pauses" if figures["silence_eer"] is None else f"{figures['silence_eer']:.1%} (chance is 50%)"
    print(f"\nEER by logs enrolled: {sizes}\nEER of the silence alone: {silence}")
    for kind, found in figures["attacks"].items():
        print(f"Attack '{plain(kind)}': {found['rejected']:.1%} of {found['attempts']} rejected")


def vectors(
    model: shared.Model,
    out: Annotated[Path, Option(metavar="FOLDER", help="A new folder.")],
    logs: Annotated[
        list[Path] | None, Argument(help="The last is tried against the others. Default: simulated ones.")
    ] = None,
    units: shared.Units = None,
    fps: shared.Fps = None,
) -> None:
    """Write test vectors: the output of each stage of a verification, for checking a port to firmware."""
    stages = api.write_test_vectors(model, logs or (), out=out, hints=shared.log_hints(units, fps))
    if logs:
        notice("These vectors hold the speaker's voice. Share them only as widely as you would share the logs.")
    print_table([("stage", "shape", "meaning"), *((one.name, list(one.values.shape), one.meaning) for one in stages)])
    print(f"\nWrote {plain(out)}.")


def _print_written(model: api.VerifierModel) -> None:
    from mouthed.verification.card import SIMULATED, describe

    if model.calibration.simulated:
        notice(SIMULATED)
    print(f"Wrote {plain(model.folder)}, with a threshold {describe(model.calibration)}.")
