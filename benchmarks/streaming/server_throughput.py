"""How many real-time sonar streams `mouthed serve` keeps up with, and how much one client delays another.

The clients share the server's cores.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Annotated

import numpy as np
import typer
from websockets.asyncio.client import connect
from websockets.sync.client import connect as connect_blocking

import mouthed
from benchmarks.performance.profiling import tree_cpu_s
from mouthed.sensors.depth.simulator import Person
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.sensors.sonar.simulator.bodies import body
from mouthed.sensors.sonar.simulator.corpus import mouthing
from mouthed.sensors.sonar.simulator.room import Room, SeatedPerson, record

RATE_HZ, FRAME_S, LARGE_BYTES = 48_000, 0.2, 8 * 2**20
SONAR = {"sample_rate": RATE_HZ, "probe": LAPTOP_PROBE.to_json()}
DEPTH = {"depth": {"width": 640, "height": 480, "intrinsics": [600, 600, 320, 240], "depth_scale": 0.001, "fps": 30}}

app = typer.Typer()


def talk(phrases: tuple[str, ...] = ("turn the volume louder", "one four six", "can you help")) -> np.ndarray:
    """Return one simulated person who says the phrases, with about two seconds between them."""
    rng = np.random.default_rng(0)
    person = Person.draw(rng)
    faces = [mouthing(person, phrase, 1, rng, rest_s=1)[0] for phrase in phrases]
    face = replace(faces[0], points=np.concatenate([face.points for face in faces]))
    seated = SeatedPerson(0, 0.6, body(face, face.seconds, rng, (0, 0)))
    return (2**15 * record(LAPTOP_PROBE, [seated], face.seconds, Room(RATE_HZ), rng, None)).astype("<i2")


async def client(url: str, samples: np.ndarray, delay_s: float) -> tuple[list[float], int]:
    """Return how late each reply was, and the number of final results."""
    await asyncio.sleep(delay_s)
    async with connect(url, proxy=None) as socket:
        await socket.send(json.dumps({"config": SONAR}))
        began, late_s, finals, size = time.monotonic(), [], 0, round(FRAME_S * RATE_HZ)
        for index in range(len(samples) // size):
            await asyncio.sleep(max((due := began + index * FRAME_S) - time.monotonic(), 0))
            await socket.send(samples[index * size : (index + 1) * size].tobytes())
            finals += bool(json.loads(await socket.recv()).get("text"))
            late_s.append(time.monotonic() - due)
        return late_s, finals


def run_clients(url: str, samples: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return how late all replies were, and the final results for each client."""

    async def together() -> list[tuple[list[float], int]]:
        return await asyncio.gather(*(client(url, samples, 3 * index / count) for index in range(count)))

    late_s, finals = zip(*asyncio.run(together()), strict=True)
    return np.concatenate(late_s), float(np.mean(finals))


@contextmanager
def serving(samples: np.ndarray) -> Iterator[tuple[str, int]]:
    """Yield the address and the process of a server whose workers have read a stream before."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mouthed", "serve", "--port", "0", "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[1].replace("http", "ws", 1)
                run_clients(url, samples[: 5 * RATE_HZ], 4)
                yield url, server.pid
            finally:
                server.terminate()


@app.command()
def streams(counts: list[int]) -> None:
    """Run this many real-time clients at once."""
    with serving(samples := talk()) as (url, pid):
        for count in counts:
            before_s = tree_cpu_s(pid)
            late_s, finals = run_clients(url, samples, count)
            share = (tree_cpu_s(pid) - before_s) / (FRAME_S * len(late_s))
            median_ms, worst_ms = 1000 * np.quantile(late_s, [0.5, 0.99])
            print(f"{count} streams: replies after {median_ms:.0f} ms, 99% within {worst_ms:.0f} ms;", end=" ")
            print(f"{finals:.1f} results each; {share:.2%} of a core for each")


@app.command()
def beside() -> None:
    """Time one real-time client alone, and beside another process that sends 8 MiB messages without a pause."""
    with serving(samples := talk()) as (url, _):
        for other in ("nobody", "sonar", "depth", "nobody"):
            command = [sys.executable, "-m", __spec__.name, "large", url, other]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as large:
                large.stdout.readline()
                late_ms = 1000 * run_clients(url, samples, 1)[0]
                large.terminate()
            print(f"beside {other}: median {np.median(late_ms):.1f} ms, nine in ten {np.quantile(late_ms, 0.9):.1f} ms")


@app.command(hidden=True)
def large(url: str, kind: str) -> None:
    if kind == "nobody":
        return
    period = round(LAPTOP_PROBE.period_s * RATE_HZ)
    if kind == "sonar":
        message = np.resize((samples := talk())[: len(samples) // period * period], LARGE_BYTES // 2).tobytes()
    else:
        message = np.full(LARGE_BYTES // 2, 900, "<u2").tobytes()
    with connect_blocking(url, proxy=None) as socket:
        socket.send(json.dumps({"config": SONAR if kind == "sonar" else DEPTH}))
        for turn in range(sys.maxsize):
            socket.send(message)
            socket.recv()
            if not turn:
                print(flush=True)


@app.command()
def batching(model: Annotated[str, typer.Argument()] = "starter:sonar", count: int = 8) -> None:
    """Bound what batching could save: the network on utterances of 3 s one by one, and on all of them in one call."""
    recognizer = mouthed.Recognizer.load(model)
    frames = recognizer.features(mouthed.SonarClip.of(talk()[: 3 * RATE_HZ], RATE_HZ, LAPTOP_PROBE))
    calls = [partial(recognizer.network.run, np.concatenate([frames] * n), "log_probs") for n in (1, count)]
    one_ms, all_ms = 1000 * np.min(
        [[timeit(call, number=1, timer=time.process_time) for call in calls] for _ in range(20)], 0
    )
    print(f"alone: {one_ms:.2f} ms; {count} in one call: {all_ms / count:.2f} ms each")


if __name__ == "__main__":
    app()
