"""mouthed privacy"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from mouthed.api import privacy as api
from mouthed.cli import options
from mouthed.cli.output import notice, plain, print_json, print_table, progress_bar

privacy = Typer(help="Budgets, face removal, erasure, noise and audits.", no_args_is_help=True, rich_markup_mode=None)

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
    found = api.privacy_budget(
        sampling_rate=sampling_rate, steps=steps, delta=delta, noise_multiplier=noise_multiplier, epsilon=epsilon
    )
    _print(vars(found), as_json)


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
        written = api.anonymize(rows, out=out, keep=keep or (), hints=hints, progress=progress)
    remains = "Words and habits of speech remain, and can still identify a person."
    print(f"Wrote {plain(written.name)}: {len(written)} of {len(rows)} recordings. {remains}")


@privacy.command()
def erase(
    speaker: Annotated[str, Argument(help="The person's name in the speaker column.")],
    places: Annotated[list[Path], Argument(help="Manifests, models, or folders to search for both.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
    as_json: options.Json = False,
) -> None:
    """Delete a person's recordings, cached features and taught examples, and list the models trained on them."""
    found = api.erase(speaker, *places, dry_run=dry_run)
    if as_json:
        print_json(found.to_json())
        return
    done = "would be erased" if dry_run else "erased"
    print_table(
        [
            *((path, f"{count} rows {done}") for path, count in found.rows.items()),
            *((path, done) for path in found.recordings),
            *((path, f"{count} taught examples {done}") for path, count in found.examples.items()),
            *((path, f"their profile {done}") for path in found.profiles),
            *([] if dry_run else [("the feature cache", f"{found.cache_entries} entries erased")]),
            *((path, "KEPT: it holds others too, or lies elsewhere. Delete it yourself.") for path in found.kept),
            *((path, "TRAINED ON THEM: delete it, and train again.") for path in found.trained),
            *((path, "may have been trained on them: it keeps no full list.") for path in found.unknown),
            *((path, "could not be read.") for path in found.unreadable),
        ]
    )
    if not (found.rows or found.examples or found.profiles or found.trained):
        notice(f"Nothing there names '{speaker}'. Check the spelling and the places.")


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
    _print(
        vars(api.noise_guarantee(clip_norm=clip_norm, sigma=sigma, epsilon=epsilon, delta=delta, uses=uses)), as_json
    )


@privacy.command()
def norms(
    model: options.Model,
    public: Annotated[Path, Argument(help="A manifest of public or simulated recordings.")],
    as_json: options.Json = False,
) -> None:
    """Measure clip norms for noise on points and on features."""
    with progress_bar() as progress:
        found = api.clip_norms(model, public, progress=progress)
    _print(vars(found), as_json)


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
    with progress_bar() as progress:
        fitted = api.fit_head(
            model, manifest, commands=commands, out=out, label_epsilon=label_epsilon, answer_epsilon=answer_epsilon,
            allow_guessing=allow_guessing, overwrite=overwrite, progress=progress,
            hints=options.parse_hints(intrinsics, depth_scale, fps),
        ).info.inference.head  # fmt: skip
    print(f"Wrote {plain(out)}: a head for {len(fitted.commands) if fitted else 0} commands.")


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
    probe: options.Probe = None,
    played: options.Played = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Measure what your own model and recordings give away."""
    with progress_bar() as progress:
        found = api.privacy_audit(
            model, members=members, others=others, attributes=attribute or (), start_from=start_from, retrain=retrain,
            epsilons=epsilon or (), minutes=minutes, report=report, overwrite=overwrite, progress=progress,
            hints=options.parse_hints(intrinsics, depth_scale, fps, probe=probe, played=played),
        )  # fmt: skip
    for text in found.findings["notices"]:
        notice(text)
    if as_json:
        print_json(found.findings)
        return
    for verdict in found.verdicts:
        print(plain(verdict))
    for table in found.tables:
        print()
        print_table([(table.title, *table.columns), *table.rows])


def _print(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(figures)
    else:
        print_table([(name, f"{value:.6g}") for name, value in figures.items()])
