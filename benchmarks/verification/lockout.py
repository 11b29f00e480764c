"""What owners meet in use: each enrols in a store of their own, and says their test logs one after another."""

import os
from collections import Counter
from pathlib import Path

import typer

from mouthed import Verifier
from mouthed.core.files import scratch_folder
from mouthed.verification.model import VerificationModel
from mouthed.verification.store import Store
from mouthed.verification.takes import named_rows


def main(model: str, enrolment: Path, tests: Path) -> None:
    loaded, enrolled, tried = VerificationModel(model), named_rows(enrolment), named_rows(tests)
    answers = []
    for name in sorted({row.speaker for row in enrolled}):
        with scratch_folder() as folder:
            verifier = Verifier(loaded, Store(folder, os.urandom(32)))
            verifier.enroll(name, [row.path for row in enrolled if row.speaker == name])
            answers.append([verifier.verify(row.path, name).reason for row in tried if row.speaker == name])
    print(dict(Counter(reason for own in answers for reason in own).most_common()))
    print(f"owners locked out: {sum('locked_out' in own for own in answers)} of {len(answers)}")
    for commands in (1, 2, 3, 5):
        print(f"accepted within {commands} commands: {sum('match' in own[:commands] for own in answers)}")


if __name__ == "__main__":
    typer.run(main)
