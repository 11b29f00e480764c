"""RMS error of the measured displacement of a point reflector that moves as a jaw does, in a simulated room."""

from typing import Any

import numpy as np
import typer

from mouthed import SonarClip
from mouthed.core.audio import Audio
from mouthed.sensors.face.motion import Habits, speak
from mouthed.sensors.face.prompts import SONAR_GRAMMAR
from mouthed.sensors.sonar.motion import displacements
from mouthed.sensors.sonar.probe import default_probe
from mouthed.sensors.sonar.simulator.bodies import Reflectors
from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG
from mouthed.sensors.sonar.simulator.room import BABBLE_RATE_HZ, Room, SeatedPerson, babble, record
from mouthed.text.language import Language

FPS, JAW_M, DROP_AT_S = 100, 0.006, 2.6


def errors_mm(
    users: int, seed: int, seconds: float, playing: bool = True, dropped: int = 0, separating: bool = True, **room: Any
) -> np.ndarray:
    rng, grammar = np.random.default_rng([users, seed]), Language("grammar", SONAR_GRAMMAR).automaton
    times_s, probe, paths_m = np.arange(round(seconds * FPS) + 2) / FPS, default_probe(users), []
    for _ in range(users):
        habits = Habits.draw(rng)
        jaws = [speak(grammar.sample(rng), habits, FPS, rng, 0.2).articulators[:, 0] for _ in range(int(seconds) + 1)]
        paths_m.append(JAW_M * np.concatenate(jaws)[: len(times_s)])
    people = [
        SeatedPerson(angle, rng.uniform(1.47, 1.53), [Reflectors(path[:, None], np.ones((len(path), 1)), FPS)])
        for angle, path in zip(ANGLES_DEG[users - 1], paths_m, strict=True)
    ]
    played = Audio.of(np.stack([babble(seconds + 2, rng) for _ in people], 1), BABBLE_RATE_HZ) if playing else None
    setting = Room(start_s=rng.uniform(0.1, 1), drift_ppm=50, **room)
    first = round(DROP_AT_S * setting.rate_hz)
    samples = np.delete(record(probe, people, seconds, setting, rng, played), np.s_[first : first + dropped])
    clip = SonarClip(Audio.of(samples, setting.rate_hz), probe, played)
    found_s, *found_mm = np.concatenate(list(displacements(clip, separating))).T
    true_s = found_s + (found_s > DROP_AT_S) * dropped / setting.rate_hz
    return np.array(
        [np.std(mm - 1000 * np.interp(true_s, times_s, m)) for mm, m in zip(found_mm, paths_m, strict=True)]
    )


def main(trials: int = 8, seconds: float = 10) -> None:
    cases: dict[str, dict] = {
        "audio playing": {},
        "no audio": {"playing": False},
        "no separation": {"separating": False},
        "double sideband": {"modulation": "double"},
        "square root": {"modulation": "root"},
        "1,024 samples dropped": {"dropped": 1024},
    }
    print("| rms error in mm, and the worst person's | two users | four users |")
    for name, case in cases.items():
        errors = (np.array([errors_mm(users, seed, seconds, **case) for seed in range(trials)]) for users in (2, 4))
        print(f"| {name} |", *(f"{np.sqrt(np.square(e).mean()):.3f} ({e.max():.2f}) |" for e in errors), flush=True)


if __name__ == "__main__":
    typer.run(main)
