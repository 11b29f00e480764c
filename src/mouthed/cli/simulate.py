"""mouthed simulate, and mouthed demo"""

from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mouthed.cli import options
from mouthed.cli.evaluate import print_evaluation
from mouthed.cli.output import plain, print_table, progress_bar

simulate = Typer(help="Write a corpus of simulated people.", no_args_is_help=True, rich_markup_mode=None)


@simulate.command()
def depth(
    out: Annotated[Path, Argument(help="A new folder.")],
    speakers: Annotated[int, Option(min=1, max=100_000, help="How many people.")] = 8,
    takes: Annotated[int, Option(min=1, max=10_000, help="Recordings of each.")] = 10,
    prompts: Annotated[Path | None, Option(help="What they say: a phrase on each line, in any script.")] = None,
    dialect: Annotated[int, Option(min=0, help="An accent that they all share. The starter knows only 0.")] = 0,
    seed: options.Seed = 0,
) -> None:
    """Talking faces, as a depth camera sees them from four placements."""
    from mouthed.corpus.simulation import Cast, read_prompts, simulate_depth

    cast = Cast(speakers, takes, seed, read_prompts(prompts) if prompts else (), dialect)
    with progress_bar() as show:
        manifest = simulate_depth(out, cast, show)
    print(f"Wrote {plain(manifest)}: {speakers * takes} recordings of {speakers} simulated people.")


def demo(
    out: Annotated[Path | None, Option(help="A new folder. Default: mouthed-demo, numbered if it exists.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Simulate a few people, read their lips with the starter model, and write a report."""
    from mouthed.corpus.manifest import read_manifest
    from mouthed.corpus.simulation import Cast, simulate_depth
    from mouthed.runtime.evaluation import evaluate
    from mouthed.runtime.recognizer import Recognizer
    from mouthed.scoring.report import write_report

    names = (Path("mouthed-demo" if number == 1 else f"mouthed-demo-{number}") for number in count(1))
    out = out or next(name for name in names if not name.exists())
    with progress_bar() as show:
        rows = read_manifest(simulate_depth(out, Cast(speakers=6, takes=4, seed=seed), show))
        result = evaluate(Recognizer.load("starter:depth"), rows, by=["device"], show=show)
    print("Six simulated people mouth a few phrases at a simulated depth camera. The starter model reads:\n")
    print_table([("said", "read"), *((o.reference, o.hypothesis) for o in result.outcomes[::3])])
    print(flush=True)
    print_evaluation(result)
    write_report(out / "report.html", result, "starter:depth on simulated people")
    print(f"\nReport: {plain(out / 'report.html')}")
