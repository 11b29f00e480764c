"""mouthed demo"""

import os
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from mouthed.cli import options
from mouthed.cli.output import plain, print_table, progress_bar
from mouthed.cli.scores import rates_table

_IMPOSTORS = {"blind": "a stranger", "replay": "a loudspeaker with their voice", "mimic": "a stranger who mimics them"}


def demo(
    out: Annotated[Path | None, Option(help="A new folder. Default: mouthed-demo, numbered if it exists.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Simulate a few people for each sensor, run the starter models on them, and write reports."""
    from mouthed.sensors.depth.simulator import simulate_depth
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.sensors.sonar.probe import usual_probe
    from mouthed.sensors.sonar.simulator.corpus import ANGLES_DEG, Scene, simulate_sonar

    names = (Path("mouthed-demo" if number == 1 else f"mouthed-demo-{number}") for number in count(1))
    out = out or next(name for name in names if not name.exists())
    print(
        "Six simulated people mouth a few phrases at a simulated depth camera. The starter model reads:\n", flush=True
    )
    with progress_bar() as progress:
        manifest = simulate_depth(out, SimulationConfig(speakers=6, takes=4, seed=seed), progress)
    _read("starter:depth", manifest, "device")

    print("\nNow two at a time mouth at a simulated sonar. The starter reads:\n", flush=True)
    with progress_bar() as progress:
        scene = Scene(usual_probe(2), ANGLES_DEG[1])
        manifest = simulate_sonar(out / "sonar", SimulationConfig(speakers=4, takes=4, seed=seed), scene, progress)
    _read("starter:sonar", manifest, "beam")
    print()
    demo_verifier(out / "vibration", seed)


def _read(model: str, manifest: Path, by: str) -> None:
    from mouthed.data.manifest import read_manifest
    from mouthed.metrics.report import write_report
    from mouthed.recognition.evaluation import evaluate
    from mouthed.recognition.recognizer import Recognizer

    with progress_bar() as progress:
        result = evaluate(Recognizer.load(model), read_manifest(manifest), by=[by], progress=progress)
    print_table([("said", "read"), *((o.reference, o.hypothesis) for o in result.outcomes[::3])])
    print(flush=True)
    print_table(rates_table(result))
    print("These people are simulated. The rates say nothing about real ones.")
    write_report(report := manifest.with_name("report.html"), result, f"{model} on simulated people")
    print(f"\nReport: {plain(report)}")


def demo_verifier(folder: Path, seed: int) -> None:
    """Enrol a simulated wearer with the starter, and show its decisions on them and on impostors. `folder` is new."""
    from tempfile import TemporaryDirectory

    from mouthed.data.manifest import read_manifest
    from mouthed.sensors.simulation import SimulationConfig
    from mouthed.sensors.vibration.simulator.corpus import simulate_vibration
    from mouthed.verification.takes import attack_of
    from mouthed.verification.verifier import Verifier

    simulate_vibration(folder, SimulationConfig(speakers=1, takes=16, seed=seed), attacks=1)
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
