"""The time from the last take of 20 phrases to a model that reads, for one simulated person.

python -m benchmarks.studio.teaching_time {video,depth,sonar} [--takes 5]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import mouthed
from mouthed.data.live import Cut
from mouthed.sensors.face.prompts import EVERYDAY_WORDS
from mouthed.sensors.sonar.probe import LAPTOP_PROBE, write_probe
from mouthed.server.service import Service

PHRASES, TIMED = 20, 10


def simulated(sensor: str, takes: int, folder: Path) -> mouthed.Dataset:
    phrases = [" ".join(words) for words in np.random.default_rng(0).choice(EVERYDAY_WORDS, (PHRASES, 3))]
    write_probe(folder / "probe.json", LAPTOP_PROBE)
    room = {"users": 1, "rate": 48_000, "distance": [0.35], "probe": folder / "probe.json"} if sensor == "sonar" else {}
    return mouthed.simulate(sensor, folder / "person", speakers=1, takes=PHRASES * takes, prompts=phrases, **room)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sensor", choices=["video", "depth", "sonar"])
    parser.add_argument("--takes", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MOUTHED_CACHE"] = f"{folder}/cache"
        rows, studio = simulated(options.sensor, options.takes, Path(folder)), Service(None, Path(folder, "out")).studio
        model, times_s = studio.model("me", options.sensor), []
        model.collection.add_all((rows.recording(at), {"text": rows[at].text}) for at in range(len(rows) - TIMED))
        model.refresh()
        for at in range(len(rows) - TIMED, len(rows)):
            take = model.collection.sensor.in_memory(rows.recording(at))
            utterance = studio.hold("me", options.sensor, Cut(take, 0, take.seconds))
            started = np.array([time.perf_counter(), time.process_time()])
            studio.keep([utterance], rows[at].text)
            taught = model.refresh().taught
            times_s.append((time.perf_counter(), time.process_time()) - started)
    print(f"{len(taught.phrases)} phrases, {taught.examples} takes. Load: {os.getloadavg()[0]:.1f}.")
    for name, seconds in zip(("clock", "CPU"), np.transpose(times_s), strict=True):
        print(f"{name}, of the last {TIMED} takes: median {np.median(seconds):.2f} s, longest {seconds.max():.2f} s")


if __name__ == "__main__":
    main()
