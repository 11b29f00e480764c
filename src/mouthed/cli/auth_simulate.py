"""mouthed simulate vibration, and the demo's run of it"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from mouthed.cli import options
from mouthed.cli.output import plain, print_table, progress_bar

_IMPOSTORS = {"blind": "a stranger", "replay": "a loudspeaker with their voice", "mimic": "a stranger who mimics them"}


def simulate_vibration(
    out: Annotated[Path, Argument(help="A new folder.")],
    speakers: Annotated[int, Option(min=1, max=100_000, help="How many people. Training needs 20.")] = 40,
    takes: Annotated[int, Option(min=2, max=10_000, help="Commands by each, over four fittings.")] = 20,
    attacks: Annotated[int, Option(min=0, max=10_000, help="Blind, replay and mimic attempts on each.")] = 2,
    moving: Annotated[float, Option(min=0, max=1, help="The share of test logs in which the body moves.")] = 0.2,
    seed: options.Seed = 0,
) -> None:
    """People who speak commands, as a headset's accelerometer logs them, and three kinds of impostor."""
    from mouthed.corpus import simulating_vibration as simulating

    with progress_bar() as show:
        manifest = simulating.simulate_vibration(out, simulating.Wearers(speakers, takes, seed, attacks, moving), show)
    print(f"Wrote {plain(manifest)}: {speakers * takes} logs of {speakers} simulated people.")
    print(f"enroll.csv and test.csv split them by session. test.csv adds {3 * attacks * speakers} attacks.")


def demo_run(folder: Path, seed: int) -> None:
    """Enrol a simulated wearer with the starter, and show its decisions on them and on impostors. `folder` is new."""
    from mouthed.corpus import simulating_vibration as simulating
    from mouthed.corpus.manifest import read_manifest
    from mouthed.identity.people import attack_of
    from mouthed.identity.verifier import Verifier

    simulating.simulate_vibration(folder, simulating.Wearers(speakers=1, takes=16, seed=seed, attacks=1))
    enrolment, tests = (read_manifest(folder / name) for name in ("enroll.csv", "test.csv"))
    own, attacks = tests[:-3], [(_IMPOSTORS[attack_of(row)], row) for row in tests[-3:]]
    attempts = [("the wearer", own[0]), ("the same log again", own[0]), ("the wearer", own[1]), *attacks]
    lines = [("who", "says", "decision")]
    with TemporaryDirectory(dir=folder) as store:
        verifier = Verifier.load("starter:vibration", store, secret=os.urandom(32))
        verifier.enroll("wearer", [row.path for row in enrolment])
        for who, row in (*attempts, ("the wearer, after three failures", own[2])):
            decision = verifier.verify(row.path, "wearer")
            lines.append((who, row.text, "accepted" if decision else f"rejected: {decision.reason.replace('_', ' ')}"))
    print(f"A simulated wearer enrols on a simulated headset with {len(enrolment)} commands. The starter decides:\n")
    print_table(lines)
