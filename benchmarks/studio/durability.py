"""Takes and phrases that are lost when two writers share a folder, run out of room, and are killed. POSIX only.

python -m benchmarks.studio.durability [--rounds 40]
"""

import argparse
import os
import resource
import signal
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

import mouthed
from mouthed.data.live import Cut
from mouthed.sensors.video.sensor import SENSOR
from mouthed.server.service import Service
from mouthed.server.studio.state import state_of

PHRASES = "volume up", "what time is it"
FILE_LIMITS_BYTES = 100, 10_000, 700_000  # no room for the list of profiles, for a take, and for a model


def write_until_killed(folder: Path, seed: list[int], limit_bytes: int | None, confirmed: int) -> None:
    """Do as a tab does, and write each thing to `confirmed` once the studio has said that it is saved."""
    studio, rng = Service(None, folder).studio, np.random.default_rng(seed)
    if limit_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))
    for number in count():
        with suppress(mouthed.MouthedError, OSError):
            studio.add_phrases("me", [phrase := f"phrase {seed} {number}"])
            os.write(confirmed, f"{phrase}\n".encode())
            take = SENSOR.synthesize(text := PHRASES[number % 2], rng)
            os.write(confirmed, f"{studio.keep([studio.hold('me', 'video', Cut(take, 0, 1))], text)}\n".encode())
            studio.model("me", "video").refresh()
        time.sleep(0.01)


def one_round(folder: Path, number: int, rng: np.random.Generator) -> set[str]:
    """Return what was confirmed. In every second round, one of the two writers has too little room."""
    reading, writing = os.pipe()
    writers = []
    for writer, limit_bytes in enumerate((None, int(rng.choice(FILE_LIMITS_BYTES)) * (number % 2))):
        if not (pid := os.fork()):
            try:
                write_until_killed(folder, [number, writer], limit_bytes, writing)
            finally:
                os._exit(1)
        writers.append(pid)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        first = pipe.readline()
        for pid in writers:
            time.sleep(rng.uniform(0, 0.6))
            os.kill(pid, signal.SIGKILL)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
        return set((first + pipe.read()).splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    rounds, rng = parser.parse_args().rounds, np.random.default_rng(0)
    confirmed, lost, behind = set[str](), set[str](), 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MOUTHED_CACHE"], folder = f"{scratch}/cache", Path(scratch, "studio")
        for number in range(rounds):
            confirmed |= one_round(folder, number, rng)
            service = Service(None, folder)
            phrases = state_of(service, "me", "webcam")["phrases"]
            takes = [take for phrase in phrases for take in phrase["takes"] if not take["problem"]]
            lost |= confirmed - {*(phrase["text"] for phrase in phrases), *(take["name"] for take in takes)}
            taught = service.studio.model("me", "video").snapshot.taught
            behind += (taught.examples if taught else 0) != sum(len(p["takes"]) for p in phrases if len(p["takes"]) > 1)
    takes_count = sum(name.startswith("take-") for name in confirmed)
    print(f"{2 * rounds} kills. Confirmed: {takes_count} takes, {len(confirmed) - takes_count} phrases.")
    print(f"Lost: {len(lost)}. Restarts with a model that did not match the takes: {behind}.")


if __name__ == "__main__":
    main()
