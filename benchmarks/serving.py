"""How many real-time sonar streams `mouthed serve` keeps up with. The clients share its cores."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
import typer
from common import mouthed
from websockets.asyncio.client import connect

RATE_HZ, FRAME_S = 48_000, 0.2


async def client(url: str, probe: dict, samples: np.ndarray, delay_s: float) -> tuple[list[float], int]:
    """Return how late each reply was, and the number of final results."""
    await asyncio.sleep(delay_s)
    async with connect(url, proxy=None) as socket:
        await socket.send(json.dumps({"config": {"sample_rate": RATE_HZ, "probe": probe}}))
        began, late_s, finals, size = time.monotonic(), [], 0, round(FRAME_S * RATE_HZ)
        for index in range(len(samples) // size):
            await asyncio.sleep(max((due := began + index * FRAME_S) - time.monotonic(), 0))
            await socket.send(samples[index * size : (index + 1) * size].tobytes())
            finals += bool(json.loads(await socket.recv()).get("text"))
            late_s.append(time.monotonic() - due)
        return late_s, finals


async def crowd(url: str, probe: dict, samples: np.ndarray, streams: int) -> None:
    found = await asyncio.gather(*(client(url, probe, samples, 3 * index / streams) for index in range(streams)))
    median_s, worst_s = np.quantile([late for late_s, _ in found for late in late_s], [0.5, 0.99])
    finals = np.mean([count for _, count in found])
    print(f"{streams} streams: replies after {median_s:.3f} s, 99% within {worst_s:.2f} s; {finals:.1f} results each")


def main(streams: Annotated[list[int], typer.Argument()], users: int = 1) -> None:
    with tempfile.TemporaryDirectory() as name:
        mouthed(
            "simulate", "sonar", f"{name}/said", "--users", users, "--speakers", users, "--takes", 5, "--rate", RATE_HZ
        )
        samples = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in Path(name, "said").glob("*.wav")])
        probe = json.loads(Path(name, "said/probe.json").read_text())
        command = [sys.executable, "-m", "mouthed", "serve", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[1].replace("http", "ws", 1)
                for count in streams:
                    asyncio.run(crowd(url, probe, samples, count))
            finally:
                server.terminate()


if __name__ == "__main__":
    typer.run(main)
