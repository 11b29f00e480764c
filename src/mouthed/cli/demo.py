"""mouthed demo"""

import os
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

import mouthed
from mouthed.cli import options
from mouthed.cli.output import plain, print_table, progress_bar

_IMPOSTORS = {"blind": "a stranger", "replay": "a loudspeaker with their voice", "mimic": "a stranger who mimics them"}
_ANSWERS = {
    "match": "accepted",
    "no_match": "rejected: another voice",
    "no_face_movement": "rejected: no face movement",
    "replayed": "rejected: replayed",
    "locked_out": "rejected: locked out",
    "undecided": "undecided: asks for one more command",
}


def demo(
    out: Annotated[Path | None, Option(help="A new folder. Default: mouthed-demo, numbered if it exists.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Simulate a few people for each sensor, run the starter models on them, and write reports."""
    names = (Path("mouthed-demo" if number == 1 else f"mouthed-demo-{number}") for number in count(1))
    out = out or next(name for name in names if not name.exists())
    for sensor, folder, by, scene, speakers in (
        ("depth", out, "device", "Six simulated people mouth a few phrases at a simulated depth camera", 6),
        ("video", out / "video", "speaker", "Now four do, as a webcam's face tracker sees them", 4),
        ("sonar", out / "sonar", "beam", "Now two at a time mouth at a simulated sonar", 4),
    ):
        print(f"{scene}. The starter reads:\n", flush=True)
        with progress_bar() as progress:
            corpus = mouthed.simulate(sensor, folder, speakers=speakers, takes=4, seed=seed, progress=progress)
            result = mouthed.evaluate(
                f"starter:{sensor}", corpus, by=by, report=folder / "report.html", progress=progress
            )
        print_table([("said", "read"), *((o.reference, o.hypothesis) for o in result.outcomes[::3])])
        print(flush=True)
        print_table(result.table())
        print("These people are simulated. The rates say nothing about real ones.")
        print(f"\nReport: {plain(folder / 'report.html')}\n")
    demo_verifier(out / "vibration", seed)


def demo_verifier(folder: Path, seed: int) -> None:
    """Enrol a simulated wearer with the starter, and show its decisions on them and on impostors. `folder` is new."""
    from mouthed.core.files import scratch_folder
    from mouthed.data.dataset import read_manifest
    from mouthed.data.manifest import Row
    from mouthed.verification.decision import Decision
    from mouthed.verification.takes import attack_of
    from mouthed.verification.verifier import Verifier

    mouthed.simulate("vibration", folder, speakers=1, takes=16, seed=seed, attacks=4, moving=0)
    enrolment, tests = (read_manifest(folder / name) for name in ("enroll.csv", "test.csv"))
    # The longest commands: in a word or two, the face check may miss a live face before the voice is heard.
    longest = sorted(tests, key=lambda row: -len(row.text))
    own = (row for row in longest if not attack_of(row))
    attacks = [(who, next(row for row in longest if attack_of(row) == kind)) for kind, who in _IMPOSTORS.items()]
    lines = [("who", "says", "decision")]
    with scratch_folder(folder) as store:
        verifier = Verifier.load("starter:vibration", store, secret=os.urandom(32))
        verifier.enroll("wearer", [row.path for row in enrolment])

        def attempt(who: str, row: Row) -> Decision:
            decision = verifier.verify(row.path, "wearer")
            lines.append((who, row.text, _ANSWERS.get(decision.reason, decision.message)))
            return decision

        attempt("the wearer", first := next(own))
        attempt("the same log again", first)
        while attempt("the wearer", next(own)).reason == "undecided":
            pass
        for who, row in (*attacks, ("the wearer, after three failures", next(own))):
            attempt(who, row)
    print(f"A simulated wearer enrols on a simulated headset with {len(enrolment)} commands. The starter decides:\n")
    print_table(lines)
