"""The command line: parsing and printing only. Each command imports what it needs when it runs."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer

from mouthed import __version__
from mouthed.cli.auth import auth
from mouthed.cli.bench import bench
from mouthed.cli.check import check
from mouthed.cli.crossval import crossval
from mouthed.cli.demo import demo
from mouthed.cli.evaluate import evaluate
from mouthed.cli.live import listen, record, serve, teach
from mouthed.cli.output import complain, notice
from mouthed.cli.prepare import prepare
from mouthed.cli.privacy import privacy
from mouthed.cli.simulate import simulate
from mouthed.cli.sonar import sonar
from mouthed.cli.train import train
from mouthed.cli.transcribe import transcribe
from mouthed.core.errors import MouthedError, os_failure
from mouthed.core.files import sweep_leftovers

app = typer.Typer(
    help="Private silent speech: read lips from video, depth or ultrasound and verify speakers, on this machine.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (demo, record, check, train, teach, evaluate, crossval, transcribe, listen, serve, bench):
    app.command()(command)
app.add_typer(auth, name="auth")
app.add_typer(prepare, name="prepare")
app.add_typer(simulate, name="simulate")
app.add_typer(privacy, name="privacy")
app.add_typer(sonar, name="sonar")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mouthed {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        _tune_process()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        sweep_leftovers()
        app(arguments, prog_name="mouthed")
    except (MouthedError, OSError) as error:
        complain(os_failure(error) if isinstance(error, OSError) else error)
        sys.exit(1)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


def _tune_process() -> None:
    """Settings for the whole process, which only a program that is nothing but this command may change."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: its threads would spin between small steps
    logging.getLogger("mouthed").addHandler(_Notes())
    gc.set_threshold(20_000)  # loading libraries makes many objects, and hardly any garbage
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Searching them for garbage at the end is wasted time. PyTorch, though, reports what is left as leaked."""
    if "torch" not in sys.modules:
        gc.freeze()
