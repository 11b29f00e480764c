"""How many real-time sonar streams `mouthed serve` keeps up with. The clients share its cores."""

import asyncio
import json
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import typer
from websockets.asyncio.client import connect

from mouthed.sensors.depth.simulator import Person
from mouthed.sensors.sonar.probe import LAPTOP_PROBE
from mouthed.sensors.sonar.simulator.bodies import body
from mouthed.sensors.sonar.simulator.corpus import mouthing
from mouthed.sensors.sonar.simulator.room import Room, SeatedPerson, record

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


async def run_clients(url: str, probe: dict, samples: np.ndarray, streams: int) -> None:
    found = await asyncio.gather(*(client(url, probe, samples, 3 * index / streams) for index in range(streams)))
    median_s, worst_s = np.quantile([late for late_s, _ in found for late in late_s], [0.5, 0.99])
    finals = np.mean([count for _, count in found])
    print(f"{streams} streams: replies after {median_s:.3f} s, 99% within {worst_s:.2f} s; {finals:.1f} results each")


def talk(phrases: tuple[str, ...]) -> np.ndarray:
    """Return one simulated person who says the phrases, with about two seconds between them."""
    rng = np.random.default_rng(0)
    person = Person.draw(rng)
    faces = [mouthing(person, phrase, 1, rng, rest_s=1)[0] for phrase in phrases]
    face = replace(faces[0], points=np.concatenate([face.points for face in faces]))
    seated = SeatedPerson(0, 0.6, body(face, face.seconds, rng, (0, 0)))
    return (2**15 * record(LAPTOP_PROBE, [seated], face.seconds, Room(RATE_HZ), rng, None)).astype("<i2")


def main(streams: list[int]) -> None:
    samples = talk(("turn the volume louder", "one four six", "can you help"))
    command = [sys.executable, "-m", "mouthed", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[1].replace("http", "ws", 1)
            for count in streams:
                asyncio.run(run_clients(url, LAPTOP_PROBE.to_json(), samples, count))
        finally:
            server.terminate()


if __name__ == "__main__":
    typer.run(main)
