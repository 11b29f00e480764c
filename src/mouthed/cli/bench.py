"""mouthed bench"""

from typing import Annotated

from typer import Argument, Option

from mouthed.cli import options
from mouthed.cli.output import print_json, print_table


def bench(
    model: Annotated[str, Argument(help="A model folder, or a starter such as starter:video.")],
    threads: Annotated[int, Option(min=1, max=256, help="For the network.")] = 1,
    runs: Annotated[int, Option(min=1, max=10_000, help="Each figure is the median of so many.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Time a model on this machine. It simulates its own recording."""
    from mouthed.bench import timing as timing

    found = timing.bench(model, threads, runs)
    if as_json:
        print_json(vars(found))
        return
    live = found.live_real_time_factor
    lines = {
        "machine": found.machine,
        "recording": f"{found.seconds:g} s, {found.recording}",
        "start to first answer": f"{found.start_ms:.0f} ms",
        "peak memory": found.peak_memory_mb and f"{found.peak_memory_mb:.0f} MB",
        "front end": f"{found.front_end_ms:.1f} ms",
        "network and answer": f"{found.network_ms:.1f} ms",
        "whole recording": f"{found.total_ms:.1f} ms, {found.real_time_factor:.2%} of its length",
        "live": live and f"{live:.1%} of its length, so it {'keeps up' if live < 1 else 'falls behind'}",
    }
    print_table([line for line in lines.items() if line[1]])
