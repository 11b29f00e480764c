"""mouthed prepare"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import mouthed
from mouthed.cli import options
from mouthed.cli.output import plain, print_table

prepare = Typer(help="Write manifests for a public corpus.", no_args_is_help=True, rich_markup_mode=None)


@prepare.command()
def grid(
    folder: Annotated[
        Path, Argument(help="GRID as downloaded and unpacked, with a folder such as s1 for each speaker.")
    ],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new folder.")],
    seed: options.Seed = 0,
) -> None:
    """LipNet's unseen-speaker and overlapped splits of the GRID corpus, with its grammar."""
    splits = mouthed.prepare_grid(folder, out=out, seed=seed)
    print_table(
        [("", "recordings", "speakers"), *((out / name, len(s), len(s.speakers)) for name, s in splits.items())]
    )
    print(f"Train with --grammar {plain(out / 'grammar.jsgf')}. docs/video.md has the recipe.")
