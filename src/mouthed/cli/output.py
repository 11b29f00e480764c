"""Results go to standard output; progress, notices and errors go to standard error."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mouthed.core.progress import ProgressCallback


def plain(text: object) -> str:
    """Return a user's text with control characters escaped, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def complain(error: object) -> None:
    print(f"error: {plain(error)}", file=sys.stderr)


def notice(text: str) -> None:
    print(f"note: {plain(text)}", file=sys.stderr)


def print_json(content: Any) -> None:
    print(json.dumps(content, allow_nan=False), flush=True)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that shows a stage and the share of it that is done, with the time left."""
    from rich.console import Console
    from rich.progress import Progress

    from mouthed.core.progress import ProgressCallback

    console = Console(stderr=True)
    shown, logged = 0.0, -1

    def show(stage: str, done: float) -> None:
        nonlocal shown, logged
        if done < shown:
            bar.reset(task)
        bar.update(task, description=stage, completed=done)
        left_s = bar.tasks[0].time_remaining
        if not console.is_terminal and left_s and left_s > 10 and int(done * 10) != logged:  # a log gets a few lines
            print(f"{stage}: {done:.0%}, {left_s // 60:.0f}:{left_s % 60:02.0f} left", file=sys.stderr, flush=True)
            logged = int(done * 10)
        shown = done

    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1)
        yield ProgressCallback(notice, show)
