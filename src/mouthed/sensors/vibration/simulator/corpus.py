"""Writing a corpus of simulated headset logs, with impostors."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import Cells, Manifests
from mouthed.sensors.simulation import SimulationConfig, record_all
from mouthed.sensors.vibration.formats import write_table
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.simulator.body import MOVING
from mouthed.sensors.vibration.simulator.headset import HeadsetFit
from mouthed.sensors.vibration.simulator.people import COMMANDS, Person, Script

ATTACKS = ("blind", "replay", "mimic")
_SESSIONS = 4  # the headset is put on afresh for each; the first two enrol


def simulate_vibration(
    folder: Path, config: SimulationConfig, progress: ProgressCallback, attacks: int = 2, moving: float = 0.2
) -> Manifests:
    """Write logs. manifest.csv lists the genuine ones, and enroll.csv and test.csv split those by session.

    test.csv adds `attacks` of each kind on each person, and the body moves in the share `moving` of its own logs.
    """
    rows = record_all(partial(_record, folder, config, attacks, moving), range(config.speakers), progress)
    return {
        "enroll.csv": [row for row in rows if row["session"] in ("0", "1")],
        "test.csv": [row for row in rows if row["session"] not in ("0", "1")],
        "manifest.csv": [row for row in rows if not row["attack"]],
    }


def _record(folder: Path, config: SimulationConfig, attacks: int, moving: float, speaker: int) -> list[Cells]:
    name, rows = config.name(speaker), []
    for number, (log, cells) in enumerate(_logs(config.rng(speaker), config.takes, attacks, moving)):
        path = f"{name}-{cells['attack'] or 'take'}-{number:03}.csv"
        write_table(folder / path, log)
        rows.append({"path": path, "speaker": name, **cells})
    return rows


def attack(kind: str, victim: Person, text: str, rng: np.random.Generator) -> VibrationLog:
    """A stranger who speaks as they always do, a loudspeaker with the victim's voice, or a stranger who mimics."""
    headset = HeadsetFit.draw(rng)
    if kind == "replay":
        return headset.replayed(victim.voice(Script.of(text, victim.habits, rng), rng), rng)
    stranger = Person.draw(rng).mimicking(victim, rng) if kind == "mimic" else Person.draw(rng)
    return headset.worn(stranger, Script.of(text, stranger.habits, rng), rng)


def _logs(rng: np.random.Generator, takes: int, attacks: int, moving: float) -> Iterator[tuple[VibrationLog, Cells]]:
    person, fittings, commands = (
        Person.draw(rng),
        [HeadsetFit.draw(rng) for _ in range(_SESSIONS)],
        rng.permutation(COMMANDS),
    )
    for take in range(takes):
        session, text = take * _SESSIONS // takes, str(commands[take % len(commands)])
        motion = str(rng.choice(MOVING)) if session >= 2 and rng.random() < moving else "still"
        log = fittings[session].worn(person, Script.of(text, person.habits, rng), rng, motion)
        yield log, {"text": text, "session": str(session), "motion": motion, "attack": ""}
    for kind in ATTACKS * attacks:
        text = str(rng.choice(COMMANDS))
        yield attack(kind, person, text, rng), {"text": text, "session": "", "motion": "still", "attack": kind}
