"""mouthed privacy"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import mouthed
from mouthed.api.arguments import require_training
from mouthed.cli import options
from mouthed.cli.output import notice, plain, print_json, print_table, progress_bar
from mouthed.core.errors import MouthedError

privacy = Typer(help="Budgets, face removal, noise and audits.", no_args_is_help=True, rich_markup_mode=None)

Delta = Annotated[float, Option(help="The chance that the bound fails.")]


@privacy.command()
def budget(
    sampling_rate: Annotated[float, Option(help="Each speaker's chance of being in a step.")],
    steps: Annotated[int, Option(help="How many steps.")],
    delta: Delta = 1e-5,
    noise_multiplier: Annotated[float | None, Option(help="Find the epsilon of this much noise.")] = None,
    epsilon: Annotated[float | None, Option(help="Find the noise for this epsilon.")] = None,
    as_json: options.Json = False,
) -> None:
    """Turn the noise of private training into epsilon, or epsilon into noise."""
    from mouthed.core.ledger import Spend
    from mouthed.privacy.accounting import epsilon_of, noise_for

    if epsilon is not None and noise_multiplier is None:
        noise_multiplier = noise_for(epsilon, delta, sampling_rate, steps)
    elif epsilon is not None or noise_multiplier is None:
        raise MouthedError("give either --noise-multiplier or --epsilon, and the other is worked out.")
    spend = Spend(sampling_rate, noise_multiplier, steps)
    _print({"epsilon": epsilon_of([spend], delta), "delta": delta, **vars(spend)}, as_json)


@privacy.command()
def anonymize(
    manifest: Annotated[Path, Argument(help="A manifest, or one recording.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new folder.")],
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy this column too, beside the text.")] = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
) -> None:
    """Put each recording's motion on one neutral face. Habits of speech remain."""
    from mouthed.data.dataset import as_dataset

    rows, hints = as_dataset(manifest, need_text=False), options.parse_hints(intrinsics, depth_scale, fps)
    with progress_bar() as progress:
        written = mouthed.anonymize(rows, out=out, keep=keep or (), hints=hints, progress=progress)
    print(f"Wrote {plain(written.name)}: {len(written)} of {len(rows)} recordings. Words and habits of speech remain.")


@privacy.command()
def noise(
    clip_norm: Annotated[float, Option(help="The norm that a whole utterance is clipped to.")],
    sigma: Annotated[float | None, Option(help="Find the epsilon of this much noise.")] = None,
    epsilon: Annotated[float | None, Option(help="Find the noise for this epsilon.")] = None,
    delta: Delta = 1e-5,
    uses: Annotated[int, Option(min=1, max=10**6, help="Add up this many readings.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Say what noise on an utterance's points or features guarantees, and how many bits it lets through."""
    from mouthed.privacy.accounting import DELTA_RANGE, check_range
    from mouthed.privacy.mechanisms import GaussianMechanism

    if (sigma is None) == (epsilon is None):
        raise MouthedError("give either --sigma or --epsilon, and the other is worked out.")
    check_range("--delta", delta, *DELTA_RANGE)
    for flag, value in (("--clip-norm", clip_norm), ("--sigma", sigma), ("--epsilon", epsilon)):
        check_range(flag, 1 if value is None else value, 1e-6, 1e6)
    each = (
        GaussianMechanism(clip_norm, sigma) if sigma else GaussianMechanism.calibrated(clip_norm, epsilon or 0, delta)
    )
    _print({"epsilon": each.epsilon(delta, uses), "delta": delta, **vars(each), "bits": each.bits}, as_json)


@privacy.command()
def norms(
    model: options.Model,
    public: Annotated[Path, Argument(help="A manifest of public or simulated recordings.")],
    as_json: options.Json = False,
) -> None:
    """Measure clip norms for noise on points and on features."""
    require_training()
    from mouthed.data.dataset import as_dataset
    from mouthed.sensors.base import Hints
    from mouthed.training.dp.feature_noise import clip_norms

    with progress_bar() as progress:
        found = clip_norms(model, as_dataset(public, need_text=False), Hints(), progress)
    _print(found, as_json)


@privacy.command()
def head(
    model: options.Model,
    manifest: options.Manifest,
    commands: Annotated[Path, Option(help="The commands, one on each line. The list is public.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write.")],
    label_epsilon: Annotated[float | None, Option(help="Randomise the labels that it learns from.")] = None,
    answer_epsilon: Annotated[float | None, Option(help="Randomise each answer that it gives.")] = None,
    allow_guessing: Annotated[bool, Option("--allow-guessing", help="Take epsilons too small to work.")] = False,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a command head with randomised response."""
    from mouthed.data.dataset import read_manifest
    from mouthed.recognition.card import use_notices
    from mouthed.recognition.head_fitting import fit_head
    from mouthed.text.language import read_prompts

    with progress_bar() as progress:
        info = fit_head(
            model,
            read_manifest(manifest),
            read_prompts(commands),
            out,
            label_epsilon=label_epsilon,
            answer_epsilon=answer_epsilon,
            allow_guessing=allow_guessing,
            overwrite=overwrite,
            hints=options.parse_hints(intrinsics, depth_scale, fps),
            progress=progress,
        )
    for text in use_notices(info):
        notice(text)
    print(f"Wrote {plain(out)}: a head for {len(set(read_prompts(commands)))} commands.")


@privacy.command()
def audit(
    model: options.Model,
    members: Annotated[Path, Option(metavar="MANIFEST", help="Recordings that it was trained on.")],
    others: Annotated[Path, Option(metavar="MANIFEST", help="Recordings like them that it was not.")],
    attribute: Annotated[list[str] | None, Option(metavar="COLUMN", help="Default: each with few values.")] = None,
    retrain: Annotated[bool, Option("--retrain", help="Also train models, for canaries and a sweep.")] = False,
    start_from: Annotated[str | None, Option("--from", metavar="MODEL", help="What it was trained from.")] = None,
    epsilon: Annotated[list[float] | None, Option(help="A point of the sweep. Default: 0.5, 1.5, 4 and 8.")] = None,
    minutes: Annotated[float, Option(min=0.01, help="The most for each new model.")] = 5,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a self-contained report.")] = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure what your own model and recordings give away."""
    with progress_bar() as progress:
        found = mouthed.privacy_audit(
            model, members=members, others=others, attributes=attribute or (), start_from=start_from, retrain=retrain,
            epsilons=epsilon or (), minutes=minutes, report=report, overwrite=overwrite, progress=progress,
            hints=options.parse_hints(intrinsics, depth_scale, fps),
        )  # fmt: skip
    for text in found.findings["notices"]:
        notice(text)
    if as_json:
        print_json(found.findings)
        return
    for table in found.tables:
        print_table([(table.title, *table.columns), *table.rows])
        print()


def _print(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(figures)
    else:
        print_table([(name, f"{value:.6g}") for name, value in figures.items()])
